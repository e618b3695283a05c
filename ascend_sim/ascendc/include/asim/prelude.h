// The vendor compiler's built-ins. Every build includes this file first.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <type_traits>
#include <utility>

// These expand to markers for rewrite.py and device_code.py.
#define __global__ __asim_kernel__
#define __aicore__ __asim_device__
#define __host_aicore__ __asim_device__
#define __callee__ __asim_shared__
#define __simd_vf__ __asim_vector_function__
#define __simd_callee__ __asim_callee__
#define __kfc_workspace__ __asim_workspace__
#define __cube__ __asim_cube__
#define __vector__ __asim_vector__
#define __mix__(cube_cores, vector_cores) __asim_mix__(cube_cores, vector_cores)
#define __simt_vf__ __asim_simt__
#define __simt_callee__ __asim_simt__
#define __aicpu__ __asim_aicpu__

#define __host__
#define __gm__
#define __ubuf__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define __fbuf__
#define __ssbuf__
#define __local_mem__
#define __no_simd_vf_fusion__
#define __disable_kernel_type_autoinfer__
#define __launch_bounds__(...)
#define LAUNCH_BOUND(...)
#define __schedmode__(...)
#define __forceinline__ inline
#define __noinline__
#define __maxnreg__(...)
#define __bf16 bfloat16_t
#define __fp16 half
#define __CCE__ 1
#define __CCE_IS_AICORE__ 1
#define ASC_DEVKIT_MAJOR 9  // the release of the vendor's API that our headers follow
#define ASC_DEVKIT_MINOR 1
#define ASC_DEVKIT_PATCH 0
#define ASC_DEVKIT_VERSION_NUM 90100000
#define ASC_DEVKIT_VERSION_STR "9.1.0"
#define __NPU_DEVICE__ 1
#define GM_ADDR uint8_t*

template <typename T>
constexpr T convert_from_bytes(const uint8_t* from)
{
    struct { uint8_t bytes[sizeof(T)]; } copy{};
    for (size_t at = 0; at < sizeof(T); ++at) copy.bytes[at] = from[at];
    return __builtin_bit_cast(T, copy);
}

#include "asim/numbers.h"
#include "asim/extremes.h"
#include "asim/calls.h"
#include "asim/launch.h"
#include "asim/launchers.h"
#include "asim/file_streams.h"

ASIM_PLAIN_ENUM(pipe_t, PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_ALL, PIPE_FIX = 10)
enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

// Variables, and not macros, so that a program may use these names for its own.
inline thread_local int64_t& block_idx = asim::group_index;
inline thread_local int64_t& block_num = asim::block_count;
inline int64_t get_block_idx() { return asim::group_index; }
inline int64_t get_block_num() { return asim::block_count; }
inline int64_t get_subblockid(ASIM_SITE) { return asim::state(site).block->sub_block; }
inline int64_t get_subblockdim(ASIM_SITE) { return asim::state(site).block->sub_blocks; }

inline void set_flag(pipe_t from, pipe_t to, int64_t id, ASIM_SITE) { asim::issue(site, "own.set_flag", from, to, id); }
inline void wait_flag(pipe_t from, pipe_t to, int64_t id, ASIM_SITE) { asim::issue(site, "own.wait_flag", from, to, id); }
// The message has the mode from bit 4, and the flag's id from bit 8.
inline void ffts_cross_core_sync(pipe_t pipe, uint64_t message, ASIM_SITE)
{
    asim::ask(site, "kernel.cross_core_set_flag", message >> 4 & 3, pipe, message >> 8 & 15);
}
inline void wait_flag_dev(int64_t id, ASIM_SITE) { asim::ask(site, "kernel.cross_core_wait_flag", id); }
inline void pipe_barrier(pipe_t pipe, ASIM_SITE) { asim::issue(site, "kernel.pipe_barrier", pipe); }

#ifdef __clang__
struct asim_is_clang;  // tells the driver which flags to build with
#endif
