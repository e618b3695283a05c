#define SIMD_BYTES 32
#define LOOPS asim_avx2_product
#define READERS asim_avx2_readers
#define SIMD_SOURCE "product/build.h"
#include "../target.h"
