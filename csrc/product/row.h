/* Multiplies one row by a matrix, at the SIMD level of the including file. Each element is used once, so none is packed. */

/* B's columns are adjacent. The sums stay in the cache while `terms` of its lines stream past. */
INLINE void add_lines(encoding kind, const asim_row *d, const float *a, const int terms, int64_t columns, int64_t first,
                      int64_t stride) {
    const int64_t zero = 0, whole = columns / WIDE * WIDE;
    float *c = d->c, factors[GROUP];
    UNROLLED for (int p = 0; p < terms; p++) factors[p] = a[p];
    for (int64_t j = 0; j < whole; j += WIDE) {
        floats sum = *(floats *)(c + j);
        /* Fetch the next lines meanwhile, one cache line at a time. */
        const int turns = LINE / WIDE / element_bytes(kind), turn = (int)(j / WIDE) & (turns - 1);
        for (int p = 0; p < terms / turns; p++) prefetch(kind, &d->b, first + (terms + p * turns + turn) * stride + j);
        UNROLLED for (int p = 0; p < terms; p++)
            sum = with_term(kind, sum, factors[p], decoded(&d->b, kind, first + p * stride + j, &zero, 1));
        *(floats *)(c + j) = sum;
    }
    if (whole == columns) return;
    int64_t rest[WIDE];
    for (int lane = 0; lane < WIDE; lane++) rest[lane] = whole + least(columns - whole - 1, lane);
    floats *sum = (floats *)(c + whole);
    for (int p = 0; p < terms; p++) *sum = with_term(kind, *sum, a[p], decoded(&d->b, kind, first + p * stride, rest, 0));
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
    int p = 0;
    if (column_stride != 1) {
        add_columns(kind, &d, columns, origin, column_stride);
        return;
    }
    for (; p + GROUP <= d.depth; p += GROUP) add_lines(kind, &d, d.a + p, GROUP, columns, origin + p * term_stride, term_stride);
    for (; p < d.depth; p++) add_lines(kind, &d, d.a + p, 1, columns, origin + p * term_stride, term_stride);
}

static void sum_row(const asim_row *d, int64_t columns, int64_t origin, int64_t term_stride, int64_t column_stride) {
    FOR_OPERANDS(&d->b, sum_row_as, d, columns, origin, term_stride, column_stride);
}
