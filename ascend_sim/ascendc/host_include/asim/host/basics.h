// What all the host's headers need: the way to Python, and the vendor's marks on declarations.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>

// The host has none of the kernel's element types, and opbase and users declare their own under these names.
#define half asim_half
#define float16_t asim_float16_t
#define float32_t asim_float32_t
#define bfloat16_t asim_bfloat16_t
#define fp8_e5m2_t asim_fp8_e5m2_t
#define fp8_e4m3fn_t asim_fp8_e4m3fn_t
#define fp8_e8m0_t asim_fp8_e8m0_t
#define fp4x2_e2m1_t asim_fp4x2_e2m1_t
#define fp4x2_e1m2_t asim_fp4x2_e1m2_t
#define hifloat8_t asim_hifloat8_t
#define int4b_t asim_int4b_t
#define complex32 asim_complex32
#define complex64 asim_complex64
#include "asim/numbers.h"
#include "asim/calls.h"
#undef half
#undef float16_t
#undef float32_t
#undef bfloat16_t
#undef fp8_e5m2_t
#undef fp8_e4m3fn_t
#undef fp8_e8m0_t
#undef fp4x2_e2m1_t
#undef fp4x2_e1m2_t
#undef hifloat8_t
#undef int4b_t
#undef complex32
#undef complex64

#include "graph/types.h"
#include "securec.h"

#define VAR_UNUSED __attribute__((unused))
#define GE_FUNC_VISIBILITY
#define GE_FUNC_HOST_VISIBILITY
#define GE_FUNC_DEV_VISIBILITY
#define FMK_FUNC_HOST_VISIBILITY
#define FMK_FUNC_DEV_VISIBILITY
#define ASIM_JOINED_NOW(a, b) a##b
#define ASIM_JOINED(a, b) ASIM_JOINED_NOW(a, b)
#define ASCENDC_ASSERT(condition, behaviour) \
    do { \
        if (!(condition)) { behaviour; __builtin_abort(); } \
    } while (0)

using UINT32 = uint32_t;

namespace ge {

class AscendString {
public:
    AscendString(const char* text = nullptr) : text(text ? text : "") {}
    AscendString(const char* text, size_t length) : text(text, length) {}

    const char* GetString() const { return text.c_str(); }
    size_t GetLength() const { return text.size(); }
    size_t Find(const AscendString& part) const { return text.find(part.text); }
    size_t Hash() const { return std::hash<std::string>()(text); }

#define ASIM_OPERATOR(op) bool operator op(const AscendString& other) const { return text op other.text; }
    ASIM_OPERATOR(==) ASIM_OPERATOR(!=) ASIM_OPERATOR(<) ASIM_OPERATOR(>) ASIM_OPERATOR(<=) ASIM_OPERATOR(>=)
#undef ASIM_OPERATOR

private:
    std::string text;
};

template <typename A, typename B, typename R> bool AddOverflow(A a, B b, R& sum) { return __builtin_add_overflow(a, b, &sum); }
template <typename A, typename B, typename R> bool MulOverflow(A a, B b, R& product) { return __builtin_mul_overflow(a, b, &product); }

}  // namespace ge

template <>
struct std::hash<ge::AscendString> {
    size_t operator()(const ge::AscendString& text) const { return text.Hash(); }
};
