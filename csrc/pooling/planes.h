/* A pool or a Resize as passes along the axes of each plane. A few planes at a time stay in the cache for all of them. */
#ifndef ASIM_POOLING_PLANES_H
#define ASIM_POOLING_PLANES_H

#include "../arrays.h"
#include "axis.h"

/* The form that elements have between the passes. */
typedef enum {
    ASIM_AS_STORED,
    ASIM_AS_KEYS,   /* floats as integers of the same order, with +0 above -0 and NaN above all */
    ASIM_AS_FLOAT32 /* which is rounded once at the end */
} asim_pool_form;

typedef struct {
    asim_pool_axis axis; /* without its arrays */
    asim_pool_loop loop;
    int64_t rows; /* of a plane */
} asim_pool_pass;

typedef struct {
    const asim_pool_pass *passes;
    int pass_count;
    asim_pool_form form;
    asim_dtype from_dtype, to_dtype;
    int from_size, to_size;          /* of an element */
    int64_t inputs, outputs, widest; /* the elements of a plane: at first, at last, and at most */
    const float *divisors;           /* if given, one for each output of a plane */
    const asim_array_loops *arrays;
    int saturate;
} asim_planes;

/* Returns 0, 1 after an interrupt, or -1 for lack of memory. */
int asim_run_planes(const asim_planes *planes, char *to, const char *from, int64_t first, int64_t count);

#endif
