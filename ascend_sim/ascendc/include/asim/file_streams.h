// std::istream::read and std::ostream::write are compiled into libstdc++, without the access hooks. The linker sends
// a program's calls here instead; see access_hooks.py. The simulator links no C++ library, so hooks.h cannot do this.
#pragma once

#if defined(__linux__) && defined(__GLIBCXX__)
namespace asim {
void hook_load(const void* at, size_t size) __asm__("__tsan_read_range");
void hook_store(void* at, size_t size) __asm__("__tsan_write_range");
}  // namespace asim

extern "C" {
void* __real__ZNSi4readEPcl(void* stream, char* to, long size);
void* __real__ZNSo5writeEPKcl(void* stream, const char* from, long size);

inline __attribute__((used)) void* __wrap__ZNSi4readEPcl(void* stream, char* to, long size)
{
    if (size > 0) asim::hook_store(to, size);
    return __real__ZNSi4readEPcl(stream, to, size);
}

inline __attribute__((used)) void* __wrap__ZNSo5writeEPKcl(void* stream, const char* from, long size)
{
    if (size > 0) asim::hook_load(from, size);
    return __real__ZNSo5writeEPKcl(stream, from, size);
}
}
#endif
