#include "job.h"

#include <stdlib.h>
#include <string.h>

#include "loops.h"

enum {
    MAX_SUMS = 48 << 10,     /* of an item. They share the second-level cache with a block of B */
    MAX_ROWS = 1008,         /* a multiple of BLOCK_ROWS */
    ROW_COLUMNS = 4096,      /* of an item of one row */
    MIN_SIDE = 32,           /* more threads do not make a side shorter */
    ITEMS_PER_THREAD = 3,    /* from here on, it matters little that they do not divide evenly */
    THREAD_CYCLES = 15000,   /* less work than this for each thread is not worth sharing */
    POLLED_MACS = 1 << 26,   /* between two polls for Ctrl-C */
    POLLED_TERMS = 1 << 14
};

static int64_t ceil_div(int64_t x, int64_t unit) { return (x + unit - 1) / unit; }
static int even_part(int64_t length, int64_t parts, int unit) { return round_up((int)ceil_div(length, parts), unit); }
static int bytes_of(asim_dtype dtype) { return asim_dtype_bits(dtype) / 8; }

static int64_t items_of(const asim_job *job) {
    return ceil_div(job->batch, job->matrices) * ceil_div(job->product.m, job->rows) * ceil_div(job->product.n, job->columns);
}

int64_t asim_cut_job(asim_job *job, int *threads) {
    const asim_product *p = &job->product;
    const int row_unit = p->windows.filters ? GROUP : job->loops->tile_rows;
    /* A rough count for one matrix: its multiplications, its operands and its result. */
    const double m = (double)p->m, n = (double)p->n, k = (double)p->k;
    const double cycles = 500 + m * n * k / (p->windows.filters ? 4 : 16) + (m + n) * k / 4 + m * n / 2;
    const double paying = cycles * (double)job->batch / THREAD_CYCLES;
    if (paying < *threads) *threads = paying < 1 ? 1 : (int)paying;

    int64_t across = ceil_div(p->n, asim_is_row_product(p) ? ROW_COLUMNS : BLOCK_COLUMNS);
    job->columns = even_part(p->n, across, STRIP);
    int64_t down = ceil_div(p->m, least(MAX_SUMS / job->columns, MAX_ROWS));
    job->rows = even_part(p->m, down, row_unit);
    job->matrices = across * down > 1 ? 1 : 1 + (int)(THREAD_CYCLES / cycles);
    for (int64_t items; (items = items_of(job)) < ITEMS_PER_THREAD * *threads && items % *threads;) {
        if (job->rows <= MIN_SIDE && job->columns <= MIN_SIDE) break;
        if (job->rows > job->columns) job->rows = even_part(p->m, ++down, row_unit);
        else job->columns = even_part(p->n, ++across, STRIP);
    }
    return items_of(job);
}

static int64_t offset_of(asim_axes axes, int64_t index) {
    int64_t offset;
    list_offsets(&offset, axes, (span){index, 1}, 1);
    return offset;
}

/* One matrix's part of an item. */
typedef struct {
    const asim_job *job;
    span rows, columns;
    char *sums;
    int size;          /* of a sum */
    size_t row_bytes;
    int64_t *offsets;  /* room for the longer side */
    char *raw, *wide;  /* the same, in elements of any type */
} part;

static void copy_element(char *to, const char *from, int size) {
    size == 2 ? memcpy(to, from, 2) : size == 4 ? memcpy(to, from, 4) : memcpy(to, from, 8);
}

static void convert(const asim_job *job, void *to, asim_dtype to_dtype, const void *from, asim_dtype dtype, int count,
                    uint32_t mode) {
    if (job->product.c_dtype != ASIM_FLOAT32) memcpy(to, from, (size_t)count * bytes_of(dtype));
    else job->arrays->convert(to, from, (size_t)count, mode | dtype << ASIM_SRC_AT | (uint32_t)to_dtype << ASIM_DST_AT);
}

/* As in Mmad, the sums start from the bias. */
static void start_sums(const part *t, const char *bias) {
    const asim_matrix *x = &t->job->bias;
    if (!bias) {
        memset(t->sums, 0, t->rows.count * t->row_bytes);
        return;
    }
    const int is_by_row = x->depth.count == 1 && !x->depth.strides[0], size = bytes_of(x->dtype);
    const span along = is_by_row ? t->rows : t->columns;
    list_offsets(t->offsets, is_by_row ? x->across : x->depth, along, 1);
    for (int i = 0; i < along.count; i++) copy_element(t->raw + i * size, bias + t->offsets[i] * size, size);
    convert(t->job, t->wide, t->job->product.c_dtype, t->raw, x->dtype, along.count, 0);
    memset(t->wide + along.count * t->size, 0, STRIP * t->size);
    for (int i = 0; i < t->rows.count; i++) {
        char *row = t->sums + i * t->row_bytes, pattern[LINE];
        if (!is_by_row) {
            memcpy(row, t->wide, (size_t)round_up(along.count, STRIP) * t->size);
            continue;
        }
        if (t->size == 4) for (int at = 0; at < LINE; at += 4) memcpy(pattern + at, t->wide + i * 4, 4);
        else for (int at = 0; at < LINE; at += 8) memcpy(pattern + at, t->wide + i * 8, 8);
        for (size_t at = 0, bytes = t->row_bytes; at < bytes; at += LINE) memcpy(row + at, pattern, LINE);
    }
}

static void store_sums(const part *t, char *out) {
    const asim_job *job = t->job;
    const asim_axes columns = job->out.depth;
    const int size = bytes_of(job->out.dtype);
    const int64_t length = columns.lengths[columns.count - 1], stride = columns.strides[columns.count - 1];
    list_offsets(t->offsets, job->out.across, t->rows, 1);
    for (int done = 0, run; done < t->columns.count; done += run) {
        const int64_t column = t->columns.first + done, offset = offset_of(columns, column);
        run = least(length - column % length, t->columns.count - done);
        for (int i = 0; i < t->rows.count; i++) {
            char *to = out + (t->offsets[i] + offset) * size;
            const char *from = t->sums + i * t->row_bytes + done * t->size;
            convert(job, stride == 1 ? to : t->raw, job->out.dtype, from, job->product.c_dtype, run, job->saturate ? ASIM_SATURATE : 0);
            for (int j = 0; stride != 1 && j < run; j++) copy_element(to + j * stride * size, t->raw + j * size, size);
        }
    }
}

static int run_part(const part *t, int64_t matrix) {
    static const int64_t NOTHING = 0;
    const asim_job *job = t->job;
    asim_product p = job->product;
    int64_t at[ASIM_JOB_ARRAYS];
    for (int i = 0; i < ASIM_JOB_ARRAYS; i++) at[i] = offset_of(job->batch_axes[i], matrix);
    p.first_row = t->rows.first, p.m = t->rows.count, p.first_column = t->columns.first, p.n = t->columns.count;
    p.c = t->sums, p.row_stride = (int64_t)t->row_bytes / t->size, p.strip_stride = STRIP, p.is_padded = p.accumulate = 1;
    p.a.data = (const char *)p.a.data + at[ASIM_JOB_A] * bytes_of(p.a.dtype);
    if (!p.windows.rank) p.b.data = (const char *)p.b.data + at[ASIM_JOB_B] * bytes_of(p.b.dtype);
    else if (p.windows.size) p.windows.origin = at[ASIM_JOB_B];
    else p.b.data = &NOTHING; /* a tap in the padding reads element 0 */

    start_sums(t, job->bias.data ? (const char *)job->bias.data + at[ASIM_JOB_BIAS] * bytes_of(job->bias.dtype) : NULL);
    const int64_t stop = p.first + p.k;
    const int terms = round_up(least(POLLED_MACS / (p.m * p.row_stride), POLLED_TERMS), DEPTH_BYTES / (int)sizeof(float));
    do {
        if (job->is_interrupted()) return 1;
        p.k = least(stop - p.first, terms);
        if (asim_multiply(job->loops, &p)) return -1;
    } while ((p.first += p.k) < stop);
    store_sums(t, (char *)job->out.data + at[ASIM_JOB_OUT] * bytes_of(job->out.dtype));
    return 0;
}

int asim_run_item(const asim_job *job, int64_t item) {
    const asim_product *p = &job->product;
    const int64_t down = ceil_div(p->m, job->rows), across = ceil_div(p->n, job->columns);
    const int64_t row = item % down * job->rows, column = item / down % across * job->columns;
    const int64_t first = item / down / across * job->matrices;
    part t = {
        .job = job, .rows = {row, least(p->m - row, job->rows)}, .columns = {column, least(p->n - column, job->columns)},
        .size = bytes_of(p->c_dtype),
    };
    t.row_bytes = (size_t)(round_up(t.columns.count, STRIP) * t.size | LINE); /* rows fall in different cache sets */
    const size_t side = (size_t)(job->rows > job->columns ? job->rows : job->columns) + STRIP;
    char *scratch = malloc(LINE + t.rows.count * t.row_bytes + 3 * side * sizeof(int64_t));
    if (!scratch) return -1;
    t.sums = scratch + -(uintptr_t)scratch % LINE, t.offsets = (int64_t *)(t.sums + t.rows.count * t.row_bytes);
    t.raw = (char *)(t.offsets + side), t.wide = (char *)(t.offsets + 2 * side);
    int status = 0;
    for (int64_t matrix = first; !status && matrix < job->batch && matrix < first + job->matrices; matrix++)
        status = run_part(&t, matrix);
    free(scratch);
    return status;
}
