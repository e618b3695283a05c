// The vendor's CPU debugging. A launch is an ordinary one, with all its checks, and the host waits for it.
#pragma once

#include <cstdlib>
#include <cstring>
#include <iostream>
#include <string>
#include <vector>

#include "kernel_operator.h"

enum class KernelMode { MIX_MODE, AIC_MODE, AIV_MODE };

namespace AscendC {

using ::KernelMode;

inline void* GmAlloc(size_t size, ASIM_SITE) { return (void*)asim::ask_host(site, "memory.allocate", size ? size : 1, false, true); }

inline void GmFree(void* address, ASIM_SITE)
{
    if (address && asim::ask_host(site, "memory.free", int64_t(address), false))
        asim::ask_host(site, "refuse", "invalid-call", "this address is not from GmAlloc, or has been freed");
}

// The mode counts for a kernel that has no type of its own.
inline void SetKernelMode(KernelMode mode)
{
    asim::debugged_type = mode == KernelMode::AIV_MODE   ? KERNEL_TYPE_AIV_ONLY
                          : mode == KernelMode::AIC_MODE ? KERNEL_TYPE_AIC_ONLY
                                                         : KERNEL_TYPE_MIX_AIC_1_2;
}

}  // namespace AscendC

#ifdef TILING_KEY_VAR
#define ICPU_SET_TILING_KEY(key) \
    ((key) == TILING_KEY_VAR ? 0 : ::asim::ask_host({}, "refuse", "invalid-call", "-DTILING_KEY_VAR gives another tiling key"))
#else
#define ICPU_SET_TILING_KEY(key) (::TILING_KEY_VAR = {uint64_t(key), true})
#endif

#define ICPU_RUN_KF(kernel, blocks, ...)                     \
    do {                                                     \
        ::asim::ask_host({}, "runtime.do_without_setup");    \
        kernel<<<blocks, nullptr, nullptr>>>(__VA_ARGS__);   \
        ::asim::ask_host({}, "runtime.synchronise_device");  \
    } while (false)
