#define SIMD_BYTES 64
#define LOOP_TABLE asim_avx512_loops
#define ARRAY_LOOPS asim_avx512_arrays
#define SIMD_SOURCE "lanes/build.h"
#include "target.h"
