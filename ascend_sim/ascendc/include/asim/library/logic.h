// The library's bitwise and logical calls, its tests of floats, and Where.
#pragma once

#include "asim/library/math.h"

namespace asim {

template <typename U> asim_value truth(const AscendC::LocalTensor<U>& tensor) { return describe(tensor); }
template <typename U> asim_value truth(const U& value) { return value_of(!(value == U(0)), 0); }

}  // namespace asim

namespace AscendC {

#define ASIM_BITWISE(Name, twin, standard) \
    ASIM_RESERVED_CONFIG(Name, standard) \
    template <const Name##Config& config = standard, typename T> \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b, uint32_t count, ASIM_SITE) \
    { asim::issue(site, "library." twin, dst, a, b, count); }
ASIM_BITWISE(BitwiseAnd, "bitwise_and", DEFAULT_BITWISE_AND_CONFIG)
ASIM_BITWISE(BitwiseOr, "bitwise_or", DEFAULT_BITWISE_OR_CONFIG)
ASIM_BITWISE(BitwiseXor, "bitwise_xor", DEFAULT_BITWISE_XOR_CONFIG)
#undef ASIM_BITWISE

ASIM_RESERVED_CONFIG(BitwiseNot, DEFAULT_BITWISE_NOT_CONFIG)
template <const BitwiseNotConfig& config = DEFAULT_BITWISE_NOT_CONFIG, typename T>
void BitwiseNot(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, ASIM_SITE)
{
    asim::issue(site, "library.bitwise_not", dst, src, count);
}

#define ASIM_LOGICAL(Name, twin, standard) \
    ASIM_RESERVED_CONFIG(Name, standard) \
    template <const Name##Config& config = standard, typename T, typename U> \
    void Name(const LocalTensor<T>& dst, const LocalTensor<U>& a, const LocalTensor<U>& b, uint32_t count, ASIM_SITE) \
    { asim::issue(site, "library." twin, dst, a, b, count); }
ASIM_LOGICAL(LogicalAnd, "logical_and", DEFAULT_LOGICAL_AND_CONFIG)
ASIM_LOGICAL(LogicalOr, "logical_or", DEFAULT_LOGICAL_OR_CONFIG)
ASIM_LOGICAL(LogicalXor, "logical_xor", DEFAULT_LOGICAL_XOR_CONFIG)
#undef ASIM_LOGICAL

#define ASIM_LOGICAL_WITH_SCALAR(Name, twin, standard) \
    struct Name##Config { bool isReuseSource; int8_t scalarTensorIndex; }; \
    constexpr Name##Config standard = {false, 1}; \
    template <const Name##Config& config = standard, typename T, typename U, typename S> \
    void Name(const LocalTensor<T>& dst, const U& a, const S& b, uint32_t count, ASIM_SITE) \
    { \
        asim::issue(site, "library." twin, dst, asim::truth(a), asim::truth(b), count, \
                    asim::keyword("scalar_tensor_index"), config.scalarTensorIndex); \
    }
ASIM_LOGICAL_WITH_SCALAR(LogicalAnds, "logical_ands", DEFAULT_LOGICAL_ANDS_CONFIG)
ASIM_LOGICAL_WITH_SCALAR(LogicalOrs, "logical_ors", DEFAULT_LOGICAL_ORS_CONFIG)
#undef ASIM_LOGICAL_WITH_SCALAR

#define ASIM_TEST(Name, twin, standard) \
    ASIM_RESERVED_CONFIG(Name, standard) \
    template <const Name##Config& config = standard, typename T, typename U> \
    void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src, uint32_t count, ASIM_SITE) \
    { asim::issue(site, "library." twin, dst, src, count); } \
    template <const Name##Config& config = standard, typename T, typename U> \
    void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src, const asim::Bytes&, uint32_t count, ASIM_SITE) \
    { asim::issue(site, "library." twin, dst, src, count); }
ASIM_TEST(LogicalNot, "logical_not", DEFAULT_LOGICAL_NOT_CONFIG)
ASIM_TEST(IsInf, "is_inf", DEFAULT_IS_INF_CONFIG)
ASIM_TEST(IsNan, "is_nan", DEFAULT_IS_NAN_CONFIG)
#undef ASIM_TEST

template <typename T, typename U>
void IsFinite(const LocalTensor<U>& dst, const LocalTensor<T>& src, uint32_t count, ASIM_SITE)
{
    asim::issue(site, "library.is_finite", dst, src, count);
}

template <typename T, typename U, typename S, typename V>
void Where(const LocalTensor<T>& dst, const U& a, const S& b, const LocalTensor<V>& condition, uint32_t count, ASIM_SITE)
{
    asim::issue(site, "library.where", dst, asim::operand<T>(a), asim::operand<T>(b), condition, count);
}

}  // namespace AscendC
