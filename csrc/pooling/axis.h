/* Reduces a pool's windows along one axis of a dense array, whose axes are (row, position, inner). */
#ifndef ASIM_POOLING_AXIS_H
#define ASIM_POOLING_AXIS_H

#include "../formats.h"

/* A tap is inside the input for `count` windows from `window` on. The first of them reads `position`. */
typedef struct {
    int64_t window, count, position;
} asim_pool_tap;

typedef struct {
    void *to;
    const void *from;
    int64_t inputs, outputs, inner, stride, tap_count;
    const asim_pool_tap *taps;
    int (*is_interrupted)(void);
} asim_pool_axis;

/* Reduces the rows from `row` up to `stop`, tap by tap. Returns 1 after an interrupt, or else 0. */
typedef int (*asim_pool_loop)(const asim_pool_axis *axis, int64_t row, int64_t stop);

/* The loop that sums floats from +0, or that finds the largest of integers. NULL for any other type. */
asim_pool_loop asim_pool_loop_of(asim_dtype dtype);

#endif
