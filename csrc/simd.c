#include <string.h>

#include "arrays.h"
#include "lanes.h"

extern const asim_loop asim_portable_loops[], asim_avx2_loops[], asim_avx512_loops[];
extern const asim_array_loops asim_portable_arrays, asim_avx2_arrays, asim_avx512_arrays;

#ifdef __x86_64__
#include <cpuid.h>
#include <emmintrin.h>

static int has_avx2(void) {
    unsigned eax, ebx, ecx, edx;
    /* Older compilers cannot ask for F16C by name. */
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")
           && __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}

static int has_avx512(void) {
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw")
           && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}
#endif

const asim_loop *asim_loops(const char *level) {
    if (!strcmp(level, "portable")) return asim_portable_loops;
#ifdef __x86_64__
    if (!strcmp(level, "avx2") && has_avx2()) return asim_avx2_loops;
    if (!strcmp(level, "avx512") && has_avx512()) return asim_avx512_loops;
#endif
    return NULL;
}

const asim_array_loops *asim_arrays(const char *level) {
#ifdef __x86_64__
    if (!strcmp(level, "avx2")) return &asim_avx2_arrays;
    if (!strcmp(level, "avx512")) return &asim_avx512_arrays;
#endif
    return &asim_portable_arrays;
}

void asim_stream(void *to, const void *from, size_t size) {
    size_t done = 0;
#ifdef __x86_64__
    enum { LINE = 64, MIN_BYTES = 1024 };
    if (size >= MIN_BYTES) {
        done = -(uintptr_t)to % LINE;
        memcpy(to, from, done);
        for (; done + LINE <= size; done += LINE)
            for (size_t at = done; at < done + LINE; at += sizeof(__m128i))
                _mm_stream_si128((__m128i *)((char *)to + at), _mm_loadu_si128((const __m128i *)((const char *)from + at)));
        _mm_sfence();
    }
#endif
    memcpy((char *)to + done, (const char *)from + done, size - done);
}
