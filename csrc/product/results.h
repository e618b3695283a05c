/* Starts a job's sums, and takes them to its result, at the SIMD level of the including file. */
#include <string.h>

VECTOR_TYPE(octets, uint8_t, WIDE);

INLINE ints first_lanes(int count) {
    static const int32_t MASKS[2 * GROUP] = {-1, -1, -1, -1, -1, -1, -1, -1};
    return *(const ints *)(MASKS + GROUP - count);
}

INLINE int is_constant(asim_axes axes) { return axes.count == 1 && !axes.strides[0]; }

INLINE const char *row_of(const asim_stack *x, const asim_part *t, int row) {
    return start_of(x, t->matrix) + offset_of(x->matrix.across, t->rows.first + row) * x->size;
}

/* Call `loop` with a constant for the type of a stack, as its first argument. */
#define FOR_RESULTS(dtype, loop, ...) \
    switch (dtype) { \
    case ASIM_FLOAT16: loop(ASIM_FLOAT16, __VA_ARGS__); break; \
    case ASIM_BFLOAT16: loop(ASIM_BFLOAT16, __VA_ARGS__); break; \
    case ASIM_FLOAT32: loop(ASIM_FLOAT32, __VA_ARGS__); break; \
    case ASIM_INT8: loop(ASIM_INT8, __VA_ARGS__); break; \
    case ASIM_UINT8: loop(ASIM_UINT8, __VA_ARGS__); break; \
    case ASIM_INT32: loop(ASIM_INT32, __VA_ARGS__); break; \
    default: loop(ASIM_INT64, __VA_ARGS__); \
    }

INLINE int size_of(asim_dtype dtype) {
    if (dtype == ASIM_INT8 || dtype == ASIM_UINT8) return 1;
    return dtype == ASIM_INT64 ? 8 : dtype == ASIM_FLOAT16 || dtype == ASIM_BFLOAT16 ? 2 : 4;
}

/* An int32 keeps its bits, here and in `write_vector`. */
INLINE floats read_vector(asim_dtype dtype, const void *from) {
    if (size_of(dtype) == 1) return dtype == ASIM_INT8 ? decode_int8(from_bytes(from)) : decode_int32(from_bytes(from));
    if (dtype == ASIM_FLOAT16) return load_float16(from, 0, 0);
    return dtype == ASIM_BFLOAT16 ? load_bfloat16(from, 0, 0) : load_float32(from, 0, 0);
}

INLINE floats read_one(asim_dtype dtype, const char *from) {
    words bits = {0};
    bits += size_of(dtype) == 1 ? *(const b8 *)from : size_of(dtype) == 2 ? *(const b16 *)from : *(const b32 *)from;
    if (size_of(dtype) == 1) return dtype == ASIM_INT8 ? decode_int8(bits) : decode_int32(bits);
    return dtype == ASIM_FLOAT16 ? decode_float16(bits) : dtype == ASIM_BFLOAT16 ? decode_bfloat16(bits) : (floats)bits;
}

/* An 8-bit result is truncated and saturates, and NaN gives its least value. */
INLINE void write_vector(asim_dtype dtype, void *to, floats x, uint32_t mode) {
    if (size_of(dtype) == 1) {
        const float lowest = dtype == ASIM_INT8 ? INT8_MIN : 0;
        const ints whole = __builtin_convertvector(at_most(at_least(x, lowest), lowest + UINT8_MAX), ints);
        *(octets *)to = __builtin_convertvector(to_shorts((words)whole), octets);
    } else if (dtype == ASIM_FLOAT16) store_float16(to, 0, x, mode);
    else if (dtype == ASIM_BFLOAT16) store_bfloat16(to, 0, x, mode);
    else if (dtype == ASIM_FLOAT32) store_float32(to, 0, x, mode);
    else *(floats *)to = x;
}

/* It may write a vector beyond the run. Otherwise the last vector overlaps the one before it. */
INLINE void read_run(asim_dtype dtype, char *line, int at, const char *from, int64_t stride, int count) {
    const int size = size_of(dtype);
    float *to = (float *)line + at;
    if (size == 8) {
        for (int j = 0; j < count; j++) memcpy(line + (at + j) * size, from + j * stride * size, size);
    } else if (stride != 1 || count < WIDE) {
        for (int j = 0; j < count; j += stride ? 1 : WIDE) *(floats *)(to + j) = read_one(dtype, from + j * stride * size);
    } else {
        for (int j = 0; j < count - WIDE; j += WIDE) *(floats *)(to + j) = read_vector(dtype, from + j * size);
        *(floats *)(to + count - WIDE) = read_vector(dtype, from + (count - WIDE) * size);
    }
}

static void read_line(void *to, const asim_stack *x, const char *origin, asim_axes axes, span along) {
    for (int done = 0, run; done < along.count; done += run) {
        const char *from = origin + offset_of(axes, along.first + done) * x->size;
        run = run_from(axes, along.first + done, along.count - done);
        FOR_RESULTS(x->matrix.dtype, read_run, to, done, from, axes.strides[axes.count - 1], run)
    }
}

INLINE void write_run(asim_dtype dtype, char *to, int64_t stride, const char *line, int at, int count, uint32_t mode) {
    const int size = size_of(dtype);
    const float *from = (const float *)line + at;
    if (size == 8) {
        for (int j = 0; j < count; j++) memcpy(to + j * stride * size, line + (at + j) * size, size);
    } else if (stride != 1 || count < WIDE) {
        for (int j = 0; j < count; j += WIDE) {
            const int lanes = least(count - j, WIDE);
            char made[VECTOR_BYTES]; /* spare lanes are cleared, or they could raise an overflow flag */
            write_vector(dtype, made, (floats)(*(const ints *)(from + j) & first_lanes(lanes)), mode);
            UNROLLED for (int lane = 0; lane < WIDE; lane++)
                if (lane < lanes) memcpy(to + (j + lane) * stride * size, made + lane * size, size);
        }
    } else {
        _Pragma("GCC unroll 2") for (int j = 0; j < count - WIDE; j += WIDE)
            write_vector(dtype, to + j * size, *(const floats *)(from + j), mode);
        write_vector(dtype, to + (count - WIDE) * size, *(const floats *)(from + count - WIDE), mode);
    }
}

INLINE void write_rows_as(asim_dtype dtype, const asim_part *part, const asim_stack *x, int first, int stop) {
    const asim_part t = *part; /* a copy, which the stores cannot alias */
    const asim_axes rows = x->matrix.across, columns = x->matrix.depth;
    const int64_t stride = columns.strides[columns.count - 1];
    const uint32_t mode = t.job->saturate ? ASIM_SATURATE : 0;
    for (int done = 0, run; done < t.columns.count; done += run) {
        char *origin = (char *)start_of(x, t.matrix) + offset_of(columns, t.columns.first + done) * size_of(dtype);
        run = run_from(columns, t.columns.first + done, t.columns.count - done);
        for (int i = first; i < stop; i++) {
            char *to = origin + offset_of(rows, t.rows.first + i) * size_of(dtype);
            write_run(dtype, to, stride, t.sums + i * t.row_bytes, done, run, mode);
        }
    }
}

static void write_rows(const asim_part *t, int which, int first, int stop) {
    const asim_stack *x = &t->job->stacks[which];
    FOR_RESULTS(x->matrix.dtype, write_rows_as, t, x, first, stop)
}

/* As in Mmad, float sums start from the bias. Integer sums start from 0. */
static void start_sums(const asim_part *t) {
    const asim_stack *x = &t->job->stacks[ASIM_JOB_BIAS];
    const int size = x->size == 8 ? 8 : 4, bytes = round_up(t->columns.count, STRIP) * size;
    if (!x->matrix.data || t->job->product.c_dtype == ASIM_INT32) {
        memset(t->sums, 0, t->rows.count * t->row_bytes);
        return;
    }
    const int is_by_row = is_constant(x->matrix.depth);
    const span along = is_by_row ? t->rows : t->columns;
    read_line(t->lines, x, start_of(x, t->matrix), is_by_row ? x->matrix.across : x->matrix.depth, along);
    memset(t->lines + along.count * size, 0, STRIP * size);
    for (int i = 0; i < t->rows.count; i++) {
        char *row = t->sums + i * t->row_bytes;
        if (!is_by_row) {
            memcpy(row, t->lines, (size_t)bytes);
            continue;
        }
        const uint64_t bits = size == 4 ? ((b32 *)t->lines)[i] * UINT64_C(0x100000001) : ((b64 *)t->lines)[i];
        for (int at = 0; at < bytes; at += VECTOR_BYTES) *(long_words *)(row + at) = (long_words){0} + bits;
    }
}

/* One row of a stack. `mask` picks its vector for a column, and is 0 if they are all the same. */
typedef struct {
    const float *values;
    int mask;
} operand_row;

INLINE floats at_column(operand_row row, int column) { return *(const floats *)(row.values + (column & row.mask)); }
INLINE void read_first(asim_dtype dtype, float *to, const char *from) { *(floats *)to = read_one(dtype, from); }

INLINE operand_row read_row(const asim_part *t, const asim_stack *x, int row, int line, float absent) {
    float *to = (float *)(t->lines + line * t->line_bytes);
    const int varies = x->matrix.data && !is_constant(x->matrix.depth);
    if (varies) read_line(to, x, row_of(x, t, row), x->matrix.depth, t->columns);
    else if (!x->matrix.data) *(floats *)to = splat(absent);
    else if (x->size == 4) read_first(ASIM_FLOAT32, to, row_of(x, t, row));
    else FOR_RESULTS(x->matrix.dtype, read_first, to, row_of(x, t, row))
    return (operand_row){to, -varies};
}

/* The sums saturate only once, after the bias. */
INLINE void add_bias(const asim_part *t, int row, int gives_floats) {
    const operand_row bias = read_row(t, &t->job->stacks[ASIM_JOB_BIAS], row, 0, 0);
    int32_t *sums = (int32_t *)(t->sums + row * t->row_bytes);
    const int count = t->columns.count;
    for (int j = 0; t->totals && j < count; j++) {
        const int64_t total = t->totals[row * count + j] + ((const int32 *)bias.values)[j & bias.mask];
        sums[j] = total < INT32_MIN ? INT32_MIN : total > INT32_MAX ? INT32_MAX : (int32_t)total;
    }
    const ints is_due = (ints){0} - !t->totals;
    for (int j = 0; j < count; j += WIDE) {
        const words sum = saturated_sum(*(words *)(sums + j), (words)((ints)at_column(bias, j) & is_due));
        *(words *)(sums + j) = gives_floats ? (words)decode_int32(sum) : sum;
    }
}

INLINE floats nearest_whole(floats x) {
#if SIMD_BYTES == 32
    return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
#else
    return whole(x, ASIM_RINT);
#endif
}

/* Clipping keeps a NaN, and the sign of a zero. A bound that is NaN gives NaN. */
INLINE void apply_step(const asim_part *t, int row, const asim_step *step) {
    const asim_stack *stack = &t->job->stacks[ASIM_JOB_ADDEND];
    const int adds = step->adds && stack->matrix.data, rounds = step->rounds, count = t->columns.count;
    const operand_row scale = read_row(t, &step->scale, row, 0, 1), shift = read_row(t, &step->shift, row, 1, -0.0f);
    const operand_row addend = adds ? read_row(t, stack, row, 2, 0) : shift;
    const floats low = splat(step->low), high = splat(step->high), factor = splat(step->adds);
    const ints is_void = (low != low) | (high != high);
    float *values = (float *)(t->sums + row * t->row_bytes);
    for (int j = 0; j < count; j += WIDE) {
        floats x = *(floats *)(values + j) * at_column(scale, j) + at_column(shift, j);
        if (adds) x += at_column(addend, j) * factor;
        if (rounds) x = nearest_whole(x);
        x = pick(x < low, low, x);
        *(ints *)(values + j) = (ints)pick(x > high, high, x) | is_void;
    }
}

static void store_sums(const asim_part *t) {
    const asim_job *job = t->job;
    const int gives_floats = job->stacks[ASIM_JOB_OUT].matrix.dtype != ASIM_INT32;
    if (job->product.c_dtype != ASIM_INT32 || !(gives_floats || t->totals || job->stacks[ASIM_JOB_BIAS].matrix.data)) {
        write_rows(t, ASIM_JOB_OUT, 0, t->rows.count);
        return;
    }
    for (int row = 0; row < t->rows.count; row++) {
        add_bias(t, row, gives_floats);
        for (const asim_step *step = job->steps; step < job->steps + job->step_count; step++) {
            apply_step(t, row, step);
            if (step->stores && job->stacks[ASIM_JOB_STORED].matrix.data) write_rows(t, ASIM_JOB_STORED, row, row + 1);
        }
        write_rows(t, ASIM_JOB_OUT, row, row + 1);
    }
}
