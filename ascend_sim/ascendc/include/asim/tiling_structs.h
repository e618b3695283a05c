// The library's tiling structs are plain data. The host reaches their fields through accessors, and a kernel directly.
#pragma once

#include <cstddef>
#include <cstdint>

#define ASIM_TILING_FIELD(T, name) \
    T name = {}; \
    void set_##name(T value) { name = value; } \
    T get_##name() const { return name; }

// Ends the struct `Name`, which is in AscendC::tiling.
#define ASIM_TILING_METHODS(Name) \
    size_t GetDataSize() const { return sizeof(Name); } \
    void SaveToBuffer(void* buffer, size_t capacity) const \
    { \
        if (capacity >= sizeof(Name)) __builtin_memcpy(buffer, this, sizeof(Name)); \
    }
