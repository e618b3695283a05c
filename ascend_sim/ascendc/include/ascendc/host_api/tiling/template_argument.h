// Tiling keys that stand for a kernel's template arguments. The host packs a key; projects/template_keys.py unpacks it.
#pragma once

#include <cstdint>

#define ASCENDC_TPL_AIV_ONLY 0
#define ASCENDC_TPL_AIC_ONLY 1
#define ASCENDC_TPL_MIX_AIV_1_0 4
#define ASCENDC_TPL_MIX_AIC_1_0 5
#define ASCENDC_TPL_MIX_AIC_1_1 6
#define ASCENDC_TPL_MIX_AIC_1_2 7
#define ASCENDC_TPL_AICORE 8
#define ASCENDC_TPL_VECTORCORE 9
#define ASCENDC_TPL_MIX_AICORE 10
#define ASCENDC_TPL_MIX_VECTOR_CORE 11
#define ASCENDC_TPL_MAX 12

#define ASCENDC_TPL_1_BW 1
#define ASCENDC_TPL_2_BW 2
#define ASCENDC_TPL_4_BW 4
#define ASCENDC_TPL_8_BW 8

#define ASCENDC_TPL_UI_RANGE 0
#define ASCENDC_TPL_UI_LIST 1
#define ASCENDC_TPL_UI_MIX 2

#define ASCENDC_TPL_INPUT(index) (100000000 + (index))
#define ASCENDC_TPL_OUTPUT(index) (900000000 + (index))

constexpr uint64_t INVALID_TILING_KEY = ~uint64_t(0);

#define ASCENDC_TPL_UINT_DECL(name, bits, ...) ASIM_TPL_PARAMETER(UINT, name, bits, __VA_ARGS__)
#define ASCENDC_TPL_BOOL_DECL(name, ...) ASIM_TPL_PARAMETER(NUMBER, name, 1, __VA_ARGS__)
#define ASCENDC_TPL_DTYPE_DECL(name, ...) ASIM_TPL_PARAMETER(NUMBER, name, 8, __VA_ARGS__)
#define ASCENDC_TPL_FORMAT_DECL(name, ...) ASIM_TPL_PARAMETER(NUMBER, name, 8, __VA_ARGS__)
#define ASCENDC_TPL_DATATYPE_DECL(name, ...) ASIM_TPL_PARAMETER(TYPE, name, 8, __VA_ARGS__)
#define ASCENDC_TPL_KERNEL_TYPE_DECL(name, ...) ASIM_TPL_PARAMETER(CORES, name, 8, __VA_ARGS__)

#define ASCENDC_TPL_UINT_SEL(name, ...) @choice(UINT, name, __VA_ARGS__)
#define ASCENDC_TPL_BOOL_SEL(name, ...) @choice(NUMBER, name, __VA_ARGS__)
#define ASCENDC_TPL_DTYPE_SEL ASCENDC_TPL_BOOL_SEL
#define ASCENDC_TPL_FORMAT_SEL ASCENDC_TPL_BOOL_SEL
#define ASCENDC_TPL_DATATYPE_SEL ASCENDC_TPL_BOOL_SEL
#define ASCENDC_TPL_SHARED_KERNEL_TYPE_SEL ASCENDC_TPL_BOOL_SEL
#define ASCENDC_TPL_KERNEL_TYPE_SEL(type) @cores(type)
#define ASCENDC_TPL_TILING_STRUCT_SEL(...) @struct(__VA_ARGS__)
#define ASCENDC_TPL_DETERMINISTIC_SEL(...)
#define ASCENDC_TPL_ARGS_SEL(...) @selection() __VA_ARGS__

#if defined(ASIM_OUTLINE)  // the text is only read, and not compiled

#define ASIM_TPL_PARAMETER(kind, name, bits, ...) @parameter(kind, name, bits, __VA_ARGS__)
#define ASCENDC_TPL_ARGS_DECL(op_type, ...) @declaration() __VA_ARGS__
#define ASCENDC_TPL_SEL(...) __VA_ARGS__

#elif !defined(ASIM_HOST_HALF)

#define ASCENDC_TPL_ARGS_DECL(...)
#define ASCENDC_TPL_SEL(...)

#else

// Host code counts on the vendor's header for these.
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <iostream>
#include <vector>

#include "graph/c_types.h"

namespace asim {

struct KeyParameter {
    enum Kind { UINT, NUMBER, TYPE, CORES } kind;
    const char* name;
    int bits;
    std::initializer_list<uint64_t> declared;

    // A key holds a UINT's position among its declared values, and any other argument itself.
    uint64_t encode(uint64_t value) const
    {
        if (kind != UINT) return value;
        const uint64_t *next = declared.begin(), form = *next++;
        uint64_t position = 0;
        for (uint64_t ranges = form == ASCENDC_TPL_UI_LIST ? 0 : *next++; ranges; --ranges, next += 2) {
            if (next[0] <= value && value <= next[1]) return position + value - next[0];
            position += next[1] - next[0] + 1;
        }
        for (; next < declared.end() && form != ASCENDC_TPL_UI_RANGE; ++next, ++position)
            if (*next == value) return position;
        printf("[ERROR] the template parameter %s is not declared with the value %lu\n", name, (unsigned long)value);
        return INVALID_TILING_KEY;
    }
};

struct KeyArgument {
    uint64_t value;
    template <typename T> KeyArgument(const T& argument) : value(static_cast<uint64_t>(argument)) {}
};

// The arguments are in braces, since opbase's macros may leave a comma after the last.
template <size_t count>
uint64_t pack_key(const KeyParameter (&parameters)[count], std::initializer_list<KeyArgument> arguments)
{
    uint64_t key = 0;
    for (size_t at = 0, shift = 0; at < count && at < arguments.size(); shift += parameters[at++].bits) {
        const uint64_t field = parameters[at].encode(arguments.begin()[at].value);
        if (field == INVALID_TILING_KEY || shift + parameters[at].bits > 64) return INVALID_TILING_KEY;
        key |= field << shift;
    }
    return key;
}

}  // namespace asim

#define ASIM_TPL_PARAMETER(kind, name, bits, ...) {::asim::KeyParameter::kind, #name, bits, {__VA_ARGS__}}
#define ASCENDC_TPL_ARGS_DECL(op_type, ...) static const ::asim::KeyParameter asim_key_parameters[] = {__VA_ARGS__}
#define ASCENDC_TPL_SEL(...)
#define GET_TPL_TILING_KEY(...) ::asim::pack_key(asim_key_parameters, {__VA_ARGS__})
#define ASCENDC_TPL_SEL_PARAM(context, ...) (context)->SetTilingKey(GET_TPL_TILING_KEY(__VA_ARGS__))

#endif
