/* Reduces a pool's windows, or resamples, along one axis of a dense array whose axes are (row, position, inner). */
#ifndef ASIM_POOLING_AXIS_H
#define ASIM_POOLING_AXIS_H

#include "../formats.h"

/* A tap is inside the input for `count` windows from `window` on. The first of them reads `position`.
 * In a list by windows, `window` has `count` taps inside the input, from `position` on. */
typedef struct {
    int64_t window, count, position;
} asim_pool_tap;

typedef struct {
    void *to;
    const void *from;
    int64_t inputs, outputs, inner, tap_count;
    int64_t stride; /* between the positions of one entry of `taps` */
    const asim_pool_tap *taps;
    /* To resample, in place of `taps`: each tap's position and weight for each output.
     * There is one tap without weights, or an even number with them. */
    const int64_t *positions;
    const float *weights;
    int (*is_interrupted)(void);
} asim_pool_axis;

/* Returns 1 after an interrupt, or else 0. */
typedef int (*asim_pool_loop)(const asim_pool_axis *axis, int64_t rows);

/* The loop that sums floats from +0, tap by tap, or that finds the largest of integers. Only the second takes a list
 * `by_windows`, which suits a few long ones. NULL if there is no such loop. */
asim_pool_loop asim_pool_loop_of(asim_dtype dtype, int by_windows);

/* For float32. Weighted taps are summed from +0. */
int asim_resample(const asim_pool_axis *axis, int64_t rows);

#endif
