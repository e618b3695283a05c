/* Loops over host arrays of any length, for the tasks whose values come from a host routine. */
#ifndef ASIM_ARRAYS_H
#define ASIM_ARRAYS_H

#include <stddef.h>

#include "formats.h"

typedef struct {
    /* Between float32 and float32, float16 or bfloat16, as the mode's types say, to nearest even. With ASIM_KEEP_NAN
     * it clamps but keeps a NaN. */
    void (*convert)(void *to, const void *from, size_t count, uint32_t mode);
} asim_array_loops;

/* Return the array loops of a SIMD level that `asim_loops` has accepted. */
const asim_array_loops *asim_arrays(const char *level);

#endif
