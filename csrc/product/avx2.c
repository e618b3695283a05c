#ifdef __x86_64__
#include <immintrin.h>
#include <math.h>
#include <string.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma,f16c"))), apply_to = function)
#else
#pragma GCC target("avx2,fma,f16c")
#endif

#define SIMD_BYTES 32
#define LOOPS asim_avx2_product
#define READERS asim_avx2_readers
#include "build.h"

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
