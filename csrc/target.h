/* Compiles the file SIMD_SOURCE for the x86 level whose vectors have SIMD_BYTES. Other hosts get nothing. */
#ifdef __x86_64__
#include <immintrin.h>
#include <math.h>
#include <string.h>

#if defined(__clang__) && SIMD_BYTES == 64
#pragma clang attribute push(__attribute__((target("avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl"))), apply_to = function)
#elif defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2,fma,f16c"))), apply_to = function)
#elif SIMD_BYTES == 64
#pragma GCC target("avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl")
#else
#pragma GCC target("avx2,fma,f16c")
#endif

#include SIMD_SOURCE

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
