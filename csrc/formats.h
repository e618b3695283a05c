/* Number formats: one exact conversion between any two, with explicit rounding and overflow. */
#ifndef ASIM_FORMATS_H
#define ASIM_FORMATS_H

#include <stdint.h>

/* The order is that of ascend_sim/dtypes.py. */
typedef enum {
    ASIM_BOOL,
    ASIM_INT4, ASIM_INT8, ASIM_INT16, ASIM_INT32, ASIM_INT64,
    ASIM_UINT8, ASIM_UINT16, ASIM_UINT32, ASIM_UINT64,
    ASIM_FLOAT4_E2M1, ASIM_FLOAT4_E1M2,
    ASIM_FLOAT8_E4M3FN, ASIM_FLOAT8_E5M2, ASIM_FLOAT8_E8M0, ASIM_HIFLOAT8,
    ASIM_FLOAT16, ASIM_BFLOAT16, ASIM_FLOAT32, ASIM_FLOAT64,
    ASIM_COMPLEX32, ASIM_COMPLEX64, ASIM_COMPLEX128,
    ASIM_DTYPES
} asim_dtype;

/* The vendor's RoundMode, with its numbering. NONE rounds as RINT does. */
typedef enum {
    ASIM_NONE, ASIM_RINT, ASIM_FLOOR, ASIM_CEIL, ASIM_ROUND, ASIM_TRUNC, ASIM_ODD, ASIM_HYBRID
} asim_round;

/* A mode word holds all the state that a lane loop may depend on, since simulated cores share threads. */
enum {
    ASIM_SATURATE = 1 << 0,      /* clamp on overflow; a float NaN becomes 0 */
    ASIM_KEEP_NAN = 1 << 1,      /* ... except in e4m3fn and e5m2, with this bit */
    ASIM_FLUSH = 1 << 2,         /* subnormal inputs and results count as zero */
    ASIM_ROUND_AT = 4,           /* 3 bits: an asim_round */
    ASIM_PART_AT = 8,            /* 8 bits: a Cast's layout, or which part of a register */
    ASIM_SRC_AT = 16,            /* 8 bits: an asim_dtype */
    ASIM_DST_AT = 24
};

static inline asim_round asim_mode_round(uint32_t mode) { return (asim_round)(mode >> ASIM_ROUND_AT & 7); }
static inline unsigned asim_mode_part(uint32_t mode) { return mode >> ASIM_PART_AT & 0xFF; }
static inline asim_dtype asim_mode_src(uint32_t mode) { return (asim_dtype)(mode >> ASIM_SRC_AT & 0xFF); }
static inline asim_dtype asim_mode_dst(uint32_t mode) { return (asim_dtype)(mode >> ASIM_DST_AT); }

int asim_dtype_bits(asim_dtype dtype);

/* Convert one real element, held in the low bits of `bits`, from the mode's source type to its
 * destination type. A NaN result is always the same: sign 0 and every other bit 1. */
uint64_t asim_convert(uint64_t bits, uint32_t mode);

#endif
