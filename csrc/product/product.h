/* The matrix product behind Mmad and the built-in operators.
 *
 * Each float result takes its terms one at a time, in increasing k: c = round(c + round(a * b)). Vectors run across
 * results and never along k, so the bits do not depend on the SIMD level, or on how a caller cuts m, n or k. */
#ifndef ASIM_PRODUCT_H
#define ASIM_PRODUCT_H

#include <stddef.h>

#include "../formats.h"

/* One index of a matrix, spread over nested axes, the outermost first. That describes strides, fractals and a
 * convolution's windows alike. Strides count elements. The first length is not read. */
typedef struct {
    int count;
    const int64_t *lengths, *strides;
} asim_axes;

/* Element (i, p) lies at the offset of i along `across` plus that of p along `depth`. */
typedef struct {
    const void *data;
    asim_dtype dtype;
    asim_axes across, depth; /* `across` is the rows of A, or the columns of B */
} asim_matrix;

enum { ASIM_MAX_AXES = 32 };

/* Tap t of window i lies at position i * stride + t * dilation - pad, which must fit 63 bits. */
typedef struct {
    int64_t inputs, outputs, taps, stride, dilation, pad;
    int64_t pitch; /* the elements between two positions */
} asim_window_axis;

/* B as a convolution reads it: a column for each window, and a term for each channel and tap. Padding is +0. */
typedef struct {
    int rank; /* 0 if B is a plain matrix */
    const asim_window_axis *axes;
    int64_t taps, channel_pitch;
    int64_t origin, size;         /* where the first channel starts, among the elements of B that may be read */
    int64_t filters, group_pitch; /* a job's: if not 0, every `filters` rows of A read another group of channels, directly */
} asim_windows;

typedef struct {
    int64_t m, n, k;
    int64_t first_row, first_column, first; /* where the m rows, n columns and k terms start in A and B */
    asim_matrix a, b;
    asim_windows windows;
    asim_matrix a_scales, b_scales; /* with data, an e8m0 factor for each element */
    const float *a_zeros, *b_zeros; /* INT32: if given, the zero points of the m rows and n columns. Windows have one */
    int hf32_bits;                  /* if not 0, float32 operands are rounded to so many mantissa bits */
    int hf32_ties_away;

    /* FLOAT32 takes floats of up to 32 bits, and gives only one NaN.
     * INT32 takes whole numbers of any such type from -256 to 256, and saturates after every 256 terms.
     * FLOAT64 and INT64, which wraps, take their own type. */
    asim_dtype c_dtype;
    void *c;
    int64_t row_stride, strip_stride; /* C[i, j] is element i * row_stride + j / 16 * strip_stride + j % 16 */
    int is_padded;                    /* C's rows are dense, and may be overwritten up to a multiple of 16 elements */
    int accumulate;                   /* start from C, and not from 0 */
    int saturate;                     /* FLOAT32: at the end, infinities become the largest number and NaN 0 */
} asim_product;

enum { ASIM_ZZ, ASIM_NZ, ASIM_VECTOR };

/* One Mmad, on the cube's buffers. B is Zn and C is Nz, with the pitches that m, n and k imply. */
typedef struct {
    int64_t m, n, k;
    const void *a, *b;
    void *c;
    int a_dtype, b_dtype, c_dtype; /* C may also be FLOAT16, to which float32 sums are rounded */
    int a_layout;
    int k_aligned; /* rows of a Zz matrix are padded to at least 16 elements */
    int accumulate;
    const void *bias; /* if given, C starts from these n values of its own type */
    int saturate;
    int hf32_bits, hf32_ties_away;
    const uint8_t *a_scales, *b_scales; /* MX */
    const uint8_t *sparse_index;        /* if given, B has k / 2 rows, and each element 2 bits here */
} asim_mmad_operands;

typedef struct asim_product_loops asim_product_loops;

/* Return the loops of a SIMD level that `asim_loops` has accepted. Call it before any thread multiplies. */
const asim_product_loops *asim_product_level(const char *level);

/* Both touch only the elements within m, n and k, and do nothing if one is 0. They return 0, or -1 for lack of memory. */
int asim_multiply(const asim_product_loops *loops, const asim_product *product);
int asim_mmad(const asim_product_loops *loops, const asim_mmad_operands *operands);

#endif
