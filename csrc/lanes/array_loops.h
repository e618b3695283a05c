/* The loops of arrays.h, at the SIMD level of the including file. */

INLINE floats clipped(floats x, float largest) { return pick(x == x, at_most(at_least(x, -largest), largest), x); }

/* `value` is an expression of the source vector `x`. The last vector overlaps the one before it. */
#define CONVERT(Src, Dst, value, flags) \
    do { \
        Src few[WIDE] = {0}; \
        Dst made[WIDE]; \
        const int is_short = count < WIDE; \
        const size_t last = is_short ? 0 : count - WIDE; \
        const Src *source = is_short ? memcpy(few, from, count * sizeof(Src)) : from; \
        Dst *target = is_short ? made : to; \
        for (size_t at = 0; at < last; at += WIDE) { \
            const floats x = load_##Src(source + at, 0, 0); \
            store_##Dst(target + at, 0, value, flags); \
        } \
        const floats x = load_##Src(source + last, 0, 0); \
        store_##Dst(target + last, 0, value, flags); \
        if (is_short) memcpy(to, made, count * sizeof(Dst)); \
    } while (0)

#define NARROW(Dst, largest) \
    if (mode & ASIM_KEEP_NAN) CONVERT(float32, Dst, clipped(x, largest), 0); \
    else if (mode & ASIM_SATURATE) CONVERT(float32, Dst, x, ASIM_SATURATE); \
    else CONVERT(float32, Dst, x, 0)

static void convert_array(void *to, const void *from, size_t count, uint32_t mode) {
    if (asim_mode_src(mode) == ASIM_FLOAT16) CONVERT(float16, float32, x, 0);
    else if (asim_mode_src(mode) == ASIM_BFLOAT16) CONVERT(bfloat16, float32, x, 0);
    else if (asim_mode_dst(mode) == ASIM_FLOAT16) { NARROW(float16, 65504.0f); }
    else if (asim_mode_dst(mode) == ASIM_BFLOAT16) { NARROW(bfloat16, 0x1.FEp127f); }
    else { NARROW(float32, 0x1.FFFFFEp127f); }
}

const asim_array_loops ARRAY_LOOPS = {convert_array};
