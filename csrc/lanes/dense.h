/* Lane types, and conversion of dense arrays of them to and from float. */
#include <math.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define LANES(T) ((int)(ASIM_REGISTER_BYTES / sizeof(T)))

/* No lane depends on another's result, even when the destination is also an operand. Unrolling
 * is left until after vectorisation, which GCC would otherwise skip for short loops. */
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

/* ---- IEEE half <-> float, ties to even. NaN payloads differ by level; callers replace them. ---- */

#if SIMD_BYTES == 64
INLINE void halves_to_floats(float *out, const float16 *in, int count) {
    for (int i = 0; i < count; i += 16)
        _mm512_storeu_ps(out + i, _mm512_cvtph_ps(_mm256_loadu_si256((const void *)(in + i))));
}
INLINE void floats_to_halves(float16 *out, const float *in, int count) {
    for (int i = 0; i < count; i += 16)
        _mm256_storeu_si256((void *)(out + i), _mm512_cvtps_ph(_mm512_loadu_ps(in + i), _MM_FROUND_TO_NEAREST_INT));
}
#elif SIMD_BYTES == 32
INLINE void halves_to_floats(float *out, const float16 *in, int count) {
    for (int i = 0; i < count; i += 8)
        _mm256_storeu_ps(out + i, _mm256_cvtph_ps(_mm_loadu_si128((const void *)(in + i))));
}
INLINE void floats_to_halves(float16 *out, const float *in, int count) {
    /* Whole-width stores, which the next loop's loads can be forwarded from. */
    for (int i = 0; i < count; i += 16)
        _mm256_storeu_si256((void *)(out + i),
                            _mm256_set_m128i(_mm256_cvtps_ph(_mm256_loadu_ps(in + i + 8), _MM_FROUND_TO_NEAREST_INT),
                                             _mm256_cvtps_ph(_mm256_loadu_ps(in + i), _MM_FROUND_TO_NEAREST_INT)));
}
#else
INLINE void halves_to_floats(float *out, const float16 *in, int count) {
    EACH(i, count) {
        int32_t code = in[i] & 0x7FFF;
        uint32_t normal = ((uint32_t)code << 13) + (code >= 0x7C00 ? 224u << 23 : 112u << 23);
        uint32_t magnitude = code < 0x0400 ? float_bits((float)code * 0x1p-24f) : normal;
        out[i] = bits_float(magnitude | (uint32_t)(in[i] & 0x8000) << 16);
    }
}
INLINE void floats_to_halves(float16 *out, const float *in, int count) {
    EACH(i, count) {
        float size = fabsf(in[i]);
        uint32_t bits = float_bits(size);
        /* Floats in [0.5, 1) are spaced as subnormal halves are, so the addition does the rounding. */
        uint32_t subnormal = float_bits(size + 0.5f) - float_bits(0.5f);
        uint32_t normal = (bits - (112u << 23) + 0x0FFF + (bits >> 13 & 1)) >> 13;
        uint32_t code = size < 0x1p-14f ? subnormal : size < 65520.0f ? normal : size == size ? 0x7C00 : 0x7FFF;
        out[i] = (float16)(code | (float_bits(in[i]) >> 16 & 0x8000));
    }
}
#endif

/* ---- Special results, on the bits of each float format ---- */

#define FLOAT_FORMAT(T, Signed, SIGN, INF, LEAST_NORMAL) \
    INLINE T unsigned_##T(T x) { return x & (SIGN - 1); } \
    INLINE T negated_##T(T x) { return x ^ SIGN; } \
    INLINE T canonical_##T(T x) { return (Signed)unsigned_##T(x) > (Signed)INF ? SIGN - 1 : x; } \
    INLINE T saturated_##T(T x) { return (Signed)unsigned_##T(x) > (Signed)INF ? 0 : unsigned_##T(x) == INF ? x - 1 : x; } \
    INLINE T flushed_##T(T x) { return (Signed)unsigned_##T(x) < (Signed)LEAST_NORMAL ? x & SIGN : x; } \
    INLINE void finish_##T(T *out, const T *in, int count, uint32_t mode) { \
        if (mode & ASIM_SATURATE) { EACH(i, count) out[i] = saturated_##T(in[i]); } \
        else { EACH(i, count) out[i] = canonical_##T(in[i]); } \
        if (mode & ASIM_FLUSH) { EACH(i, count) out[i] = flushed_##T(out[i]); } \
    }
FLOAT_FORMAT(float16, int16_t, 0x8000, 0x7C00, 0x0400)
FLOAT_FORMAT(bfloat16, int16_t, 0x8000, 0x7F80, 0x0080)
FLOAT_FORMAT(float32, int32_t, 0x80000000u, 0x7F800000u, 0x00800000u)

/* ---- widen_T: to float. Exact, except that int32 and int64 round to nearest even. ---- */

#define widen_float16 halves_to_floats
INLINE void widen_bfloat16(float *out, const bfloat16 *in, int count) {
    EACH(i, count) out[i] = bits_float((uint32_t)in[i] << 16);
}
INLINE void widen_float32(float *out, const float32 *in, int count) { EACH(i, count) out[i] = bits_float(in[i]); }

#define WIDEN_INTEGER(T) INLINE void widen_##T(float *out, const T *in, int count) { EACH(i, count) out[i] = (float)in[i]; }
WIDEN_INTEGER(int8) WIDEN_INTEGER(uint8) WIDEN_INTEGER(int16) WIDEN_INTEGER(int32) WIDEN_INTEGER(int64)

/* ---- narrow_T: from float. Floats round to nearest even; integers truncate. ---- */

INLINE void narrow_float16(float16 *out, const float *in, int count, uint32_t mode) {
    floats_to_halves(out, in, count);
    finish_float16(out, out, count, mode);
}
INLINE void narrow_bfloat16(bfloat16 *out, const float *in, int count, uint32_t mode) {
    EACH(i, count) {
        uint32_t bits = float_bits(in[i]);
        out[i] = (bfloat16)((in[i] == in[i] ? bits + 0x7FFF + (bits >> 16 & 1) : 0x7FFFFFFF) >> 16);
    }
    if (mode & (ASIM_SATURATE | ASIM_FLUSH)) finish_bfloat16(out, out, count, mode);
}
INLINE void narrow_float32(float32 *out, const float *in, int count, uint32_t mode) {
    finish_float32(out, (const float32 *)in, count, mode);
}

/* These always saturate. `limit` is the first whole number above the type's range. */
#define NARROW_INTEGER(T, Through, lowest, limit, highest) \
    INLINE void narrow_##T(T *out, const float *in, int count, uint32_t mode) { \
        (void)mode; \
        EACH(i, count) { \
            float x = in[i], inside = x < (limit) ? x : 0.0f; \
            Through whole = (Through)(inside > (float)(lowest) ? inside : (float)(lowest)); \
            out[i] = (T)(x >= (limit) ? (highest) : whole); \
        } \
    }
NARROW_INTEGER(int8, int32_t, INT8_MIN, 0x1p7f, INT8_MAX)
NARROW_INTEGER(uint8, int32_t, 0, 0x1p8f, UINT8_MAX)
NARROW_INTEGER(int16, int32_t, INT16_MIN, 0x1p15f, INT16_MAX)
NARROW_INTEGER(int32, int32_t, INT32_MIN, 0x1p31f, INT32_MAX)
NARROW_INTEGER(int64, int64_t, INT64_MIN, 0x1p63f, INT64_MAX)

/* ---- Whole numbers, as floats with the sign of the input ---- */

INLINE float nearest_whole(float x) {
    float size = fabsf(x);
    return copysignf(size < 0x1p23f ? (size + 0x1p23f) - 0x1p23f : size, x);
}

INLINE void round_to_whole(float *values, int count, asim_round round) {
#define ADJUST_NEAREST(adjusted) \
    EACH(i, count) { float x = values[i], near = nearest_whole(x); values[i] = copysignf(adjusted, x); } break
    switch (round) {
    case ASIM_FLOOR: ADJUST_NEAREST(near > x ? near - 1 : near);
    case ASIM_CEIL: ADJUST_NEAREST(near < x ? near + 1 : near);
    case ASIM_TRUNC: ADJUST_NEAREST(fabsf(near) > fabsf(x) ? fabsf(near) - 1 : near);
    case ASIM_ROUND: ADJUST_NEAREST(fabsf(x) - fabsf(near) == 0.5f ? fabsf(near) + 1 : near);
    default: ADJUST_NEAREST(near);
    }
#undef ADJUST_NEAREST
}
