#include "axis.h"

#include <stddef.h>

enum { POLLED_ELEMENTS = 1 << 12 };

#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define SUM(a, b) ((a) + (b))
#define SUM_KEEPING_NAN(a, b) ((a) != (a) ? (a) : (a) + (b)) /* a float64 result keeps the bits of its first NaN */

/* A constant `step` lets the compiler use vectors. */
#define POOL_LOOP(name, T, identity, combine) \
    static inline void name##_run(T *restrict to, const T *restrict from, int64_t count, int64_t step) { \
        for (int64_t i = 0; i < count; i++) to[i] = combine(to[i], from[i * step]); \
    } \
    static int name(const asim_pool_axis *axis, int64_t rows) { \
        const asim_pool_axis a = *axis; \
        const int64_t made = a.outputs * a.inner; \
        for (int64_t i = 0; i < rows * made; i++) ((T *)a.to)[i] = identity; \
        for (const asim_pool_tap *tap = a.taps; tap < a.taps + a.tap_count; tap++) { \
            const int64_t count = tap->count; \
            if (rows * made >= POLLED_ELEMENTS && a.is_interrupted()) return 1; \
            for (int64_t at = 0; at < rows; at++) { \
                T *to = (T *)a.to + at * made + tap->window * a.inner; \
                const T *from = (const T *)a.from + (at * a.inputs + tap->position) * a.inner; \
                if (a.stride == 1) name##_run(to, from, count * a.inner, 1); \
                else if (a.inner == 1 && a.stride == 2) name##_run(to, from, count, 2); \
                else if (a.inner == 1) name##_run(to, from, count, a.stride); \
                else for (int64_t i = 0; i < count; i++) name##_run(to + i * a.inner, from + i * a.stride * a.inner, a.inner, 1); \
            } \
        } \
        return 0; \
    }

/* The order of a window's taps does not matter to its largest. */
#define LARGEST_LOOPS(name, T, identity) \
    POOL_LOOP(name, T, identity, LARGER) \
    static int name##_by_windows(const asim_pool_axis *axis, int64_t rows) { \
        const asim_pool_axis a = *axis; \
        for (int64_t i = 0; i < rows * a.outputs * a.inner; i++) ((T *)a.to)[i] = identity; \
        for (const asim_pool_tap *taps = a.taps; taps < a.taps + a.tap_count; taps++) { \
            const int64_t count = taps->count; \
            if (a.is_interrupted()) return 1; \
            for (int64_t at = 0; at < rows; at++) { \
                T *to = (T *)a.to + (at * a.outputs + taps->window) * a.inner, largest = identity; \
                const T *from = (const T *)a.from + (at * a.inputs + taps->position) * a.inner; \
                if (a.inner > 1 || a.stride > 1) { \
                    for (int64_t i = 0; i < count; i++) name##_run(to, from + i * a.stride * a.inner, a.inner, 1); \
                    continue; \
                } \
                for (int64_t i = 0; i < count; i++) largest = LARGER(largest, from[i]); \
                *to = largest; \
            } \
        } \
        return 0; \
    }

LARGEST_LOOPS(largest_int8, int8_t, INT8_MIN)
LARGEST_LOOPS(largest_int16, int16_t, INT16_MIN)
LARGEST_LOOPS(largest_int32, int32_t, INT32_MIN)
LARGEST_LOOPS(largest_int64, int64_t, INT64_MIN)
LARGEST_LOOPS(largest_uint8, uint8_t, 0)
LARGEST_LOOPS(largest_uint16, uint16_t, 0)
LARGEST_LOOPS(largest_uint32, uint32_t, 0)
LARGEST_LOOPS(largest_uint64, uint64_t, 0)
POOL_LOOP(sum_float32, float, 0, SUM)
POOL_LOOP(sum_float64, double, 0, SUM_KEEPING_NAN)

asim_pool_loop asim_pool_loop_of(asim_dtype dtype, int by_windows) {
#define BOTH(name) {name, name##_by_windows}
    static const asim_pool_loop LOOPS[ASIM_DTYPES][2] = {
        [ASIM_INT8] = BOTH(largest_int8), [ASIM_INT16] = BOTH(largest_int16), [ASIM_INT32] = BOTH(largest_int32),
        [ASIM_INT64] = BOTH(largest_int64), [ASIM_UINT8] = BOTH(largest_uint8), [ASIM_UINT16] = BOTH(largest_uint16),
        [ASIM_UINT32] = BOTH(largest_uint32), [ASIM_UINT64] = BOTH(largest_uint64), [ASIM_FLOAT32] = {sum_float32},
        [ASIM_FLOAT64] = {sum_float64},
    };
    return LOOPS[dtype][by_windows != 0];
}

/* Copy the one tap, or add the next two. */
static inline void resample_row(float *restrict to, const float *restrict from, const int64_t *restrict positions,
                                const float *restrict weights, int64_t outputs, int64_t inner, int is_first) {
    for (int64_t i = 0; i < outputs; i++, to += inner) {
        const float *line = from + positions[i] * inner, *next = weights ? from + positions[outputs + i] * inner : line;
        if (!weights) for (int64_t j = 0; j < inner; j++) to[j] = line[j];
        else for (int64_t j = 0; j < inner; j++)
            to[j] = (is_first ? 0 : to[j]) + line[j] * weights[i] + next[j] * weights[outputs + i];
    }
}

int asim_resample(const asim_pool_axis *axis, int64_t rows) {
    const asim_pool_axis a = *axis;
    for (int64_t row = 0; row < rows; row++) {
        float *to = (float *)a.to + row * a.outputs * a.inner;
        const float *from = (const float *)a.from + row * a.inputs * a.inner;
        for (int64_t tap = 0; tap < a.tap_count; tap += 2) {
            const int64_t *positions = a.positions + tap * a.outputs;
            const float *weights = a.weights ? a.weights + tap * a.outputs : NULL;
            if (a.is_interrupted()) return 1;
            /* Constants let the compiler use vectors along the last axis too. */
            if (a.inner > 1) resample_row(to, from, positions, weights, a.outputs, a.inner, !tap);
            else if (!weights) resample_row(to, from, positions, NULL, a.outputs, 1, 1);
            else if (!tap) resample_row(to, from, positions, weights, a.outputs, 1, 1);
            else resample_row(to, from, positions, weights, a.outputs, 1, 0);
        }
    }
    return 0;
}
