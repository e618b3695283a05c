/* Cuts a product into blocks that fit the host's caches, packs them, and sums them tile by tile. */
#include <stdlib.h>
#include <string.h>

#include "loops.h"

extern const asim_product_loops asim_portable_product, asim_avx2_product, asim_avx512_product;

enum { MAX_VECTOR_BYTES = 64, MAX_OFFSETS = BLOCK_COLUMNS + BLOCK_TERMS };

float asim_code_values[ASIM_DTYPES][256];

const asim_product_loops *asim_product_level(const char *level) {
    for (uint32_t dtype = 0; dtype < ASIM_DTYPES; dtype++) {
        for (uint32_t code = 0; dtype != ASIM_BOOL && asim_dtype_bits(dtype) <= 8 && code < 256; code++) {
            const uint32_t bits = (uint32_t)asim_convert(code, dtype << ASIM_SRC_AT | ASIM_FLOAT32 << ASIM_DST_AT);
            memcpy(&asim_code_values[dtype][code], &bits, sizeof(bits));
        }
    }
    asim_code_values[ASIM_FLOAT8_E8M0][0] = 0x1p-127f; /* Cast reads this code as 0, but a scale is always a power of two */
#ifdef __x86_64__
    if (!strcmp(level, "avx2")) return &asim_avx2_product;
    if (!strcmp(level, "avx512")) return &asim_avx512_product;
#endif
    return &asim_portable_product;
}

typedef struct {
    const asim_product_loops *loops;
    const asim_product *product;
    asim_tile_loop sum;
    int size, lanes; /* the bytes of a packed element or a sum, and how many a vector holds */
    char *a, *b;
    asim_window_list *windows;
    span rows, columns, terms;
} block;

static void pack_64_bits(const asim_packing *p) {
    for (int line = 0; line < p->lines; line++) {
        for (int place = 0; place < p->places; place++) {
            char *panel = p->to + line * p->line_bytes + (place >> p->panel_shift) * p->panel_bytes;
            const char *from = (const char *)p->from + (p->outer[line] + p->inner[place]) * 8;
            memcpy(panel + (place & ((1 << p->panel_shift) - 1)) * 8, from, 8);
        }
    }
}

static size_t panel_bytes(const block *k) { return (size_t)round_up(k->terms.count, GROUP) * 2 * k->loops->vector_bytes + LINE; }

/* A's lines are its rows, and B's its terms. B is filled to whole vectors with copies of its last column. */
static void pack(const block *k, const asim_matrix *matrix, int is_b) {
    if (!matrix->data) return;
    int64_t across[MAX_OFFSETS], depth[MAX_OFFSETS];
    asim_packing p = asim_source(k->product, matrix);
    if (is_b) {
        p.outer = depth, p.lines = k->terms.count;
        p.inner = across, p.places = round_up(k->columns.count, k->lanes);
        p.to = k->b, p.line_bytes = 2 * k->loops->vector_bytes;
        p.panel_bytes = panel_bytes(k), p.panel_shift = __builtin_ctz(2 * k->lanes);
    } else {
        p.outer = across, p.lines = k->rows.count;
        p.inner = depth, p.places = k->terms.count;
        p.to = k->a, p.line_bytes = A_PITCH, p.panel_shift = __builtin_ctz(DEPTH_BYTES);
    }
    if (is_b && k->windows) {
        k->loops->readers->pack_windows(&p, k->windows, k->terms.first);
        return;
    }
    list_offsets(across, matrix->across, is_b ? k->columns : k->rows, STRIP);
    list_offsets(depth, matrix->depth, k->terms, GROUP);
    (k->size == 8 ? pack_64_bits : k->loops->readers->pack)(&p);
}

/* Sum a tile whose last vector has only `bytes` within C, through a copy. */
static void sum_ragged(const block *k, const asim_tile *tile, size_t bytes) {
    char copy[MAX_TILE_ROWS][2][MAX_VECTOR_BYTES];
    const size_t sizes[2] = {tile->vectors == 1 ? bytes : (size_t)k->loops->vector_bytes, bytes};
    asim_tile whole = *tile;
    whole.c[0] = copy[0][0], whole.c[1] = copy[0][1], whole.row_bytes = sizeof(copy[0]);
    for (int i = 0; tile->accumulate && i < tile->rows; i++) {
        memset(copy[i], 0, sizeof(copy[i]));
        for (int v = 0; v < tile->vectors; v++) memcpy(copy[i][v], tile->c[v] + i * tile->row_bytes, sizes[v]);
    }
    k->sum(&whole);
    for (int i = 0; i < tile->rows; i++)
        for (int v = 0; v < tile->vectors; v++) memcpy(tile->c[v] + i * tile->row_bytes, copy[i][v], sizes[v]);
}

static void sum_block(const block *k) {
    const asim_product *p = k->product;
    const int is_last = k->terms.first + k->terms.count == p->first + p->k;
    asim_tile t = {
        .depth = k->terms.count, .row_bytes = p->row_stride * k->size,
        .accumulate = p->accumulate || k->terms.first > p->first, .mode = p->saturate && is_last ? ASIM_SATURATE : 0,
    };
    for (int row = 0; row < k->rows.count; row += t.rows) {
        char *c = (char *)p->c + (k->rows.first - p->first_row + row) * t.row_bytes;
        t.rows = least(k->rows.count - row, k->loops->tile_rows);
        t.a = k->a + row * A_PITCH, t.b = k->b;
        for (int column = 0; column < k->columns.count; column += t.vectors * k->lanes) {
            const int left = k->columns.count - column;
            t.vectors = left > k->lanes ? 2 : 1;
            for (int v = 0; v < t.vectors; v++) {
                const uint64_t j = (uint64_t)(k->columns.first - p->first_column + column + v * k->lanes);
                t.c[v] = c + (j / STRIP * p->strip_stride + j % STRIP) * k->size;
            }
            if (left >= t.vectors * k->lanes || p->is_padded) k->sum(&t);
            else sum_ragged(k, &t, (size_t)(left % k->lanes * k->size));
            t.b += panel_bytes(k);
        }
    }
}

/* Whether float32 holds the product of any two elements. bfloat16 and scaled types can leave its range. */
static int is_narrow(const asim_matrix *x, const asim_matrix *scales) {
    return x->dtype != ASIM_FLOAT32 && x->dtype != ASIM_BFLOAT16 && !scales->data;
}

static asim_tile_loop tile_loop(const asim_product_loops *loops, const asim_product *p) {
    switch (p->c_dtype) {
    case ASIM_INT32: return loops->int32;
    case ASIM_INT64: return loops->int64;
    case ASIM_FLOAT64: return loops->float64;
    default: return is_narrow(&p->a, &p->a_scales) && is_narrow(&p->b, &p->b_scales) ? loops->exact : loops->rounded;
    }
}

/* Sum a block of columns through packed copies of B. */
static void sum_packed(block *k) {
    const asim_product *p = k->product;
    const int depth = DEPTH_BYTES / k->size, is_whole = p->c_dtype == ASIM_INT32;
    const float *b_zeros = p->b_zeros && !k->windows ? p->b_zeros + (k->columns.first - p->first_column) : NULL;
    for (int64_t term = 0; term < p->k; term += depth) {
        k->terms = (span){p->first + term, least(p->k - term, depth)};
        pack(k, &p->b, 1), pack(k, &p->b_scales, 1);
        if (is_whole) k->loops->whole_panels(k->b, panel_bytes(k), k->columns.count, k->terms.count, b_zeros);
        for (int64_t row = 0; row < p->m; row += BLOCK_ROWS) {
            k->rows = (span){p->first_row + row, least(p->m - row, BLOCK_ROWS)};
            pack(k, &p->a, 0), pack(k, &p->a_scales, 0);
            if (is_whole) k->loops->whole_rows(k->a, k->rows.count, k->terms.count, p->a_zeros ? p->a_zeros + row : NULL);
            sum_block(k);
        }
    }
}

/* Whether B is read where it lies. A NaN sum then keeps its bits. */
static int is_row_product(const asim_product *p) {
    const asim_matrix *b = &p->b;
    const int has_loop = p->c_dtype == ASIM_INT32 || (p->c_dtype == ASIM_FLOAT32 && p->a.dtype == b->dtype);
    return p->m == 1 && p->is_padded && p->accumulate && has_loop && !p->windows.rank && b->across.count == 1
           && b->depth.count == 1 && (b->across.strides[0] == 1 || b->depth.strides[0] == 1);
}

static void add_to_row(block *k, asim_row *row, float *a, int64_t term) {
    const asim_product *p = k->product;
    const int64_t term_stride = p->b.depth.strides[0], column_stride = p->b.across.strides[0];
    for (int at = 0; at < row->depth; at += BLOCK_TERMS) {
        k->terms = (span){term + at, least(row->depth - at, BLOCK_TERMS)}, k->a = (char *)(a + at);
        pack(k, &p->a, 0);
    }
    for (int at = 0; p->a_zeros && at < row->depth; at++) a[at] -= p->a_zeros[0];
    k->loops->readers->sum_row(row, p->n, term * term_stride + p->first_column * column_stride, term_stride, column_stride);
}

/* Whole numbers are summed as floats, in blocks short enough to be exact. B's zero points are taken off afterwards. */
static void sum_row(block *k) {
    const asim_product *p = k->product;
    const int is_whole = p->c_dtype == ASIM_INT32, columns = round_up((int)p->n, STRIP);
    float a[ROW_TERMS], sums[ROW_COLUMNS];
    asim_row row = {.b = asim_source(p, &p->b), .a = a, .c = is_whole ? sums : p->c};
    k->rows = (span){p->first_row, 1};
    for (int64_t term = p->first; term < p->first + p->k; term += row.depth) {
        row.depth = least(p->first + p->k - term, is_whole ? BLOCK_TERMS : ROW_TERMS);
        if (is_whole) memset(sums, 0, columns * sizeof(float));
        add_to_row(k, &row, a, term);
        if (!is_whole) continue;
        int32_t total = 0;
        for (int at = 0; at < row.depth; at++) total += (int32_t)a[at];
        for (int j = 0; p->b_zeros && j < columns; j++) sums[j] -= p->b_zeros[j] * (float)total;
        for (int j = 0; j < p->n; j++) ((int32_t *)p->c)[j] += (int32_t)sums[j];
    }
}

static block first_block(const asim_product_loops *loops, const asim_product *p) {
    const int size = p->c_dtype == ASIM_INT64 || p->c_dtype == ASIM_FLOAT64 ? 8 : 4;
    return (block){
        loops, p, tile_loop(loops, p), size, loops->vector_bytes / size, .terms.count = least(p->k, DEPTH_BYTES / size),
        .columns.count = least(p->n, BLOCK_COLUMNS * (int)sizeof(float) / size),
    };
}

static size_t list_bytes(const asim_product *p) {
    return (size_t)round_up(sizeof(asim_window_list) + p->windows.rank * BLOCK_COLUMNS * sizeof(int64_t), LINE);
}

size_t asim_scratch_bytes(const asim_product_loops *loops, const asim_product *p) {
    const block k = first_block(loops, p);
    if (is_row_product(p)) return 0;
    return BLOCK_ROWS * A_PITCH + list_bytes(p) + ((size_t)k.columns.count / (2 * k.lanes) + 1) * panel_bytes(&k);
}

void asim_multiply_in(const asim_product_loops *loops, const asim_product *p, char *scratch) {
    if (!p->m || !p->n || !p->k) return;
    block k = first_block(loops, p);
    if (is_row_product(p)) {
        sum_row(&k);
        return;
    }
    k.a = scratch, k.b = k.a + BLOCK_ROWS * A_PITCH + list_bytes(p);
    if (p->windows.rank) k.windows = (asim_window_list *)(k.a + BLOCK_ROWS * A_PITCH), k.windows->windows = &p->windows;
    for (int64_t column = 0, width = k.columns.count; column < p->n; column += width) {
        k.columns = (span){p->first_column + column, least(p->n - column, (int)width)};
        if (k.windows) loops->readers->list_windows(k.windows, k.columns);
        sum_packed(&k);
    }
}

int asim_multiply(const asim_product_loops *loops, const asim_product *p) {
    char *scratch = malloc(LINE + asim_scratch_bytes(loops, p));
    if (!scratch) return -1;
    asim_multiply_in(loops, p, scratch + -(uintptr_t)scratch % LINE);
    free(scratch);
    return 0;
}
