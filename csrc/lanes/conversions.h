/* Vectorised conversions of each lane type to and from float: a fast path of formats.c for the usual modes. */

/* ---- decode_T: from the low bits of each word. Exact, except that int32 rounds to nearest even. ---- */

INLINE floats decode_float32(words x) { return (floats)x; }
INLINE floats decode_bfloat16(words x) { return (floats)(x << 16); }
INLINE floats decode_float16(words x) { return from_halves(to_shorts(x)); }
INLINE floats decode_int32(words x) { return __builtin_convertvector((ints)x, floats); }
INLINE floats decode_int16(words x) { return decode_int32((words)((ints)(x << 16) >> 16)); }
INLINE floats decode_int8(words x) { return decode_int32((words)((ints)(x << 24) >> 24)); }
INLINE floats decode_uint8(words x) { return decode_int32(x & 0xFF); }

/* ---- encode_T: into the low bits, the rest being 0. Floats round to nearest even. ---- */

INLINE floats no_nan(floats x) { return (floats)((words)x & (words)(x == x)); }

/* Prepare for rounding: make every NaN canonical, or under saturation zero it and clamp to `largest`. */
INLINE floats settled(floats x, float largest, uint32_t mode) {
    if (mode & ASIM_SATURATE) return at_most(at_least(no_nan(x), -largest), largest);
    return pick(x == x, x, splat(bits_float(~SIGN)));
}
INLINE floats flushed(floats x, float least_normal) { return pick(magnitude(x) < least_normal, (floats)((words)x & SIGN), x); }

INLINE void raise_overflow_flags(floats x) {
    const ints infinite = magnitude(x) >= FLT_MAX, overflowed = (magnitude(x) >= ASIM_HALF_OVERFLOW) & ~infinite;
    const unsigned flags = (any(overflowed) ? ASIM_OVERFLOWED : 0) | (any(infinite) ? ASIM_INFINITE : 0);
    if (flags) asim_overflow_flags |= flags;
}

/* Only a vector with a NaN, or with a number that float16 cannot hold, needs this. */
static __attribute__((noinline)) floats settled_halves(floats x, uint32_t mode) {
    raise_overflow_flags(x);
    return settled(x, 65504.0f, mode);
}

/* What rounds up to the least normal half is not flushed. bfloat16 has no instruction that flushes. */
INLINE floats flushed_halves(floats x, uint32_t mode) { return mode & ASIM_FLUSH ? flushed(x, 0x1p-14f - 0x1p-25f) : x; }
INLINE shorts rounded_halves(floats x, uint32_t mode) {
    x = flushed_halves(x, mode);
    const int is_exceptional = any((ints)magnitude(x) >= (int32_t)float_bits(ASIM_HALF_OVERFLOW)); /* NaN too */
    return to_halves(__builtin_expect(is_exceptional, 0) ? settled_halves(x, mode) : x);
}
INLINE words encode_float16(floats x, uint32_t mode) { return from_shorts(rounded_halves(x, mode)); }
INLINE words encode_float32(floats x, uint32_t mode) {
    return (words)settled(mode & ASIM_FLUSH ? flushed(x, 0x1p-126f) : x, 0x1.FFFFFEp127f, mode);
}
INLINE words encode_bfloat16(floats x, uint32_t mode) {
    if (mode & ASIM_SATURATE) x = settled(x, 0x1.FEp127f, mode);
    return (words)pick(x == x, (floats)((words)x + 0x7FFF + ((words)x >> 16 & 1)), splat(bits_float(~SIGN))) >> 16;
}

/* Integers truncate, and always saturate. */
INLINE words clamped(floats x, float lowest, float highest) {
    return (words)__builtin_convertvector(at_most(at_least(no_nan(x), lowest), highest), ints);
}
#define encode_int8(x, mode) (clamped(x, INT8_MIN, INT8_MAX) & 0xFF)
#define encode_uint8(x, mode) clamped(x, 0, UINT8_MAX)
#define encode_int16(x, mode) (clamped(x, INT16_MIN, INT16_MAX) & 0xFFFF)
/* The largest float below 2^31 lacks only the low seven bits of INT32_MAX. */
#define encode_int32(x, mode) (clamped(x, -0x1p31f, 0x1p31f - 128) | (words)((x) >= 0x1p31f) >> 1)

/* From the float in the low word of each 64-bit lane. Few hosts can convert those directly. */
INLINE long_words encode_int64(long_words x) {
    if (!any((ints)(x & ~SIGN) >= (int32_t)float_bits(0x1p31f))) { /* the usual case: all fit in 32 bits */
        const ints low = __builtin_convertvector((floats)(x & UINT32_MAX), ints);
        return (long_words)low | (long_words)(low >> 31) << 32;
    }
    const longs exponent = (longs)(x >> 23 & 0xFF), negative = -(longs)(x >> 31 & 1);
    const long_words significand = x << 40 | (uint64_t)1 << 63;
    const longs too_large = exponent >= 127 + 63, is_number = (longs)(x & ~SIGN) <= 0x7F800000;
    const longs size = (longs)(significand >> (long_words)((127 + 63 - exponent) & 63)) & (exponent >= 127);
    const longs exact = (longs)((long_words)(size ^ negative) - (long_words)negative);
    return (long_words)(((too_large & (INT64_MAX ^ negative)) | (~too_large & exact)) & is_number);
}

/* To a float in the low word of each 64-bit lane, to nearest even. */
INLINE long_words decode_int64(long_words x) {
    if (!any((ints)((x + SIGN) >> 32) != 0)) return (long_words)decode_int32((words)(x & UINT32_MAX));
    for (int i = 0; i < WIDE / 2; i++) x[i] = float_bits((float)(int64_t)x[i]);
    return x;
}

/* ---- Vectors of a register's lanes, starting at lane `at` ---- */

INLINE words read_b32(const void *from, int at) { return *(const words *)((const b32 *)from + at); }
INLINE words read_b16(const void *from, int at) { return from_shorts(*(const shorts *)((const b16 *)from + at)); }
INLINE void write_b32(void *to, int at, words x) { *(words *)((b32 *)to + at) = x; }
INLINE void write_b16(void *to, int at, words x) { *(shorts *)((b16 *)to + at) = to_shorts(x); }

INLINE floats load_float32(const void *from, int at, uint32_t mode) {
    floats x = (floats)read_b32(from, at);
    return mode & ASIM_FLUSH ? flushed(x, 0x1p-126f) : x;
}
INLINE floats load_float16(const void *from, int at, uint32_t mode) {
    floats x = from_halves(*(const shorts *)((const b16 *)from + at));
    return mode & ASIM_FLUSH ? flushed(x, 0x1p-14f) : x;
}
#define load_bfloat16(from, at, mode) decode_bfloat16(read_b16(from, at))

#define store_float32(to, at, x, mode) write_b32(to, at, encode_float32(x, mode))
#define store_bfloat16(to, at, x, mode) write_b16(to, at, encode_bfloat16(x, mode))
#define store_float16(to, at, x, mode) (*(shorts *)((b16 *)(to) + (at)) = rounded_halves(x, mode))

/* ---- store_all_T: `count` lanes into `to`. The statements in `...` prepare `value`, the vector at lane `at`. ---- */

#define STORE_ALL(T, to, count, mode, value, ...) \
    _Pragma("GCC unroll 4") for (int at = 0; at < (count); at += WIDE) { __VA_ARGS__ store_##T(to, at, value, mode); }
#define store_all_float32(...) STORE_ALL(float32, __VA_ARGS__)
#define store_all_bfloat16(...) STORE_ALL(bfloat16, __VA_ARGS__)

/* A test of each vector would slow these loops by a third. So they round at once, and keep how far each lane's bits
 * lie above the overflow threshold. That wraps around for a number in range, so the least is an exception's, if any. */
#define store_all_float16(to, count, mode, value, ...) \
    words excess = ~(words){0}; \
    _Pragma("GCC unroll 4") for (int at = 0; at < (count); at += WIDE) { \
        __VA_ARGS__ \
        const floats x = flushed_halves(value, mode); \
        excess = least_words(excess, (words)magnitude(x) - float_bits(ASIM_HALF_OVERFLOW)); \
        *(shorts *)((b16 *)(to) + at) = to_halves(x); \
    } \
    if (__builtin_expect(any((ints)excess >= 0), 0)) settle_stored_halves(to, count, excess, mode);

static __attribute__((noinline)) void settle_stored_halves(void *to, int count, words excess, uint32_t mode) {
    raise_overflow_flags((floats)(excess + float_bits(ASIM_HALF_OVERFLOW)));
    for (int at = 0; at < count; at += WIDE)
        *(shorts *)((b16 *)to + at) = to_halves(settled(load_float16(to, at, 0), 65504.0f, mode));
}

/* Compile a body twice, the first time for the usual mode, whose tests then fold away. It sees the mode as `flags`. */
#define USUALLY(usual, ...) \
    if ((mode & (ASIM_SATURATE | ASIM_FLUSH | 0xFF << ASIM_PART_AT)) == (usual)) { const uint32_t flags = usual; __VA_ARGS__ } \
    else { const uint32_t flags = mode; __VA_ARGS__ }

/* Round to a whole number, keeping the sign of the input. */
INLINE floats whole(floats x, asim_round round) {
    floats size = magnitude(x), near = pick(size < 0x1p23f, (size + 0x1p23f) - 0x1p23f, size);
    floats down = pick(near > size, near - 1, near), up = pick(near < size, near + 1, near);
    switch (round) {
    case ASIM_FLOOR: return with_sign(pick(x < 0, up, down), x);
    case ASIM_CEIL: return with_sign(pick(x < 0, down, up), x);
    case ASIM_TRUNC: return with_sign(down, x);
    case ASIM_ROUND: return with_sign(pick(size - near == 0.5f, up, near), x);
    default: return with_sign(near, x);
    }
}
