// The tensor-level element-wise calls.
#pragma once

namespace AscendC {

struct BinaryDefaultType {};
struct BinaryConfig { int8_t scalarTensorIndex = 1; };
struct ExpConfig { ExpAlgo algo = ExpAlgo::INTRINSIC; };
struct DivConfig { DivAlgo algo = DivAlgo::INTRINSIC; };
struct SqrtConfig { SqrtAlgo algo = SqrtAlgo::INTRINSIC; };
using LnConfig = ExpConfig;
using ReciprocalConfig = ExpConfig;
using RsqrtConfig = SqrtConfig;
inline constexpr BinaryConfig DEFAULT_BINARY_CONFIG;
inline constexpr ExpConfig DEFAULT_EXP_CONFIG, DEFAULT_LN_CONFIG, DEFAULT_RECIPROCAL_CONFIG;
inline constexpr DivConfig DEFAULT_DIV_CONFIG;
inline constexpr SqrtConfig DEFAULT_SQRT_CONFIG, DEFAULT_RSQRT_CONFIG;
ASIM_ENUM(SELMODE, VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE)

}  // namespace AscendC

namespace asim {

// A scalar operand, which may be given as the first element of a tensor.
template <typename T, typename S>
asim_value scalar_operand(const S& value, const Site& site)
{
    if constexpr (is_tensor<S>) return scalar<T>(value.GetValue(0, site));
    else return scalar<T>(value);
}

// A call with a scalar on either side. `reversed` is the Python call for a scalar on the left.
template <int ScalarTensor, typename D, typename A, typename B, typename... Rest>
void issue_with_scalar(const Site& site, const char* twin, const char* reversed, const D& dst, const A& a, const B& b,
                       const Rest&... rest)
{
    if constexpr (is_tensor<A> && (!is_tensor<B> || ScalarTensor == 1))
        issue(site, twin, dst, a, scalar_operand<typename A::PrimType>(b, site), rest...);
    else
        issue(site, reversed, dst, b, scalar_operand<typename B::PrimType>(a, site), rest...);
}

}  // namespace asim

namespace AscendC {

// Lets a kernel take a call's address with the vendor's signature, which has no `site`. No call can deduce `Void`.
#define ASIM_ADDRESSABLE(Name)                                                                                      \
    template <typename T, ASIM_SET_MASK, typename Void, typename... Rest>                                           \
    [[gnu::noinline]] Void Name(ASIM_LOCAL(dst), ASIM_LOCAL(src), Rest... rest)                                     \
    {                                                                                                               \
        const asim::Site caller({}, (const char*)__builtin_return_address(0), ASIM_LINE_OF_CODE);                   \
        if constexpr (isSetMask) Name<T>(dst, src, rest..., caller);                                                \
        else Name<T, false>(dst, src, rest..., caller);                                                             \
    }
#define ASIM_VECTOR_UNARY(Name, twin)                                                                               \
    template <typename T, ASIM_SET_MASK>                                                                            \
    void Name(ASIM_LOCAL(dst), ASIM_LOCAL(src), ASIM_COUNT) { asim::issue(site, "kernel." twin, dst, src, count); } \
    template <typename T, ASIM_SET_MASK>                                                                            \
    void Name(ASIM_LOCAL(dst), ASIM_LOCAL(src), ASIM_REPEATS(UnaryRepeatParams))                                    \
    { asim::issue(site, "kernel." twin, dst, src, ASIM_REPEATED); }
#define ASIM_VECTOR_ELEMENTARY(Name, twin, Config, fallback)                                                        \
    template <typename T, const Config& config = fallback>                                                          \
    void Name(ASIM_LOCAL(dst), ASIM_LOCAL(src), ASIM_COUNT)                                                         \
    { asim::issue(site, "kernel." twin, dst, src, count, asim::keyword("algo"), config.algo); }                     \
    template <typename T, ASIM_SET_MASK, const Config& config = fallback>                                           \
    void Name(ASIM_LOCAL(dst), ASIM_LOCAL(src), ASIM_REPEATS(UnaryRepeatParams))                                    \
    { asim::issue(site, "kernel." twin, dst, src, ASIM_REPEATED, asim::keyword("algo"), config.algo); }
#define ASIM_VECTOR_BINARY(Name, twin)                                                                              \
    template <typename T, ASIM_SET_MASK>                                                                            \
    void Name(ASIM_LOCAL(dst), ASIM_LOCAL(a), ASIM_LOCAL(b), ASIM_COUNT) { asim::issue(site, "kernel." twin, dst, a, b, count); } \
    template <typename T, ASIM_SET_MASK>                                                                            \
    void Name(ASIM_LOCAL(dst), ASIM_LOCAL(a), ASIM_LOCAL(b), ASIM_REPEATS(BinaryRepeatParams))                      \
    { asim::issue(site, "kernel." twin, dst, a, b, ASIM_REPEATED); }
#define ASIM_VECTOR_BITWISE(Name, twin)                                                                             \
    template <typename T, ASIM_SET_MASK>                                                                            \
    void Name(ASIM_LOCAL(dst), ASIM_LOCAL(a), ASIM_LOCAL(b), ASIM_COUNT) { asim::issue(site, "own.bitwise", twin, dst, a, b, count); } \
    template <typename T, ASIM_SET_MASK>                                                                            \
    void Name(ASIM_LOCAL(dst), ASIM_LOCAL(a), ASIM_LOCAL(b), ASIM_REPEATS(BinaryRepeatParams))                      \
    { asim::issue(site, "kernel." twin, dst, a, b, ASIM_REPEATED); }
// As above, but the sources may have another type than the destination.
#define ASIM_VECTOR_MIXED(Name, twin)                                                                               \
    template <typename T, typename U, ASIM_SET_MASK>                                                                \
    void Name(ASIM_LOCAL(dst), ASIM_LOCAL_U(a), ASIM_LOCAL_U(b), ASIM_COUNT) { asim::issue(site, "kernel." twin, dst, a, b, count); } \
    template <typename T, typename U, ASIM_SET_MASK>                                                                \
    void Name(ASIM_LOCAL(dst), ASIM_LOCAL_U(a), ASIM_LOCAL_U(b), ASIM_REPEATS(BinaryRepeatParams))                  \
    { asim::issue(site, "kernel." twin, dst, a, b, ASIM_REPEATED); }
#define ASIM_EITHER_SIDE const BinaryConfig& config = DEFAULT_BINARY_CONFIG, typename D, typename A, typename B
// The form that names the scalar's type, as `Adds<T, T, false>` does.
#define ASIM_NAMED_SCALAR(Name)                                                                                     \
    template <typename T, typename U, ASIM_SET_MASK>                                                                \
    void Name(ASIM_LOCAL(dst), ASIM_LOCAL(src), asim::Exactly<U> value, ASIM_COUNT) { Name<T, isSetMask>(dst, src, value, count, site); } \
    template <typename T, typename U, ASIM_SET_MASK>                                                                \
    void Name(ASIM_LOCAL(dst), ASIM_LOCAL(src), asim::Exactly<U> value, ASIM_REPEATS(UnaryRepeatParams))            \
    { Name<T, isSetMask>(dst, src, value, mask, repeats, params, site); }
#define ASIM_VECTOR_SCALAR(Name, twin, reversed)                                                                    \
    template <typename = BinaryDefaultType, ASIM_SET_MASK, ASIM_EITHER_SIDE>                                        \
    void Name(const LocalTensor<D>& dst, const A& a, const B& b, ASIM_COUNT)                                        \
    { asim::issue_with_scalar<config.scalarTensorIndex>(site, "kernel." twin, "kernel." reversed, dst, a, b, count); } \
    template <typename = BinaryDefaultType, ASIM_SET_MASK, ASIM_EITHER_SIDE>                                        \
    void Name(const LocalTensor<D>& dst, const A& a, const B& b, ASIM_REPEATS(UnaryRepeatParams))                   \
    { asim::issue_with_scalar<config.scalarTensorIndex>(site, "kernel." twin, "kernel." reversed, dst, a, b, ASIM_REPEATED); }
#define ASIM_VECTOR_SHIFT(Name, twin)                                                                               \
    template <typename T, ASIM_SET_MASK, typename S>                                                                \
    void Name(ASIM_LOCAL(dst), ASIM_LOCAL(src), const S& by, ASIM_COUNT) { asim::issue(site, "kernel." twin, dst, src, by, count); } \
    template <typename T, typename U>                                                                               \
    void Name(ASIM_LOCAL(dst), ASIM_LOCAL(src), ASIM_LOCAL_U(by), ASIM_COUNT) { asim::issue(site, "kernel." twin, dst, src, by, count); } \
    template <typename T, ASIM_SET_MASK>                                                                            \
    void Name(ASIM_LOCAL(dst), ASIM_LOCAL(src), int64_t by, ASIM_REPEATS(UnaryRepeatParams))                        \
    { asim::issue(site, "kernel." twin, dst, src, by, ASIM_REPEATED); }

template <typename T, typename U>
void Abs(const LocalTensor<T>& dst, const LocalTensor<asim::Complex<U>>& src, ASIM_COUNT) { asim::issue(site, "kernel.abs", dst, src, count); }
ASIM_VECTOR_UNARY(Abs, "abs") ASIM_VECTOR_UNARY(Relu, "relu") ASIM_VECTOR_UNARY(Not, "not_") ASIM_VECTOR_UNARY(Neg, "neg")
ASIM_VECTOR_ELEMENTARY(Exp, "exp", ExpConfig, DEFAULT_EXP_CONFIG)
ASIM_VECTOR_ELEMENTARY(Ln, "ln", LnConfig, DEFAULT_LN_CONFIG)
ASIM_VECTOR_ELEMENTARY(Sqrt, "sqrt", SqrtConfig, DEFAULT_SQRT_CONFIG)
ASIM_VECTOR_ELEMENTARY(Rsqrt, "rsqrt", RsqrtConfig, DEFAULT_RSQRT_CONFIG)
ASIM_VECTOR_ELEMENTARY(Reciprocal, "reciprocal", ReciprocalConfig, DEFAULT_RECIPROCAL_CONFIG)
ASIM_VECTOR_BINARY(Add, "add") ASIM_VECTOR_BINARY(Sub, "sub") ASIM_VECTOR_BINARY(Mul, "mul")
ASIM_VECTOR_BINARY(Max, "max") ASIM_VECTOR_BINARY(Min, "min") ASIM_VECTOR_BITWISE(And, "and_") ASIM_VECTOR_BITWISE(Or, "or_")
ASIM_VECTOR_BINARY(Prelu, "prelu") ASIM_VECTOR_BINARY(AbsSub, "abs_sub") ASIM_VECTOR_BINARY(FusedAbsSub, "abs_sub")
ASIM_VECTOR_BINARY(FusedMulAdd, "fused_mul_add")
ASIM_VECTOR_BINARY(AddRelu, "add_relu") ASIM_VECTOR_BINARY(SubRelu, "sub_relu")
ASIM_VECTOR_BINARY(MulAddRelu, "mul_add_relu") ASIM_VECTOR_BINARY(FusedMulAddRelu, "mul_add_relu")
ASIM_VECTOR_MIXED(MulAddDst, "mul_add_dst") ASIM_VECTOR_MIXED(ExpSub, "exp_sub") ASIM_VECTOR_MIXED(FusedExpSub, "exp_sub")
ASIM_VECTOR_MIXED(AddReluCast, "add_relu_cast") ASIM_VECTOR_MIXED(SubReluCast, "sub_relu_cast")
ASIM_VECTOR_MIXED(MulCast, "mul_cast") ASIM_VECTOR_MIXED(AddDeqRelu, "add_deq_relu")
ASIM_VECTOR_SCALAR(Adds, "adds", "adds") ASIM_VECTOR_SCALAR(Muls, "muls", "muls")
ASIM_VECTOR_SCALAR(Maxs, "maxs", "maxs") ASIM_VECTOR_SCALAR(Mins, "mins", "mins")
ASIM_VECTOR_SCALAR(Ands, "ands", "ands") ASIM_VECTOR_SCALAR(Ors, "ors", "ors")
ASIM_VECTOR_SCALAR(Subs, "subs", "subs_from") ASIM_VECTOR_SCALAR(Divs, "divs", "divs_into")
ASIM_VECTOR_SCALAR(LeakyRelu, "leaky_relu", "leaky_relu")
ASIM_VECTOR_SHIFT(ShiftLeft, "shift_left") ASIM_VECTOR_SHIFT(ShiftRight, "shift_right")
ASIM_NAMED_SCALAR(Adds) ASIM_NAMED_SCALAR(Muls) ASIM_NAMED_SCALAR(Maxs) ASIM_NAMED_SCALAR(Mins)
ASIM_NAMED_SCALAR(LeakyRelu) ASIM_NAMED_SCALAR(ShiftLeft) ASIM_NAMED_SCALAR(ShiftRight)

template <typename T, ASIM_SET_MASK>
void ShiftRight(ASIM_LOCAL(dst), ASIM_LOCAL(src), int64_t by, asim::Mask mask, int64_t repeats,
                const UnaryRepeatParams& params, bool rounds, ASIM_SITE)
{
    if (rounds && std::is_signed_v<T>) asim::refuse(site, "unsupported", "ShiftRight with roundEn is not supported");
    ShiftRight<T, isSetMask>(dst, src, by, mask, repeats, params, site);
}

template <typename T, const DivConfig& config = DEFAULT_DIV_CONFIG>
void Div(ASIM_LOCAL(dst), ASIM_LOCAL(a), ASIM_LOCAL(b), ASIM_COUNT)
{
    asim::issue(site, "kernel.div", dst, a, b, count, asim::keyword("algo"), config.algo);
}
template <typename T, ASIM_SET_MASK, const DivConfig& config = DEFAULT_DIV_CONFIG>
void Div(ASIM_LOCAL(dst), ASIM_LOCAL(a), ASIM_LOCAL(b), ASIM_REPEATS(BinaryRepeatParams))
{
    asim::issue(site, "kernel.div", dst, a, b, ASIM_REPEATED, asim::keyword("algo"), config.algo);
}

ASIM_ADDRESSABLE(Add) ASIM_ADDRESSABLE(Sub) ASIM_ADDRESSABLE(Mul) ASIM_ADDRESSABLE(Div) ASIM_ADDRESSABLE(Max)
ASIM_ADDRESSABLE(Min) ASIM_ADDRESSABLE(And) ASIM_ADDRESSABLE(Or) ASIM_ADDRESSABLE(Not) ASIM_ADDRESSABLE(Neg)
ASIM_ADDRESSABLE(Abs) ASIM_ADDRESSABLE(Relu) ASIM_ADDRESSABLE(Exp) ASIM_ADDRESSABLE(Ln) ASIM_ADDRESSABLE(Sqrt)
ASIM_ADDRESSABLE(Rsqrt) ASIM_ADDRESSABLE(Reciprocal) ASIM_ADDRESSABLE(Adds) ASIM_ADDRESSABLE(Muls)
ASIM_ADDRESSABLE(Maxs) ASIM_ADDRESSABLE(Mins)

template <typename T, typename U, ASIM_SET_MASK>
void Axpy(ASIM_LOCAL(dst), ASIM_LOCAL_U(src), asim::Exactly<U> factor, ASIM_COUNT)
{
    asim::issue(site, "kernel.axpy", dst, src, asim::scalar<U>(factor), count);
}
template <typename T, typename U, ASIM_SET_MASK>
void Axpy(ASIM_LOCAL(dst), ASIM_LOCAL_U(src), asim::Exactly<U> factor, ASIM_REPEATS(UnaryRepeatParams))
{
    asim::issue(site, "kernel.axpy", dst, src, asim::scalar<U>(factor), ASIM_REPEATED);
}

template <typename T>
void Mull(ASIM_LOCAL(low), ASIM_LOCAL(high), ASIM_LOCAL(a), ASIM_LOCAL(b), ASIM_COUNT)
{
    asim::issue(site, "kernel.mull", low, high, a, b, count);
}

// Conversion

template <typename T, typename U, ASIM_SET_MASK>
void Cast(ASIM_LOCAL(dst), ASIM_LOCAL_U(src), RoundMode round, ASIM_COUNT) { asim::issue(site, "kernel.cast", dst, src, round, count); }
template <typename T, typename U, ASIM_SET_MASK>
void Cast(ASIM_LOCAL(dst), ASIM_LOCAL_U(src), RoundMode round, ASIM_REPEATS(UnaryRepeatParams))
{
    asim::issue(site, "kernel.cast", dst, src, round, ASIM_REPEATED);
}

template <typename T, RoundMode round>
void Truncate(ASIM_LOCAL(dst), ASIM_LOCAL(src), ASIM_COUNT) { asim::issue(site, "kernel.truncate", dst, src, round, count); }

#define ASIM_VECTOR_MULS_CAST(Name)                                                         \
    template <typename = BinaryDefaultType, typename = BinaryDefaultType, ASIM_EITHER_SIDE> \
    void Name(const LocalTensor<D>& dst, const A& a, const B& b, ASIM_COUNT)                \
    { asim::issue_with_scalar<config.scalarTensorIndex>(site, "kernel.muls_cast", "kernel.muls_cast", dst, a, b, count); }
ASIM_VECTOR_MULS_CAST(MulsCast) ASIM_VECTOR_MULS_CAST(FusedMulsCast)

inline void SetDeqScale(half scale, ASIM_SITE) { asim::issue(site, "kernel.set_deq_scale", asim::scalar<half>(scale)); }

#define ASIM_DEQUANTISE(Name)                                                                                       \
    template <typename T, typename U, bool = true, bool = true>                                                     \
    void Name(ASIM_LOCAL(dst), ASIM_LOCAL_U(src), ASIM_COUNT)                                                       \
    {                                                                                                               \
        if (sizeof(U) != 4) asim::refuse(site, "unsupported", "CastDequant is supported only from int32_t to half"); \
        Cast(dst, src, RoundMode::CAST_NONE, count, site);                                                          \
    }
ASIM_DEQUANTISE(CastDequant) ASIM_DEQUANTISE(CastDeq)

// Filling and copying

template <typename T, ASIM_SET_MASK>
void Duplicate(ASIM_LOCAL(dst), asim::Exactly<T> value, ASIM_COUNT)
{
    asim::issue(site, "kernel.duplicate", dst, asim::scalar<T>(value), count);
}
template <typename T>
void Duplicate(ASIM_LOCAL(dst), ASIM_LOCAL(src), ASIM_COUNT)
{
    if constexpr (__NPU_ARCH__ == 3510) asim::issue(site, "kernel.duplicate", dst, src, count);
    else Duplicate(dst, src.GetValue(0, site), count, site);
}
template <typename T, ASIM_SET_MASK>
void Duplicate(ASIM_LOCAL(dst), asim::Exactly<T> value, asim::Mask mask, int64_t repeats, uint16_t blockStride,
               uint8_t repeatStride, ASIM_SITE)
{
    asim::issue(site, "kernel.duplicate", dst, asim::scalar<T>(value), mask.given(isSetMask), repeats, blockStride, repeatStride);
}

template <typename T>
void CreateVecIndex(ASIM_LOCAL(dst), asim::Exactly<T> first, ASIM_COUNT)
{
    asim::issue(site, "kernel.create_vec_index", dst, asim::scalar<T>(first), count);
}
template <typename T>
void CreateVecIndex(ASIM_LOCAL(dst), asim::Exactly<T> first, asim::Mask mask, int64_t repeats, uint16_t blockStride,
                    uint8_t repeatStride, ASIM_SITE)
{
    asim::issue(site, "kernel.create_vec_index", dst, asim::scalar<T>(first), mask.value, repeats, blockStride, repeatStride);
}

#if __NPU_ARCH__ == 3510  // kernels for the other chips define a Copy of this form themselves
template <typename T, ASIM_SET_MASK>
void Copy(ASIM_LOCAL(dst), ASIM_LOCAL(src), ASIM_COUNT) { asim::issue(site, "kernel.copy", dst, src, count); }
#endif
template <typename T, ASIM_SET_MASK>
void Copy(ASIM_LOCAL(dst), ASIM_LOCAL(src), ASIM_REPEATS(CopyRepeatParams)) { asim::issue(site, "kernel.copy", dst, src, ASIM_REPEATED); }

template <typename T>
void Brcb(ASIM_LOCAL(dst), ASIM_LOCAL(src), int64_t repeats, const BrcbRepeatParams& params, ASIM_SITE)
{
    asim::issue(site, "kernel.brcb", dst, src, repeats, params);
}

}  // namespace AscendC
