/* What blocks.c and job.c need from a SIMD level: loops that read operands, sum a tile, and store the result. */
#ifndef ASIM_PRODUCT_LOOPS_H
#define ASIM_PRODUCT_LOOPS_H

#include "job.h"
#include "spans.h"

enum {
    DEPTH_BYTES = 1024,         /* of one packed row. 256 products of whole numbers up to 256 are exact in float32 */
    BLOCK_TERMS = DEPTH_BYTES / sizeof(float),
    A_PITCH = DEPTH_BYTES + 64, /* keeps the rows of a tile in different cache sets */
    MAX_TILE_ROWS = 12,
    BLOCK_ROWS = 24,            /* a multiple of each level's tile and of GROUP */
    BLOCK_COLUMNS = 256,        /* a packed block of B stays in the second-level cache */
    STRIP = 16,                 /* the columns of C that are always adjacent */
    LINE = 64,                  /* the bytes of a cache line */
    GROUP = 8,                  /* packing may read the offsets, and write the places, of a whole last group */
    ROW_TERMS = 4096,           /* of a single row, decoded at a time */
    ROW_COLUMNS = 4096,         /* of a job's item of one row */
    SLACK = 32,                 /* the elements that may be touched after a line: two of the widest vectors */
    SPARE_LINES = 3
};

/* Decodes the element at outer[o] + inner[i] into line o, place i. A line is cut into panels of `1 << panel_shift`. */
typedef struct {
    const void *from;
    asim_dtype dtype;
    const float *values; /* of each code, for a type of at most 8 bits */
    float zero;          /* the zero point of 8-bit windows */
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

/* One row of sums, whose terms are read from B where it lies. `b` gives only its elements and their type. */
typedef struct {
    asim_packing b;
    const float *a;
    float *c;
    int depth;
} asim_row;

/* One matrix's part of a job's item. */
typedef struct {
    const asim_job *job;
    int64_t matrix;
    span rows, columns;
    char *sums, *lines; /* SPARE_LINES lines, each with room for the longer side and SLACK */
    size_t row_bytes, line_bytes;
    int64_t *totals; /* if given, dense sums that take the place of int32 ones */
} asim_part;

/* The loops that touch a caller's arrays. All decode to float32, but for int32 and 64-bit types. */
typedef struct {
    void (*pack)(const asim_packing *packing); /* it multiplies by e8m0 values in place of storing them */
    void (*list_windows)(asim_window_list *list, span columns);
    void (*pack_windows)(const asim_packing *packing, const asim_window_list *list, int64_t first_term);
    /* B's element (p, j) lies at origin + p * term_stride + j * column_stride, and one stride is 1. */
    void (*sum_row)(const asim_row *row, int64_t columns, int64_t origin, int64_t term_stride, int64_t column_stride);
    void (*read_line)(void *to, const asim_stack *x, const char *origin, asim_axes axes, span along);
    void (*start_sums)(const asim_part *part), (*store_sums)(const asim_part *part);
    int (*convolve)(const asim_part *part, const asim_product *product); /* directly, with `asim_run_item`'s status */
} asim_readers;

/* `a` has rows of A_PITCH bytes. `b` is a panel, two vectors wide and `depth` long. */
typedef struct {
    const char *a, *b;
    int rows, depth;
    int vectors; /* 1 or 2 */
    char *c[2];  /* the first row's vectors */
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
    /* Subtract zero points from packed operands, if given, and put them in the form that `int32` reads. */
    void (*whole_rows)(char *a, int rows, int depth, const float *zeros);
    void (*whole_panels)(char *b, size_t panel_bytes, int columns, int depth, const float *zeros);
};

extern float asim_code_values[ASIM_DTYPES][256];

static inline asim_packing asim_source(const asim_product *p, const asim_matrix *matrix) {
    return (asim_packing){
        .from = matrix->data, .dtype = matrix->dtype, .values = asim_code_values[matrix->dtype], .hf32_bits = p->hf32_bits,
        .hf32_ties_away = p->hf32_ties_away != 0, .zero = p->b_zeros ? p->b_zeros[0] : 0,
    };
}

/* `asim_multiply` in memory of the caller's, aligned to LINE. A padded C of one row has at most ROW_COLUMNS. */
size_t asim_scratch_bytes(const asim_product_loops *loops, const asim_product *product);
void asim_multiply_in(const asim_product_loops *loops, const asim_product *product, char *scratch);

static inline const char *start_of(const asim_stack *x, int64_t matrix) {
    return (const char *)x->matrix.data + offset_of(x->batch, matrix) * x->size;
}

/* Several arrays share one allocation. Returns the offset of the next. */
static inline size_t reserve(size_t *used, size_t bytes) {
    const size_t offset = *used;
    *used += (bytes + LINE - 1) / LINE * LINE;
    return offset;
}

#endif
