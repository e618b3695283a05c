/* Multiplies one row by a matrix, at the SIMD level of the including file. Each element is used once, so none is packed. */

enum { MAX_VECTORS = 8 };

/* The element may lie outside the array. */
INLINE void prefetch(encoding kind, const asim_packing *p, uint64_t at) {
    __builtin_prefetch((const void *)((uintptr_t)p->from + at * element_bytes(kind)));
}

/* Add `terms` lines of B to some vectors of sums. The next lines are fetched meanwhile. */
INLINE void add_strip(encoding kind, const int vectors, const asim_row *d, const float *a, int terms, int64_t column,
                      int64_t first, int64_t stride) {
    const int64_t zero = 0;
    floats *c = (floats *)(d->c + column), sums[MAX_VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) sums[v] = c[v];
    int64_t at = first + column;
    _Pragma("GCC unroll 8") for (int p = 0; p < terms; p++, at += stride) {
        UNROLLED for (int j = 0; j < vectors * WIDE; j += LINE / element_bytes(kind))
            prefetch(kind, &d->b, at + terms * stride + j);
        UNROLLED for (int v = 0; v < vectors; v++)
            sums[v] = with_term(kind, sums[v], a[p], decoded(&d->b, kind, at + v * WIDE, &zero, 1));
    }
    UNROLLED for (int v = 0; v < vectors; v++) c[v] = sums[v];
}

/* B's columns are adjacent. The host follows a few long lines by itself. It would run on past the end of short ones,
 * into another thread's columns, so more of those are read at a time than it can follow. */
INLINE void add_lines(encoding kind, const asim_row *d, int64_t columns, int64_t origin, int64_t stride) {
    enum { SHORT_BYTES = 1280, SHORT_LINES = 32 };
    const int vectors = element_bytes(kind) * WIDE <= LINE / MAX_VECTORS ? MAX_VECTORS : MAX_VECTORS / 2; /* whole cache lines */
    const int most = columns * element_bytes(kind) <= SHORT_BYTES ? SHORT_LINES : GROUP;
    for (int p = 0, terms; p < d->depth; p += terms) {
        const int64_t first = origin + p * stride;
        int64_t j = 0, rest[WIDE];
        terms = least(d->depth - p, most);
        for (; j + vectors * WIDE <= columns; j += vectors * WIDE) add_strip(kind, vectors, d, d->a + p, terms, j, first, stride);
        for (; j + WIDE <= columns; j += WIDE) add_strip(kind, 1, d, d->a + p, terms, j, first, stride);
        if (j == columns) continue;
        for (int lane = 0; lane < WIDE; lane++) rest[lane] = j + least(columns - j - 1, lane);
        floats sum = *(floats *)(d->c + j);
        for (int i = 0; i < terms; i++)
            sum = with_term(kind, sum, d->a[p + i], decoded(&d->b, kind, first + i * stride, rest, 0));
        *(floats *)(d->c + j) = sum;
    }
}

/* B's terms are adjacent, so squares of it are transposed. Two vectors of sums hide each other's latency. */
INLINE void add_columns(encoding kind, const asim_row *d, int64_t columns, int64_t origin, int64_t stride) {
    const int64_t zero = 0;
    for (int64_t j = 0; j < columns; j += 2 * WIDE) {
        floats *c = (floats *)(d->c + j), sums[2] = {c[0], c[1]};
        int64_t starts[2][WIDE];
        for (int i = 0; i < 2 * WIDE; i++) starts[i / WIDE][i % WIDE] = origin + (j + least(columns - j - 1, i)) * stride;
        int p = 0;
        for (; p + WIDE <= d->depth; p += WIDE) {
            UNROLLED for (int at = 0; at < 2 * WIDE * WIDE; at += LINE / element_bytes(kind))
                if (stride == d->depth) prefetch(kind, &d->b, starts[0][0] + 2 * WIDE * (stride + p) + at);
            UNROLLED for (int v = 0; v < 2; v++) {
                floats x[WIDE];
                UNROLLED for (int i = 0; i < WIDE; i++) x[i] = decoded(&d->b, kind, starts[v][i] + p, &zero, 1);
                transpose(x);
                UNROLLED for (int i = 0; i < WIDE; i++) sums[v] = with_term(kind, sums[v], d->a[p + i], x[i]);
            }
        }
        for (; p < d->depth; p++)
            UNROLLED for (int v = 0; v < 2; v++) sums[v] = with_term(kind, sums[v], d->a[p], decoded(&d->b, kind, p, starts[v], 0));
        c[0] = sums[0], c[1] = sums[1];
    }
}

INLINE void sum_row_as(encoding kind, const asim_row *row, int64_t columns, int64_t origin, int64_t term_stride,
                       int64_t column_stride) {
    const asim_row d = *row; /* a copy, which the stores cannot alias */
    if (column_stride == 1) add_lines(kind, &d, columns, origin, term_stride);
    else add_columns(kind, &d, columns, origin, column_stride);
}

static void sum_row(const asim_row *d, int64_t columns, int64_t origin, int64_t term_stride, int64_t column_stride) {
    FOR_OPERANDS(&d->b, sum_row_as, d, columns, origin, term_stride, column_stride);
}
