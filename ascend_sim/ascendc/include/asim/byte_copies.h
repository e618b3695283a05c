// Sends a program's copies and fills to the hooks in hooks.h. This comes before the standard library's algorithms.
#pragma once

#if defined(__linux__) && !defined(ASIM_HOST_HALF)
// The compiler copies structs with memcpy too. These names tell the program's own calls apart.
extern "C" void* memcpy(void*, const void*, size_t) noexcept __asm__("asim_memcpy");
extern "C" void* memmove(void*, const void*, size_t) noexcept __asm__("asim_memmove");

// g++ would expand these in place, with no hook.
extern "C" void* __wrap_memmove(void*, const void*, size_t) noexcept;
extern "C" void* __wrap_memset(void*, int, size_t) noexcept;
#ifndef __clang__
#define __builtin_memcpy ::__wrap_memmove
#define __builtin_memmove ::__wrap_memmove
#define __builtin_memset ::__wrap_memset
#endif
#endif
