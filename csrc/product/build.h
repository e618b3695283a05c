/* Compiles the product's loops for the SIMD level of the including file. */
#include "../lanes.h"
#include "../overflow.h"
#include "../lanes/types.h"
#include "../lanes/vectors.h"
#include "../lanes/conversions.h"
#include "loops.h"

#define UNROLLED _Pragma("GCC unroll 16")

#include "tiles.h"

/* AVX-512 reads with AVX2's loops, since a fractal of float32 has runs of only 8 elements. */
extern const asim_readers READERS;
#if SIMD_BYTES < 64
#include "pack.h"
#include "windows.h"
#include "row.h"
#include "results.h"
#include "direct.h"
const asim_readers READERS = {pack, list_windows, pack_windows, sum_row, read_line, start_sums, store_sums, convolve};
#endif

const asim_product_loops LOOPS = {
    VECTOR_BYTES, TILE_ROWS, &READERS, sum_rounded, sum_exact, sum_int32, sum_float64, sum_int64, whole_rows, whole_panels,
};
