// The ACL runtime. These functions check their arguments, and the package ascendc.acl keeps the state.
// As in the vendor's runtime, a null pointer or a size of 0 gives 100000, and what its lower layer refuses gives 107000.
#pragma once

#include <stdlib.h>
#include <string.h>

using aclError = int;
using aclrtStream = void*;
using aclrtContext = void*;
using aclrtEvent = void*;
using aclFloat16 = uint16_t;

constexpr aclError ACL_SUCCESS = 0, ACL_ERROR_NONE = 0, ACL_ERROR_INVALID_PARAM = 100000;
constexpr aclError ACL_ERROR_UNINITIALIZE = 100001, ACL_ERROR_REPEAT_INITIALIZE = 100002;
constexpr aclError ACL_ERROR_REPEAT_FINALIZE = 100037, ACL_ERROR_BAD_ALLOC = 200000;
constexpr aclError ACL_ERROR_RT_PARAM_INVALID = 107000, ACL_ERROR_RT_INVALID_DEVICEID = 107001;
constexpr aclError ACL_ERROR_RT_CONTEXT_NULL = 107002, ACL_ERROR_RT_STREAM_CONTEXT = 107003;
constexpr aclError ACL_ERROR_RT_EVENT_TIMESTAMP_INVALID = 107006, ACL_ERROR_RT_INVALID_HANDLE = 107017;
constexpr aclError ACL_ERROR_RT_FEATURE_NOT_SUPPORT = 207000, ACL_ERROR_RT_MEMORY_ALLOCATION = 207001;
constexpr aclError ACL_ERROR_RT_INTERNAL_ERROR = 507000;
constexpr uint32_t ACL_EVENT_SYNC = 1, ACL_EVENT_TIME_LINE = 8, ACL_STREAM_FAST_LAUNCH = 1, ACL_STREAM_FAST_SYNC = 2;

enum aclrtMemMallocPolicy {
    ACL_MEM_MALLOC_HUGE_FIRST, ACL_MEM_MALLOC_HUGE_ONLY, ACL_MEM_MALLOC_NORMAL_ONLY, ACL_MEM_MALLOC_HUGE1G_ONLY = 6
};
enum aclrtMemcpyKind {
    ACL_MEMCPY_HOST_TO_HOST, ACL_MEMCPY_HOST_TO_DEVICE, ACL_MEMCPY_DEVICE_TO_HOST, ACL_MEMCPY_DEVICE_TO_DEVICE,
    ACL_MEMCPY_DEFAULT
};
enum aclrtRunMode { ACL_DEVICE, ACL_HOST };
enum aclrtLastErrLevel { ACL_RT_THREAD_LEVEL };
enum aclrtMemAttr { ACL_DDR_MEM, ACL_HBM_MEM };
enum aclrtEventRecordedStatus { ACL_EVENT_RECORDED_STATUS_NOT_READY, ACL_EVENT_RECORDED_STATUS_COMPLETE };
enum aclrtStreamStatus { ACL_STREAM_STATUS_COMPLETE, ACL_STREAM_STATUS_NOT_READY, ACL_STREAM_STATUS_RESERVED = 0xFFFF };
enum aclrtDevAttr { ACL_DEV_ATTR_AICORE_CORE_NUM = 101, ACL_DEV_ATTR_CUBE_CORE_NUM, ACL_DEV_ATTR_VECTOR_CORE_NUM = 201 };
enum aclDataType {
    ACL_DT_UNDEFINED = -1, ACL_FLOAT, ACL_FLOAT16, ACL_INT8, ACL_INT32, ACL_UINT8, ACL_INT16 = 6, ACL_UINT16, ACL_UINT32,
    ACL_INT64, ACL_UINT64, ACL_DOUBLE, ACL_BOOL, ACL_BF16 = 27
};
enum aclFormat {
    ACL_FORMAT_UNDEFINED = -1, ACL_FORMAT_NCHW, ACL_FORMAT_NHWC, ACL_FORMAT_ND, ACL_FORMAT_NC1HWC0,
    ACL_FORMAT_FRACTAL_NZ = 29, ACL_FORMAT_NCDHW, ACL_FORMAT_NCL = 47
};

namespace asim {

template <typename T, typename U>
aclError give(T* out, U value) { return out ? (*out = T(value), ACL_SUCCESS) : ACL_ERROR_INVALID_PARAM; }

inline aclError create(const Site& site, const char* call, void** handle)
{
    return handle ? give(handle, ask_host(site, call)) : ACL_ERROR_INVALID_PARAM;
}

template <typename... Rest>
aclError with_handle(const Site& site, const char* call, const void* handle, Rest... rest)
{
    return handle ? ask_host(site, call, int64_t(handle), rest...) : ACL_ERROR_INVALID_PARAM;
}

template <typename... Rest>
aclError allocate(const Site& site, const char* call, void** address, size_t size, Rest... rest)
{
    if (!address || !size) return ACL_ERROR_INVALID_PARAM;
    *address = (void*)ask_host(site, call, size, rest...);
    return *address ? ACL_SUCCESS : ACL_ERROR_RT_MEMORY_ALLOCATION;
}

// Checks the arguments of a copy or a fill, and then has `move` do it.
template <typename Move>
aclError transfer(bool is_valid, size_t room, size_t size, Move move)
{
    return !size ? ACL_SUCCESS : !is_valid ? ACL_ERROR_INVALID_PARAM : size > room ? ACL_ERROR_RT_PARAM_INVALID : move();
}

inline bool from_device(aclrtMemcpyKind kind) { return kind == ACL_MEMCPY_DEVICE_TO_HOST || kind == ACL_MEMCPY_DEVICE_TO_DEVICE; }
inline bool to_device(aclrtMemcpyKind kind) { return kind == ACL_MEMCPY_HOST_TO_DEVICE || kind == ACL_MEMCPY_DEVICE_TO_DEVICE; }

inline aclError copy(const Site& site, const char* name, void* dst, size_t room, const void* src, size_t size, aclrtMemcpyKind kind)
{
    return transfer(dst && src && unsigned(kind) <= ACL_MEMCPY_DEFAULT, room, size, [&] {
        return ask_host(site, "memory.copy", name, int64_t(dst), int64_t(src), size, from_device(kind), to_device(kind));
    });
}

}  // namespace asim

inline aclError aclInit(const char*, ASIM_SITE) { return asim::ask_host(site, "runtime.initialise"); }
inline aclError asim_aclFinalize(ASIM_SITE) { return asim::ask_host(site, "runtime.finalise"); }
inline const char* aclGetRecentErrMsg() { return ""; }
// A launch that fails ends the program, and other calls return their own errors.
inline aclError aclrtGetLastError(aclrtLastErrLevel) { return ACL_SUCCESS; }
inline aclError aclrtPeekAtLastError(aclrtLastErrLevel) { return ACL_SUCCESS; }
inline float aclFloat16ToFloat(aclFloat16 bits) { return half::from_bits(bits); }
inline aclFloat16 aclFloatToFloat16(float value) { return half(value).bits; }

// The device

inline aclError aclrtSetDevice(int32_t device, ASIM_SITE)
{
    return device ? ACL_ERROR_RT_INVALID_DEVICEID : asim::ask_host(site, "runtime.set_device");
}
inline aclError asim_aclrtResetDevice(int32_t device, ASIM_SITE)
{
    return device ? ACL_ERROR_RT_INVALID_DEVICEID : asim::ask_host(site, "runtime.reset_device");
}
inline aclError aclrtGetDevice(int32_t* device) { return asim::give(device, 0); }
inline aclError aclrtGetDeviceCount(uint32_t* count) { return asim::give(count, 1); }
inline aclError aclrtGetRunMode(aclrtRunMode* mode) { return asim::give(mode, ACL_HOST); }
inline aclError aclrtSynchronizeDevice(ASIM_SITE) { return asim::ask_host(site, "runtime.synchronise_device"); }
inline const char* aclrtGetSocName(ASIM_SITE) { return (const char*)asim::ask_host(site, "soc_name"); }
inline aclError aclrtGetDeviceInfo(uint32_t device, aclrtDevAttr attribute, int64_t* value, ASIM_SITE)
{
    if (value && device) return ACL_ERROR_RT_INVALID_DEVICEID;
    return asim::give(value, asim::ask_host(site, "fact", attribute == ACL_DEV_ATTR_VECTOR_CORE_NUM ? "vector_cores" : "cube_cores"));
}
inline aclError aclrtCreateContext(aclrtContext* context, int32_t device, ASIM_SITE)
{
    return context && device ? ACL_ERROR_RT_INVALID_DEVICEID : asim::create(site, "runtime.create_context", context);
}
inline aclError aclrtGetCurrentContext(aclrtContext* context, ASIM_SITE) { return asim::create(site, "runtime.current_context", context); }
inline aclError aclrtSetCurrentContext(aclrtContext context, ASIM_SITE) { return asim::with_handle(site, "runtime.set_context", context); }
inline aclError asim_aclrtDestroyContext(aclrtContext context, ASIM_SITE) { return asim::with_handle(site, "runtime.destroy_context", context); }

// Memory

inline aclError aclrtMalloc(void** address, size_t size, aclrtMemMallocPolicy policy, ASIM_SITE)
{
    return asim::allocate(site, "memory.allocate", address, size, policy != ACL_MEM_MALLOC_HUGE1G_ONLY);
}
inline aclError aclrtMallocAlign32(void** address, size_t size, aclrtMemMallocPolicy, ASIM_SITE)
{
    return asim::allocate(site, "memory.allocate", address, (size + 31) & ~size_t(31), false);
}
inline aclError aclrtMallocHost(void** address, size_t size, ASIM_SITE) { return asim::allocate(site, "memory.allocate_pinned", address, size); }
inline aclError asim_aclrtFree(void* address, ASIM_SITE) { return asim::with_handle(site, "memory.free", address, false); }
inline aclError asim_aclrtFreeHost(void* address, ASIM_SITE) { return asim::with_handle(site, "memory.free", address, true); }
inline aclError aclrtFreeWithDevSync(void* address, ASIM_SITE) { return aclrtSynchronizeDevice(site), asim_aclrtFree(address, site); }
inline aclError aclrtFreeHostWithDevSync(void* address, ASIM_SITE) { return aclrtSynchronizeDevice(site), asim_aclrtFreeHost(address, site); }

inline aclError aclrtMemcpy(void* dst, size_t room, const void* src, size_t size, aclrtMemcpyKind kind, ASIM_SITE)
{
    return asim::copy(site, "aclrtMemcpy", dst, room, src, size, kind);
}
inline aclError aclrtMemcpyAsync(void* dst, size_t room, const void* src, size_t size, aclrtMemcpyKind kind, aclrtStream stream,
                                 ASIM_SITE)
{
    return asim::transfer(dst && src && unsigned(kind) <= ACL_MEMCPY_DEFAULT, room, size, [&] {
        return asim::ask_host(site, "memory.copy_async", int64_t(dst), int64_t(src), size, asim::from_device(kind),
                              asim::to_device(kind), int64_t(stream));
    });
}
inline aclError aclrtMemcpy2d(void* dst, size_t dstPitch, const void* src, size_t srcPitch, size_t width, size_t rows,
                              aclrtMemcpyKind kind, ASIM_SITE)
{
    if (width && rows && (width > dstPitch || width > srcPitch || kind == ACL_MEMCPY_HOST_TO_HOST)) return ACL_ERROR_INVALID_PARAM;
    for (size_t row = 0; row < rows; ++row)
        if (aclError error = asim::copy(site, "aclrtMemcpy2d", (char*)dst + row * dstPitch, width, (char*)src + row * srcPitch, width, kind))
            return error;
    return ACL_SUCCESS;
}
inline aclError aclrtMemset(void* dst, size_t room, int32_t value, size_t size, ASIM_SITE)
{
    return asim::transfer(dst, room, size, [&] { return asim::ask_host(site, "memory.fill", int64_t(dst), value, size); });
}
inline aclError aclrtMemsetAsync(void* dst, size_t room, int32_t value, size_t size, aclrtStream stream, ASIM_SITE)
{
    return asim::transfer(dst, room, size, [&] {
        return asim::ask_host(site, "memory.fill_async", int64_t(dst), value, size, int64_t(stream));
    });
}

// Streams and events. A query always finds the work complete, so it orders the host as a wait does.

inline aclError aclrtCreateStream(aclrtStream* stream, ASIM_SITE) { return asim::create(site, "runtime.create_stream", stream); }
inline aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t, uint32_t, ASIM_SITE) { return aclrtCreateStream(stream, site); }
inline aclError asim_aclrtDestroyStream(aclrtStream stream, ASIM_SITE) { return asim::with_handle(site, "runtime.destroy_stream", stream, true); }
inline aclError asim_aclrtDestroyStreamForce(aclrtStream stream, ASIM_SITE) { return asim::with_handle(site, "runtime.destroy_stream", stream, false); }
inline aclError aclrtSynchronizeStream(aclrtStream stream, ASIM_SITE) { return asim::ask_host(site, "runtime.synchronise_stream", int64_t(stream)); }
inline aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t, ASIM_SITE) { return aclrtSynchronizeStream(stream, site); }
inline aclError aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus* status, ASIM_SITE)
{
    return asim::give(status, ACL_STREAM_STATUS_COMPLETE) ?: aclrtSynchronizeStream(stream, site);
}
inline aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event, ASIM_SITE)
{
    return asim::with_handle(site, "runtime.wait_event", event, int64_t(stream));
}

inline aclError aclrtCreateEvent(aclrtEvent* event, ASIM_SITE) { return asim::create(site, "runtime.create_event", event); }
inline aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t, ASIM_SITE) { return aclrtCreateEvent(event, site); }
inline aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t, ASIM_SITE) { return aclrtCreateEvent(event, site); }
inline aclError asim_aclrtDestroyEvent(aclrtEvent event, ASIM_SITE) { return asim::with_handle(site, "runtime.destroy_event", event); }
inline aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream, ASIM_SITE)
{
    return asim::with_handle(site, "runtime.record_event", event, int64_t(stream));
}
inline aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream, ASIM_SITE)
{
    return asim::with_handle(site, "runtime.reset_event", event, int64_t(stream));
}
inline aclError aclrtSynchronizeEvent(aclrtEvent event, ASIM_SITE) { return asim::with_handle(site, "runtime.synchronise_event", event); }
inline aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus* status, ASIM_SITE)
{
    return asim::give(status, ACL_EVENT_RECORDED_STATUS_COMPLETE) ?: aclrtSynchronizeEvent(event, site);
}
inline aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end, ASIM_SITE)
{
    if (!milliseconds || !start || !end) return ACL_ERROR_INVALID_PARAM;
    const int64_t last = asim::ask_host(site, "runtime.event_time", int64_t(end));
    const int64_t first = last < 0 ? last : asim::ask_host(site, "runtime.event_time", int64_t(start));
    return first < 0 ? -first : asim::give(milliseconds, (last - first) / 1e6);
}

// Programs pass these to smart pointers as deleters, so they have the vendor's exact types. A direct call keeps its line.

inline aclError aclFinalize() { return asim_aclFinalize(); }
inline aclError aclrtResetDevice(int32_t device) { return asim_aclrtResetDevice(device); }
inline aclError aclrtDestroyContext(aclrtContext context) { return asim_aclrtDestroyContext(context); }
inline aclError aclrtDestroyStream(aclrtStream stream) { return asim_aclrtDestroyStream(stream); }
inline aclError aclrtDestroyStreamForce(aclrtStream stream) { return asim_aclrtDestroyStreamForce(stream); }
inline aclError aclrtDestroyEvent(aclrtEvent event) { return asim_aclrtDestroyEvent(event); }
inline aclError aclrtFree(void* address) { return asim_aclrtFree(address); }
inline aclError aclrtFreeHost(void* address) { return asim_aclrtFreeHost(address); }
#define aclFinalize(...) asim_aclFinalize(__VA_ARGS__)
#define aclrtResetDevice(...) asim_aclrtResetDevice(__VA_ARGS__)
#define aclrtDestroyContext(...) asim_aclrtDestroyContext(__VA_ARGS__)
#define aclrtDestroyStream(...) asim_aclrtDestroyStream(__VA_ARGS__)
#define aclrtDestroyStreamForce(...) asim_aclrtDestroyStreamForce(__VA_ARGS__)
#define aclrtDestroyEvent(...) asim_aclrtDestroyEvent(__VA_ARGS__)
#define aclrtFree(...) asim_aclrtFree(__VA_ARGS__)
#define aclrtFreeHost(...) asim_aclrtFreeHost(__VA_ARGS__)
