/* A short range of one index of a matrix, and where its elements lie. */
#ifndef ASIM_PRODUCT_SPANS_H
#define ASIM_PRODUCT_SPANS_H

#include "product.h"

typedef struct {
    int64_t first;
    int count;
} span;

static inline int least(int64_t a, int b) { return a < b ? (int)a : b; }
static inline int round_up(int x, int unit) { return (x + unit - 1) / unit * unit; }
static inline int64_t ceil_div(int64_t x, int64_t unit) { return (x + unit - 1) / unit; }

static inline int64_t offset_of(asim_axes axes, int64_t index) {
    int64_t offset = 0;
    for (int axis = axes.count - 1; axis > 0; index /= axes.lengths[axis--])
        offset += index % axes.lengths[axis] * axes.strides[axis];
    return offset + index * axes.strides[0];
}

/* How many of `count` elements from `first` on lie along the last axis. */
static inline int run_from(asim_axes axes, int64_t first, int count) {
    const int64_t length = axes.lengths[axes.count - 1];
    return axes.count == 1 ? count : least(length - first % length, count);
}

/* List the offsets of a span, and repeat the last one up to a multiple of `unit`. */
static inline void list_offsets(int64_t *offsets, asim_axes axes, span at, int unit) {
    const int64_t stride = axes.strides[axes.count - 1];
    for (int done = 0; done < at.count;) {
        const int64_t offset = offset_of(axes, at.first + done);
        const int run = run_from(axes, at.first + done, at.count - done);
        for (int i = 0; i < run; i++) offsets[done + i] = offset + i * stride;
        done += run;
    }
    for (int i = at.count; i < round_up(at.count, unit); i++) offsets[i] = offsets[at.count - 1];
}

#endif
