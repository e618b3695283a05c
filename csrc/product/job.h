/* A built-in operator's whole product: a batch of matrices, from the bias to the result's own type.
 *
 * It is cut into items for the host's threads. An item's sums stay in the cache, and no bit depends on the cut. */
#ifndef ASIM_PRODUCT_JOB_H
#define ASIM_PRODUCT_JOB_H

#include "product.h"

enum {
    ASIM_JOB_OUT, ASIM_JOB_A, ASIM_JOB_B, ASIM_JOB_BIAS,
    ASIM_JOB_A_ZERO, ASIM_JOB_B_ZERO, ASIM_JOB_ADDEND, ASIM_JOB_STORED, /* only with 8-bit operands */
    ASIM_JOB_STACKS
};

enum { ASIM_MAX_DIRECT_TERMS = 1 << 14 };

/* A batch of matrices, which is absent if it has no data. A zero point varies only along `across`. In one that has
 * the result's shape, `across` is the rows and `depth` the columns. */
typedef struct {
    asim_matrix matrix;
    asim_axes batch;
    int size; /* of an element */
} asim_stack;

/* One step from int32 sums to a result, in float32: x * scale + shift + addend * adds, rounded and clipped. */
typedef struct {
    asim_stack scale, shift;
    float adds, low, high;
    int rounds, stores;
} asim_step;

typedef struct {
    const asim_product_loops *loops;
    int (*is_interrupted)(void);

    asim_product product; /* of one matrix. It has no operands, and of C only the type of the sums */
    int64_t batch;
    asim_stack stacks[ASIM_JOB_STACKS]; /* the bias varies along only one index */
    const asim_step *steps;
    int step_count;
    int saturate; /* as floats are rounded to their stack's type */

    int rows, columns, matrices; /* of an item */
    int is_by_rows;              /* whether successive items go along the rows, so that a thread's share is whole rows */
    int64_t line;                /* no item has columns on both sides of a multiple of this */
} asim_job;

/* Choose the size of an item for up to `*threads`, and lower that to what pays. Returns the number of items. */
int64_t asim_cut_job(asim_job *job, int *threads);

/* Adds the item's overflow flags to `*overflows`. Returns 0, 1 after an interrupt, or -1 for lack of memory. */
int asim_run_item(const asim_job *job, int64_t item, unsigned *overflows);

#endif
