/* The types of a register's lanes, and the loop over them that the compiler vectorises. */
#include <math.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define LANES(T) ((int)(ASIM_REGISTER_BYTES / sizeof(T)))

/* No lane depends on another's result, even when the destination is also an operand. */
#ifdef __clang__
#define EACH(i, count) _Pragma("clang loop vectorize(assume_safety)") for (int i = 0; i < (count); i++)
#else
#define EACH(i, count) _Pragma("GCC ivdep") _Pragma("GCC unroll 8") for (int i = 0; i < (count); i++)
#endif

#define LANE_TYPE(name, T) typedef T name __attribute__((may_alias, aligned(1)))
LANE_TYPE(int8, int8_t);   LANE_TYPE(uint8, uint8_t);   LANE_TYPE(b8, uint8_t);
LANE_TYPE(int16, int16_t); LANE_TYPE(uint16, uint16_t); LANE_TYPE(b16, uint16_t);
LANE_TYPE(int32, int32_t); LANE_TYPE(uint32, uint32_t); LANE_TYPE(b32, uint32_t);
LANE_TYPE(int64, int64_t); LANE_TYPE(uint64, uint64_t); LANE_TYPE(b64, uint64_t);
LANE_TYPE(float16, uint16_t); LANE_TYPE(bfloat16, uint16_t); LANE_TYPE(float32, uint32_t);

INLINE uint32_t float_bits(float x) { uint32_t bits; memcpy(&bits, &x, 4); return bits; }
INLINE float bits_float(uint32_t bits) { float x; memcpy(&x, &bits, 4); return x; }
INLINE uint64_t double_bits(double x) { uint64_t bits; memcpy(&bits, &x, 8); return bits; }
INLINE double bits_double(uint64_t bits) { double x; memcpy(&x, &bits, 8); return x; }
