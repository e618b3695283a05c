/* What blocks.c needs from a SIMD level: a loop that packs an operand, and loops that sum a tile of the result. */
#ifndef ASIM_PRODUCT_LOOPS_H
#define ASIM_PRODUCT_LOOPS_H

#include "spans.h"

enum {
    DEPTH_BYTES = 1024,         /* of one packed row. 256 products of whole numbers up to 256 are exact in float32 */
    A_PITCH = DEPTH_BYTES + 64, /* keeps the rows of a tile in different cache sets */
    MAX_TILE_ROWS = 12,
    BLOCK_ROWS = 24,            /* a multiple of each level's tile and of GROUP */
    BLOCK_COLUMNS = 256,        /* a packed block of B stays in the second-level cache */
    STRIP = 16,                 /* the columns of C that are always adjacent */
    LINE = 64,                  /* the bytes of a cache line */
    GROUP = 8,                  /* packing may read the offsets, and write the places, of a whole last group */
    ROW_TERMS = 4096,           /* of a single row, decoded at a time */
    FLAT_VECTORS = 8            /* the width of a tile of one row */
};

/* Decodes the element at outer[o] + inner[i] into line o, place i. A line is cut into panels of `1 << panel_shift`. */
typedef struct {
    const void *from;
    asim_dtype dtype;
    const float *values; /* of each code, for a type of at most 8 bits */
    int hf32_bits, hf32_ties_away;
    const int64_t *outer, *inner;
    int lines, places;
    char *to;
    size_t line_bytes, panel_bytes;
    int panel_shift;
} asim_packing;

/* The windows of a block of columns. Offsets wrap around, since those in the padding can be huge. */
typedef struct {
    const asim_windows *windows;
    int count;
    uint64_t offsets[BLOCK_COLUMNS];  /* of each window's first tap, from the start of a channel */
    uint8_t steps[BLOCK_COLUMNS / 4]; /* between the offsets of each vector: 1, 2, or 0 for anything else */
    int64_t starts[][BLOCK_COLUMNS];  /* the position of each window's first tap, along each axis */
} asim_window_list;

/* One term of a list's windows: which of them have it inside the input, and how far it lies from their first. */
typedef struct {
    int32_t inside[BLOCK_COLUMNS]; /* -1 or 0 */
    uint64_t offset;
} asim_term;

/* Rows of sums whose terms are read from B where it lies. `b` gives only its elements and their type. */
typedef struct {
    asim_packing b;
    const float *a; /* rows of A_PITCH bytes */
    char *c;
    ptrdiff_t row_bytes;
    span rows;
    int depth, gives_ints;
} asim_direct;

/* The loops that read operands. All decode to float32, but for `pack_windows` of float64. */
typedef struct {
    void (*pack)(const asim_packing *packing); /* it multiplies by e8m0 values in place of storing them */
    void (*list_windows)(asim_window_list *list, span columns);
    void (*find_term)(asim_term *tap, const asim_window_list *list, int64_t index);
    void (*pack_windows)(const asim_packing *packing, const asim_window_list *list, int64_t first_term);
    void (*sum_groups)(const asim_direct *sums, const asim_window_list *list, const asim_term *terms);
    /* One row. B's element (p, j) lies at origin + p * term_stride + j * column_stride, and one stride is 1. */
    void (*sum_row)(const asim_direct *sums, int64_t columns, int64_t origin, int64_t term_stride, int64_t column_stride);
} asim_readers;

/* `a` has rows of A_PITCH bytes. `b` has panels that are two vectors wide and `depth` long. */
typedef struct {
    const char *a, *b;
    size_t panel_bytes;
    int rows, depth;
    int vectors; /* 1 or 2; or FLAT_VECTORS, with one row */
    char *c[FLAT_VECTORS]; /* the first row's vectors */
    ptrdiff_t row_bytes;
    int accumulate;
    uint32_t mode;
} asim_tile;

typedef void (*asim_tile_loop)(const asim_tile *tile);

struct asim_product_loops {
    int vector_bytes, tile_rows;
    const asim_readers *readers;
    asim_tile_loop rounded, exact; /* float32 sums. The second is faster, but its products must need no rounding */
    asim_tile_loop int32, float64, int64;
};

/* Whether it is one row of floats, for which B is read where it lies if C is padded. A NaN sum then keeps its bits. */
int asim_is_row_product(const asim_product *product);

#endif
