/* Elementary functions, computed in double so that one rounding gives the lane's value.
 * They use only + - * / and sqrt, which give the same bits on every host; a libm does not. */

/* To float, setting the last bit if inexact: rounding that again to 16 bits rounds only once. */
INLINE float to_odd_float(double x) {
    float near = (float)x;
    float error = (float)((fabs(x) - fabs((double)near)) * 0x1p600);
    uint32_t bits = float_bits(near);
    return bits_float(error > 0 ? bits | 1 : error < 0 ? (bits - 1) | 1 : bits);
}
INLINE float for_float16(double x) { return to_odd_float(x); }
INLINE float for_float32(double x) { return (float)x; }

/* a + b, rounded to odd. TwoSum recovers what the sum loses. */
INLINE double odd_sum(double a, double b) {
    double sum = a + b, addend = sum - a;
    double lost = ((a - (sum - addend)) + (b - addend)) * copysign(1.0, sum);
    uint64_t bits = double_bits(sum);
    return bits_double(lost > 0 ? bits | 1 : lost < 0 ? (bits - 1) | 1 : bits);
}

/* a * b + c, rounded to odd. The product is exact. */
INLINE double fused(float a, float b, float c) { return odd_sum((double)a * b, c); }

#define LN2_HIGH 0x1.62e42feep-1 /* 32 bits, so that a product with an exponent is exact */
#define LN2_LOW 0x1.a39ef35793c76p-33

INLINE double exponential(float input) {
    const double shifter = 0x1.8p52; /* adding it leaves the nearest integer in the low bits */
    float above = input < -120.0f ? -120.0f : input;
    double x = above > 100.0f ? 100.0f : above;
    double shifted = x * 0x1.71547652b82fep0 + shifter, k = shifted - shifter;
    double r = (x - k * LN2_HIGH) - k * LN2_LOW, r2 = r * r, r4 = r2 * r2;
    /* Taylor's series to r^13, in Estrin's order, with its largest terms added last. */
    double low = (1.0 / 2 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120));
    double middle = (1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880));
    double high = (1.0 / 3628800 + r * (1.0 / 39916800)) + r2 * (1.0 / 479001600 + r * (1.0 / 6227020800));
    double series = 1.0 + (r + r2 * (low + r4 * (middle + r4 * high)));
    return series * bits_double((double_bits(shifted) + 1023) << 52);
}

INLINE double logarithm(float input) {
    /* x = m * 2^k with m in [sqrt(1/2), sqrt(2)), and ln m = 2 atanh((m - 1) / (m + 1)). */
    const uint64_t root_half = 0x3FE6A09E667F3BCD, one = 0x3FF0000000000000;
    const double x = input;
    uint64_t moved = double_bits(x) + (one - root_half);
    double k = bits_double(double_bits(0x1p52) | moved >> 52) - (0x1p52 + 1023);
    double m = bits_double((moved & 0x000FFFFFFFFFFFFF) + root_half);
    double s = (m - 1) / (m + 1), z = s * s, z2 = z * z, z4 = z2 * z2;
    double low = (2.0 / 3 + z * (2.0 / 5)) + z2 * (2.0 / 7 + z * (2.0 / 9));
    double middle = (2.0 / 11 + z * (2.0 / 13)) + z2 * (2.0 / 15 + z * (2.0 / 17));
    double tail = s * z * (low + z4 * (middle + z4 * (2.0 / 19 + z * (2.0 / 21))));
    /* Rounded to nearest, a few results would land exactly between two floats. */
    double result = odd_sum(k * LN2_HIGH, 2 * s + (tail + k * LN2_LOW));
    double special = x == 0 ? -INFINITY : x > 0 ? INFINITY : NAN;
    return ((x > 0) & (x < INFINITY)) ? result : special;
}

/* ---- Estimates, by the rule of Arm's FRECPE and FRSQRTE ---- */

/* The middle of the interval of numbers that share the first `bits` fraction bits of x. */
INLINE double midpoint(double x, int bits) {
    const uint64_t half_step = (uint64_t)1 << (51 - bits);
    double middle = bits_double((double_bits(x) & -half_step) | half_step);
    return ((fabs(x) > 0) & (fabs(x) < INFINITY)) ? middle : x;
}

/* To the nearest number of 8 fraction bits. No estimate lies on a tie. */
INLINE double coarse(double x) {
    const uint64_t step = (uint64_t)1 << 44;
    return x == x ? bits_double((double_bits(x) + step / 2) & -step) : x;
}

INLINE double estimated_reciprocal(float x) { return coarse(1 / midpoint(x, 8)); }
INLINE double estimated_rsqrt(float x) { return coarse(1 / sqrt(midpoint(x, 7))); }

/* ---- Functions that are exact in float ---- */

/* NaN wins, and -0 counts as below +0. */
INLINE floats larger(floats a, floats b) { return pick(a == b, (floats)((words)a & (words)b), pick((a > b) | (a != a), a, b)); }
INLINE floats smaller(floats a, floats b) { return pick(a == b, (floats)((words)a | (words)b), pick((a < b) | (a != a), a, b)); }

INLINE int are_finite_halves(const int16 *a, const int16 *b) {
    int16_t carries = 0; /* an exponent of all ones carries into the sign */
    EACH(i, LANES(int16)) carries |= (int16_t)((a[i] & 0x7C00) + 0x400) | (int16_t)((b[i] & 0x7C00) + 0x400);
    return carries >= 0;
}

/* `fused` for halves, whose products are exact in float. */
INLINE floats fused_halves(floats a, floats b, floats c) {
    floats product = a * b, sum = product + c, addend = sum - product;
    floats lost = (floats)((words)((product - (sum - addend)) + (c - addend)) ^ ((words)sum & SIGN));
    return (floats)(((words)sum + (words)(lost < 0)) | ((words)((lost < 0) | (lost > 0)) & 1));
}

/* Where the host has a fused multiply-add it is exact too, and quicker. */
INLINE float fused_floats(float a, float b, float c) { return SIMD_BYTES ? fmaf(a, b, c) : (float)fused(a, b, c); }
