#define SIMD_BYTES 32
#define LOOP_TABLE asim_avx2_loops
#define ARRAY_LOOPS asim_avx2_arrays
#define SIMD_SOURCE "lanes/build.h"
#include "target.h"
