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

/* List the offsets of a span, and repeat the last one up to a multiple of `unit`. */
static inline void list_offsets(int64_t *offsets, asim_axes axes, span at, int unit) {
    const int64_t stride = axes.strides[axes.count - 1];
    for (int done = 0; done < at.count;) {
        int64_t index = at.first + done, offset = 0;
        int run = at.count - done;
        for (int axis = axes.count - 1; axis > 0; axis--) {
            const int64_t within = index % axes.lengths[axis];
            if (axis == axes.count - 1) run = least(axes.lengths[axis] - within, run);
            offset += within * axes.strides[axis];
            index /= axes.lengths[axis];
        }
        offset += index * axes.strides[0];
        for (int i = 0; i < run; i++) offsets[done + i] = offset + i * stride;
        done += run;
    }
    for (int i = at.count; i < round_up(at.count, unit); i++) offsets[i] = offsets[at.count - 1];
}

#endif
