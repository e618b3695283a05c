#include "axis.h"

#include <string.h>

enum { POLLED_ELEMENTS = 1 << 12, SHORT_ROW = 128, JOINED_ELEMENTS = 2048 };

#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define SUM(a, b) ((a) + (b))
#define SUM_KEEPING_NAN(a, b) ((a) != (a) ? (a) : (a) + (b)) /* a float64 result keeps the bits of its first NaN */

/* Short rows are padded and joined, so that a tap is one long loop. Gives the padding before a row, and returns the
 * windows in a padded row, or 0 if the rows are not short. */
static int64_t joined_windows(const asim_pool_axis *a, int64_t *pad) {
    if (a->inner > 1 || !a->tap_count || a->stride > 2 || a->inputs > SHORT_ROW || a->outputs > SHORT_ROW) return 0;
    int64_t end = a->inputs;
    for (const asim_pool_tap *tap = a->taps; tap < a->taps + a->tap_count; tap++) {
        const int64_t start = tap->position - tap->window * a->stride;
        *pad = LARGER(*pad, -start), end = LARGER(end, start + a->outputs * a->stride);
    }
    return (*pad + end) / a->stride + 1;
}

/* A constant `step` lets the compiler use vectors. */
#define POOL_LOOP(name, T, identity, combine) \
    static inline void name##_run(T *restrict to, const T *restrict from, int64_t count, int64_t step) { \
        for (int64_t i = 0; i < count; i++) to[i] = combine(to[i], from[i * step]); \
    } \
    static void name##_joined(const asim_pool_axis a, int64_t row, int64_t stop, int64_t windows, int64_t pad) { \
        T padded[JOINED_ELEMENTS], made[JOINED_ELEMENTS]; \
        const int64_t pitch = windows * a.stride, most = JOINED_ELEMENTS / pitch; \
        for (int i = 0; i < JOINED_ELEMENTS; i++) padded[i] = identity; \
        for (int64_t rows; row < stop; row += rows) { \
            rows = stop - row < most ? stop - row : most; \
            const int64_t count = (rows - 1) * windows + a.outputs; \
            for (int64_t i = 0; i < rows; i++) \
                memcpy(padded + i * pitch + pad, (const T *)a.from + (row + i) * a.inputs, a.inputs * sizeof(T)); \
            for (int64_t i = 0; i < count; i++) made[i] = identity; \
            for (const asim_pool_tap *tap = a.taps; tap < a.taps + a.tap_count; tap++) { \
                const T *from = padded + (pad + tap->position - tap->window * a.stride); \
                a.stride == 1 ? name##_run(made, from, count, 1) : name##_run(made, from, count, 2); \
            } \
            for (int64_t i = 0; i < rows; i++) \
                memcpy((T *)a.to + (row + i) * a.outputs, made + i * windows, a.outputs * sizeof(T)); \
        } \
    } \
    static int name(const asim_pool_axis *axis, int64_t row, int64_t stop) { \
        const asim_pool_axis a = *axis; \
        int64_t pad = 0; \
        const int64_t made = a.outputs * a.inner, windows = joined_windows(&a, &pad); \
        if (windows) { \
            name##_joined(a, row, stop, windows, pad); \
            return a.is_interrupted(); \
        } \
        for (int64_t i = row * made; i < stop * made; i++) ((T *)a.to)[i] = identity; \
        for (const asim_pool_tap *tap = a.taps; tap < a.taps + a.tap_count; tap++) { \
            const int64_t count = tap->count; \
            if ((stop - row) * made >= POLLED_ELEMENTS && a.is_interrupted()) return 1; \
            for (int64_t at = row; at < stop; at++) { \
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

POOL_LOOP(largest_int8, int8_t, INT8_MIN, LARGER)
POOL_LOOP(largest_int16, int16_t, INT16_MIN, LARGER)
POOL_LOOP(largest_int32, int32_t, INT32_MIN, LARGER)
POOL_LOOP(largest_int64, int64_t, INT64_MIN, LARGER)
POOL_LOOP(largest_uint8, uint8_t, 0, LARGER)
POOL_LOOP(largest_uint16, uint16_t, 0, LARGER)
POOL_LOOP(largest_uint32, uint32_t, 0, LARGER)
POOL_LOOP(largest_uint64, uint64_t, 0, LARGER)
POOL_LOOP(sum_float32, float, 0, SUM)
POOL_LOOP(sum_float64, double, 0, SUM_KEEPING_NAN)

asim_pool_loop asim_pool_loop_of(asim_dtype dtype) {
    static const asim_pool_loop LOOPS[ASIM_DTYPES] = {
        [ASIM_INT8] = largest_int8, [ASIM_INT16] = largest_int16, [ASIM_INT32] = largest_int32,
        [ASIM_INT64] = largest_int64, [ASIM_UINT8] = largest_uint8, [ASIM_UINT16] = largest_uint16,
        [ASIM_UINT32] = largest_uint32, [ASIM_UINT64] = largest_uint64, [ASIM_FLOAT32] = sum_float32,
        [ASIM_FLOAT64] = sum_float64,
    };
    return LOOPS[dtype];
}
