/* Lane loops: what each instruction computes over one 256-byte register, at every SIMD level. */
#ifndef ASIM_LANES_H
#define ASIM_LANES_H

#include <stddef.h>

#include "formats.h"

enum { ASIM_REGISTER_BYTES = 256 };

/* d = f(a, b, c). No loop masks its result or needs aligned pointers. `d` may be an operand when
 * each lane depends on that lane alone; loops that move lanes need a separate `d`.
 * A predicate holds each of its 256 bits in a byte, 0x00 or 0xFF, so the same loops serve it. */
typedef void (*asim_lanes)(void *d, const void *a, const void *b, const void *c, uint32_t mode);

typedef struct {
    const char *name;
    asim_lanes run;
} asim_loop;

/* The loops of "portable", "avx2" or "avx512", ended by a null name.
 * NULL if there is no such level, or this processor cannot run it. */
const asim_loop *asim_loops(const char *level);

/* memcpy with non-temporal stores, for a destination too large for the host's caches. */
void asim_stream(void *to, const void *from, size_t size);

#endif
