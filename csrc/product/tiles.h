/* Sums one tile of the result in registers, at the SIMD level of the including file. */

VECTOR_TYPE(doubles, double, VECTOR_BYTES);

#if SIMD_BYTES == 64
enum { TILE_ROWS = 12 };
#define FUSED(sum, a, b) _mm512_fmadd_ps(splat(a), b, sum)
#elif SIMD_BYTES == 32
enum { TILE_ROWS = 6 };
#define FUSED(sum, a, b) _mm256_fmadd_ps(splat(a), b, sum)
#elif defined(__aarch64__)
#include <arm_neon.h>
enum { TILE_ROWS = 12 };
#define FUSED(sum, a, b) (floats)vfmaq_n_f32((float32x4_t)(sum), (float32x4_t)(b), a)
#else
enum { TILE_ROWS = 6 };
#define FUSED UNFUSED
#endif
#define UNFUSED(sum, a, b) ((sum) + (a) * (b))

INLINE void store_floats(void *to, floats sum, const asim_tile *t) { store_float32(to, 0, sum, t->mode & ASIM_SATURATE); }
INLINE void store_longs(void *to, long_words sum, const asim_tile *t) { (void)t, *(long_words *)to = sum; }
INLINE void store_doubles(void *to, doubles sum, const asim_tile *t) {
    const long_words is_nan = (long_words)(sum != sum);
    store_longs(to, ((long_words)sum & ~is_nan) | is_nan >> 1, t);
}
INLINE words saturated_sum(words a, words b) {
    const words total = a + b, limit = (a >> 31) + INT32_MAX;
    return pick_words((ints)((a ^ total) & (b ^ total)) < 0, limit, total);
}
INLINE void add_to_ints(void *to, ints sum, const asim_tile *t) {
    *(words *)to = t->accumulate ? saturated_sum(*(words *)to, (words)sum) : (words)sum;
}

/* Whole numbers are summed as pairs of int16 where one instruction multiplies and adds a pair, and else as floats. */
#if SIMD_BYTES
enum { WHOLE_TERMS = 2 };
#if SIMD_BYTES == 64
#define ADD_PAIRS(sum, a, b) ((sum) + (ints)_mm512_madd_epi16(_mm512_set1_epi32(a), (__m512i)(b)))
#else
#define ADD_PAIRS(sum, a, b) ((sum) + (ints)_mm256_madd_epi16(_mm256_set1_epi32(a), (__m256i)(b)))
#endif
#else
enum { WHOLE_TERMS = 1 };
INLINE void add_whole_floats(void *to, floats sum, const asim_tile *t) { add_to_ints(to, __builtin_convertvector(sum, ints), t); }
#endif

static void whole_rows(char *a, int rows, int depth, const float *zeros) {
    for (int i = 0; i < rows; i++, a += A_PITCH) {
        const float zero = zeros ? zeros[i] : 0;
        for (int p = 0; p * WIDE < depth; p++) {
            const floats x = ((floats *)a)[p] - zero;
            if (WHOLE_TERMS == 1) ((floats *)a)[p] = x;
            else ((shorts *)a)[p] = to_shorts((words)__builtin_convertvector(x, ints));
        }
    }
}

static void whole_panels(char *b, size_t panel_bytes, int columns, int depth, const float *zeros) {
    for (int v = 0; v * WIDE < columns; v++) {
        const floats zero = zeros ? ((const floats *)zeros)[v] : splat(0);
        floats *lines = (floats *)(b + v / 2 * panel_bytes) + v % 2; /* two vectors apart */
        for (int p = 0; p < depth; p += WHOLE_TERMS) {
            floats x = lines[2 * p] - zero;
            if (WHOLE_TERMS == 2) {
                const words next = p + 1 < depth ? (words)__builtin_convertvector(lines[2 * p + 2] - zero, ints) : (words){0};
                x = (floats)(((words)__builtin_convertvector(x, ints) & 0xFFFF) | next << 16);
            }
            lines[2 * p / WHOLE_TERMS] = x;
        }
    }
}

/* Each shape of tile is compiled apart, so that its sums stay in registers. */
#define SHAPE(name, count) \
    case count: \
        if (count <= TILE_ROWS) t.vectors == 2 ? name##_shaped(&t, count, 2) : name##_shaped(&t, count, 1); \
        break;

#define TILE_LOOP(name, Vector, Scalar, terms_at_once, add_term, resumes, store) \
    INLINE void name##_shaped(const asim_tile *t, const int rows, const int vectors) { \
        Vector sums[2 * MAX_TILE_ROWS]; \
        UNROLLED for (int i = 0; i < rows; i++) \
            UNROLLED for (int v = 0; v < vectors; v++) \
                sums[i * vectors + v] = resumes && t->accumulate ? *(Vector *)(t->c[v] + i * t->row_bytes) : (Vector){0}; \
        const char *a = t->a, *b = t->b; \
        for (int p = 0; p < t->depth; p += terms_at_once, a += sizeof(Scalar), b += 2 * VECTOR_BYTES) { \
            Vector terms[2]; \
            UNROLLED for (int v = 0; v < vectors; v++) terms[v] = ((const Vector *)b)[v]; \
            UNROLLED for (int i = 0; i < rows; i++) { \
                const Scalar factor = *(const Scalar *)(a + i * A_PITCH); \
                UNROLLED for (int v = 0; v < vectors; v++) \
                    sums[i * vectors + v] = add_term(sums[i * vectors + v], factor, terms[v]); \
            } \
        } \
        UNROLLED for (int i = 0; i < rows; i++) \
            UNROLLED for (int v = 0; v < vectors; v++) store(t->c[v] + i * t->row_bytes, sums[i * vectors + v], t); \
    } \
    static void name(const asim_tile *tile) { \
        const asim_tile t = *tile; \
        switch (t.rows) { \
            SHAPE(name, 1) SHAPE(name, 2) SHAPE(name, 3) SHAPE(name, 4) SHAPE(name, 5) SHAPE(name, 6) \
            SHAPE(name, 7) SHAPE(name, 8) SHAPE(name, 9) SHAPE(name, 10) SHAPE(name, 11) SHAPE(name, 12) \
        } \
    }

TILE_LOOP(sum_rounded, floats, float, 1, UNFUSED, 1, store_floats)
TILE_LOOP(sum_exact, floats, float, 1, FUSED, 1, store_floats)
TILE_LOOP(sum_float64, doubles, double, 1, UNFUSED, 1, store_doubles)
TILE_LOOP(sum_int64, long_words, uint64_t, 1, UNFUSED, 1, store_longs)
#if SIMD_BYTES
TILE_LOOP(sum_int32, ints, int32_t, WHOLE_TERMS, ADD_PAIRS, 0, add_to_ints)
#else
TILE_LOOP(sum_int32, floats, float, WHOLE_TERMS, FUSED, 0, add_whole_floats)
#endif
