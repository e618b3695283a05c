#include <stddef.h>
#include <string.h>

#include "lanes.h"

extern const asim_loop asim_portable_loops[], asim_avx2_loops[], asim_avx512_loops[];

#ifdef __x86_64__
#include <cpuid.h>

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
