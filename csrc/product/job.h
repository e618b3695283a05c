/* A built-in operator's whole product: a batch of matrices, from the bias to the result's own type.
 *
 * It is cut into items for the host's threads. An item's sums stay in the cache, and no bit depends on the cut. */
#ifndef ASIM_PRODUCT_JOB_H
#define ASIM_PRODUCT_JOB_H

#include "../arrays.h"
#include "product.h"

enum { ASIM_JOB_A, ASIM_JOB_B, ASIM_JOB_BIAS, ASIM_JOB_OUT, ASIM_JOB_ARRAYS };

typedef struct {
    const asim_product_loops *loops;
    const asim_array_loops *arrays;
    int (*is_interrupted)(void);

    asim_product product; /* of one matrix. Of C, it gives only the type of the sums */
    /* `across` is their rows, and `depth` their columns. A bias may have no data, and varies along only one index. */
    asim_matrix bias, out;
    int saturate; /* as the sums are rounded to `out` */
    int64_t batch;
    asim_axes batch_axes[ASIM_JOB_ARRAYS];

    int rows, columns, matrices; /* of an item */
} asim_job;

/* Choose the size of an item for up to `*threads`, and lower that to what pays. Returns the number of items. */
int64_t asim_cut_job(asim_job *job, int *threads);

/* Returns 0, 1 after an interrupt, or -1 for lack of memory. */
int asim_run_item(const asim_job *job, int64_t item);

#endif
