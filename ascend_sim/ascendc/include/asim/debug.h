// Printing and assertions. They take no simulated time, and their reads are not checked.
#pragma once

namespace asim {

template <typename T>
auto printable(const T& value)
{
    if constexpr (is_small_float<T>) return double(value);
    else return value;
}
template <typename Tensor, typename T>
auto printable(const Element<Tensor, T>& element) { return printable(T(element)); }

template <typename T> constexpr bool is_class_number = is_small_float<T> || !std::is_same_v<T, Number<T>>;

#if defined(ASCENDC_DUMP) && !ASCENDC_DUMP
constexpr bool prints = false;
#else
constexpr bool prints = true;
#endif

template <typename... Arguments>
void dump(const Site& site, const Arguments&... arguments)
{
    if (prints) ask(site, "own.dump", arguments...);
}

template <typename... Arguments>
void assertion_failed(const Site& site, const char* condition, const char* format = "", const Arguments&... arguments)
{
    char message[1024];
    const int used = snprintf(message, 512, "the assertion `%.400s` does not hold%s", condition, *format ? ": " : "");
    snprintf(message + used, sizeof(message) - used, format, printable(arguments)...);
    if (running) refuse(site, "assertion", message);
    fprintf(stderr, "%s:%d: %s\n", site.file, site.line, message);
    __builtin_abort();
}

}  // namespace asim

// C's printf cannot take a half.
template <typename... Arguments>
int printf(const char* format, const Arguments&... arguments)
{
    return asim::running && !asim::prints ? 0 : fprintf(stdout, format, asim::printable(arguments)...);
}

// The rest of the family. These are chosen only for arguments that C's `...` would garble.
#define ASIM_PRINTER(name, passed, ...)                                                                        \
    template <typename... Arguments, typename = std::enable_if_t<(asim::is_class_number<Arguments> || ...)>>   \
    int name(__VA_ARGS__, const Arguments&... arguments) { return name(ASIM_LIST passed, asim::printable(arguments)...); }
#define ASIM_LIST(...) __VA_ARGS__
ASIM_PRINTER(fprintf, (file, format), FILE* file, const char* format)
ASIM_PRINTER(dprintf, (file, format), int file, const char* format)
ASIM_PRINTER(sprintf, (text, format), char* text, const char* format)
ASIM_PRINTER(asprintf, (text, format), char** text, const char* format)
ASIM_PRINTER(snprintf, (text, size, format), char* text, size_t size, const char* format)
#undef ASIM_LIST
#undef ASIM_PRINTER

namespace std { using ::printf, ::fprintf, ::sprintf, ::snprintf; }

#define ascendc_assert(condition, ...) \
    ((condition) ? void() : ::asim::assertion_failed(::asim::Site(), #condition, ##__VA_ARGS__))
#define ASSERT_MSG(...) ascendc_assert(__VA_ARGS__)
#define KERNEL_LOG(...)
#define ASCENDC_DEBUG_ASSERT(...)
// The vendor's operator build drops these two, so shipped operators have conditions that do not hold, or do not compile.
#ifdef ASIM_OPERATOR_BUILD
#define ASCENDC_ASSERT(...)
#define ASSERT(...)
#else
#define ASCENDC_ASSERT(condition, ...) ascendc_assert(condition)
#define ASSERT(condition) ascendc_assert(condition)
#endif
#include <assert.h>  // ours, which needs the macro above

namespace AscendC {

using ::printf;
template <typename... Arguments>
void PRINTF(const char* format, const Arguments&... arguments) { printf(format, arguments...); }

#define ASIM_DUMP(Tensor)                                                                                          \
    template <typename T>                                                                                          \
    void DumpTensor(const Tensor<T>& tensor, uint32_t label, uint32_t count, const ShapeInfo& shape = {}, ASIM_SITE) \
    { asim::dump(site, tensor, label, count, shape.shapeDim ? shape.shape[shape.shapeDim - 1] : 0); }              \
    template <typename T>                                                                                          \
    void DumpAccChkPoint(const Tensor<T>& tensor, uint32_t label, uint32_t start, uint32_t count, ASIM_SITE)       \
    { asim::dump(site, tensor[start], label, count); }
ASIM_DUMP(LocalTensor) ASIM_DUMP(GlobalTensor)

inline void Trap(ASIM_SITE) { asim::refuse(site, "assertion", "the kernel called Trap"); }
inline void PrintTimeStamp(uint32_t label, ASIM_SITE) { printf("desc_id is %u, timestamp is %ld\n", label, GetSystemCycle(site)); }

// Every launch is timed whole, so the profiler's marks do nothing.
inline void MetricsProfStart() {}
inline void MetricsProfStop() {}
template <pipe_t, uint16_t = 0> void MarkStamp(uint16_t = 0) {}

}  // namespace AscendC

template <typename T>
void asc_dump_ubuf(T* address, uint32_t label, uint32_t count, ASIM_SITE) { asim::dump(site, asim::in_ub(address), label, count); }
template <typename T>
void asc_dump_gm(T* address, uint32_t label, uint32_t count, ASIM_SITE) { asim::dump(site, asim::in_global_memory(address), label, count); }
template <typename T>
void asc_dump_l1buf(T* address, uint32_t label, uint32_t count, ASIM_SITE) { asim::dump(site, asim::in_ub(address), label, count); }
template <typename T>
void asc_dump_cbuf(T* address, uint32_t label, uint32_t count, ASIM_SITE) { asim::dump(site, asim::in_ub(address), label, count); }
template <typename T, typename R>
void asc_dump_reg(const R& reg, uint32_t label, uint32_t count, ASIM_SITE) { asim::dump(site, reg, label, count); }
template <typename T, typename R, typename = typename R::ActualT>
void asc_dump(const R& reg, uint32_t label, uint32_t count, ASIM_SITE) { asim::dump(site, reg, label, count); }
template <typename T>
void asc_dump(T* address, uint32_t label, uint32_t count, ASIM_SITE)
{
    if (asim::is_local(*asim::state(site).block, uintptr_t(address))) asc_dump_ubuf(address, label, count, site);
    else asc_dump_gm(address, label, count, site);
}
