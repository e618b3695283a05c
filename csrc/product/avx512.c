#define SIMD_BYTES 64
#define LOOPS asim_avx512_product
#define READERS asim_avx2_readers
#define SIMD_SOURCE "product/build.h"
#include "../target.h"
