#include <stdlib.h>
#include <string.h>

#include "../overflow.h"
#include "loops.h"

enum {
    MAX_SUMS = 48 << 10,       /* of an item. They share the second-level cache with a block of B */
    MAX_ROWS = 1008,           /* a multiple of BLOCK_ROWS */
    MIN_SIDE = 32,             /* more threads do not make a side shorter */
    MAX_BOX = 4096,            /* the columns of a direct item */
    MAX_BOX_TAPS = 1 << 18,    /* those times its taps, which bounds its patch */
    DIRECT_MACS = 1 << 21,     /* of a direct item */
    FEW_WINDOWS = 8,           /* for each filter */
    MIN_FILTERS = 4,           /* of an item that has part of a group */
    ITEMS_PER_THREAD = 6,      /* from here on, it matters little that they do not divide evenly */
    THREAD_CYCLES = 10000,     /* less work than this for each thread is not worth sharing */
    POLLED_MACS = 1 << 26,     /* between two polls for Ctrl-C */
    POLLED_TERMS = 1 << 14     /* so many 8-bit products cannot overflow int32 */
};

static int64_t even_part(int64_t length, int64_t parts, int64_t unit) { return ceil_div(ceil_div(length, parts), unit) * unit; }
static int64_t items_across(const asim_job *job) { return job->product.n / job->line * ceil_div(job->line, job->columns); }

static int64_t items_of(const asim_job *job) {
    return ceil_div(job->batch, job->matrices) * ceil_div(job->product.m, job->rows) * items_across(job);
}

/* A direct item's windows form a box, which has whole inner axes and a part of the next. Returns the size of the first. */
static int64_t cut_boxes(asim_job *job, int most) {
    const asim_windows *w = &job->product.windows;
    int64_t inner = 1;
    int axis = w->rank - 1;
    while (axis > 0 && w->axes[axis].outputs * inner <= most) inner *= w->axes[axis--].outputs;
    job->line = w->axes[axis].outputs * inner;
    return inner;
}

int64_t asim_cut_job(asim_job *job, int *threads) {
    const asim_product *p = &job->product;
    const int is_direct = p->windows.filters != 0;
    /* With one group and few windows, it costs less if each thread reads all the input than all the weights. */
    const int has_few_windows = p->m == p->windows.filters && p->n <= FEW_WINDOWS * p->m;
    /* A rough count for one matrix: its multiplications, its operands and its result. */
    const double m = (double)p->m, n = (double)p->n, k = (double)p->k;
    const double cycles = 500 + m * n * k / (is_direct ? 8 : 16) + (m + n) * k / 4 + m * n / 2;
    const double paying = cycles * (double)job->batch / THREAD_CYCLES;
    if (paying < *threads) *threads = paying < 1 ? 1 : (int)paying;

    int64_t row_unit = job->loops->tile_rows, column_unit = STRIP;
    int most = p->m == 1 && !p->windows.rank ? ROW_COLUMNS : BLOCK_COLUMNS;
    job->line = p->n;
    if (is_direct) {
        most = least(ceil_div(MAX_BOX_TAPS, p->windows.taps), least(ceil_div(MAX_SUMS, p->windows.filters), MAX_BOX));
        if (p->m / p->windows.filters < *threads && !has_few_windows) most = least(ceil_div(p->n, *threads), most);
        row_unit = p->windows.filters, column_unit = cut_boxes(job, most);
    }
    int64_t across = ceil_div(job->line, most / column_unit * column_unit);
    job->columns = (int)even_part(job->line, across, column_unit);
    const int64_t rows = is_direct ? ceil_div(DIRECT_MACS, job->columns * p->k) : MAX_SUMS / job->columns;
    int64_t down = ceil_div(p->m, least(rows, MAX_ROWS));
    if (has_few_windows) down = 1, row_unit = MIN_FILTERS;
    /* Elementwise tasks share a tensor out by rows. A large result had better be where they expect it. */
    job->is_by_rows = is_direct || (*threads > 1 && p->m >= p->k && p->m >= (int64_t)MIN_SIDE * *threads);
    if (job->is_by_rows && job->batch == 1) down = ceil_div(down, *threads) * *threads;
    job->rows = (int)even_part(p->m, down, row_unit);
    job->matrices = items_across(job) * down > 1 ? 1 : 1 + (int)(THREAD_CYCLES / cycles);
    for (int64_t items; (items = items_of(job)) < ITEMS_PER_THREAD * *threads && items % *threads;) {
        const int can_split_rows = job->rows > (is_direct ? row_unit : MIN_SIDE);
        const int can_split_columns = job->columns > MIN_SIDE && job->columns > column_unit;
        /* Each side's parts pack the other's operand again, but groups share nothing. */
        if (can_split_rows && (is_direct || job->rows > job->columns)) job->rows = (int)even_part(p->m, ++down, row_unit);
        else if (can_split_columns) job->columns = (int)even_part(job->line, ++across, column_unit);
        else break;
    }
    return items_of(job);
}

static const float *zero_points(const asim_part *t, int which, span along, float *room) {
    const asim_stack *x = &t->job->stacks[which];
    if (!x->matrix.data) return NULL;
    t->job->loops->readers->read_line(room, x, start_of(x, t->matrix), x->matrix.across, along);
    memset(room + along.count, 0, SLACK * sizeof(float));
    return room;
}

/* Move int32 sums into the totals, before more terms can overflow them. */
static void carry(const asim_part *t) {
    for (int i = 0; i < t->rows.count; i++) {
        int32_t *row = (int32_t *)(t->sums + i * t->row_bytes);
        for (int j = 0; j < t->columns.count; j++) t->totals[i * t->columns.count + j] += row[j], row[j] = 0;
    }
}

static int sum_part(const asim_part *t, asim_product *p, void *scratch) {
    const asim_job *job = t->job;
    const int terms = round_up(least(POLLED_MACS / (p->m * p->row_stride), POLLED_TERMS), BLOCK_TERMS);
    job->loops->readers->start_sums(t);
    if (t->totals) memset(t->totals, 0, (size_t)(p->m * p->n) * sizeof(int64_t));
    p->first = 0;
    do {
        if (job->is_interrupted()) return 1;
        p->k = least(job->product.k - p->first, terms);
        asim_multiply_in(job->loops, p, scratch);
        if (t->totals) carry(t);
    } while ((p->first += p->k) < job->product.k);
    job->loops->readers->store_sums(t);
    return 0;
}

int asim_run_item(const asim_job *job, int64_t item, unsigned *overflows) {
    static const int64_t NOTHING = 0;
    const asim_stack *a = &job->stacks[ASIM_JOB_A], *b = &job->stacks[ASIM_JOB_B];
    asim_product p = job->product;
    const int64_t down = ceil_div(p.m, job->rows), across = items_across(job), in_line = ceil_div(job->line, job->columns);
    const int64_t row = (job->is_by_rows ? item / across : item) % down * job->rows;
    const int64_t step = (job->is_by_rows ? item : item / down) % across, line = step / in_line;
    const int64_t column = step % in_line * job->columns, first = item / down / across * job->matrices;
    asim_part t = {
        .job = job, .rows = {row, least(p.m - row, job->rows)},
        .columns = {line * job->line + column, least(job->line - column, job->columns)},
    };
    const int size = asim_dtype_bits(p.c_dtype) / 8, is_direct = p.windows.filters != 0;
    const int is_long = p.c_dtype == ASIM_INT32 && p.k > POLLED_TERMS;
    t.row_bytes = (size_t)(round_up(t.columns.count, STRIP) * size | LINE); /* rows fall in different cache sets */
    t.line_bytes = (size_t)round_up((job->rows > job->columns ? job->rows : job->columns) + SLACK, STRIP) * size;
    p.a = a->matrix, p.b = b->matrix;
    p.first_row = t.rows.first, p.m = t.rows.count, p.first_column = t.columns.first, p.n = t.columns.count;
    p.row_stride = (int64_t)t.row_bytes / size, p.strip_stride = STRIP, p.is_padded = p.accumulate = 1;

    size_t used = 0;
    const size_t lines = reserve(&used, SPARE_LINES * t.line_bytes), zeros = reserve(&used, 2 * t.line_bytes);
    const size_t sums = reserve(&used, is_direct ? 0 : t.rows.count * t.row_bytes);
    const size_t totals = reserve(&used, is_long ? (size_t)(p.m * p.n) * sizeof(int64_t) : 0);
    const size_t packed = reserve(&used, is_direct ? 0 : asim_scratch_bytes(job->loops, &p));
    char *memory = malloc(LINE + used);
    if (!memory) return -1;
    char *start = memory + -(uintptr_t)memory % LINE;
    t.lines = start + lines, p.c = t.sums = start + sums, t.totals = is_long ? (int64_t *)(start + totals) : NULL;

    int status = 0;
    asim_overflow_flags = 0;
    for (t.matrix = first; !status && t.matrix < job->batch && t.matrix < first + job->matrices; t.matrix++) {
        p.a.data = start_of(a, t.matrix);
        if (!p.windows.rank) p.b.data = start_of(b, t.matrix);
        else if (p.windows.size) p.windows.origin = offset_of(b->batch, t.matrix);
        else p.b.data = &NOTHING; /* a tap in the padding reads element 0 */
        p.a_zeros = zero_points(&t, ASIM_JOB_A_ZERO, t.rows, (float *)(start + zeros));
        const span own = p.windows.rank ? (span){0, 1} : t.columns;
        p.b_zeros = zero_points(&t, ASIM_JOB_B_ZERO, own, (float *)(start + zeros + t.line_bytes));
        status = is_direct ? job->loops->readers->convolve(&t, &p) : sum_part(&t, &p, start + packed);
    }
    *overflows |= asim_overflow_flags;
    free(memory);
    return status;
}
