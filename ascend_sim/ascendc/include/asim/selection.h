// The tensor-level comparisons, and Select.
#pragma once

namespace asim {

// The equivalent comparison with the operands swapped.
constexpr AscendC::CMPMODE mirrored(AscendC::CMPMODE mode)
{
    using M = AscendC::CMPMODE;
    return mode == M::LT ? M::GT : mode == M::GT ? M::LT : mode == M::LE ? M::GE : mode == M::GE ? M::LE : mode;
}

template <int ScalarTensor, typename D, typename A, typename B, typename... Extent>
void compare_with_scalar(const Site& site, const D& dst, const A& a, const B& b, AscendC::CMPMODE mode, const Extent&... extent)
{
    constexpr bool in_order = is_tensor<A> && (!is_tensor<B> || ScalarTensor == 1);
    issue_with_scalar<ScalarTensor>(site, "kernel.compares", "kernel.compares", dst, a, b, in_order ? mode : mirrored(mode), extent...);
}

template <int ScalarTensor, typename T, typename Bits, typename A, typename B, typename... Extent>
void select(const Site& site, const AscendC::LocalTensor<T>& dst, const Bits& bits, const A& a, const B& b,
            AscendC::SELMODE mode, const Extent&... extent)
{
    const bool has_scalar = mode == AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE;
    const bool is_first = !is_tensor<A> || (is_tensor<B> && has_scalar && ScalarTensor == 0);
    const auto operand = [&](const auto& each, bool is_scalar) {
        if constexpr (is_tensor<std::decay_t<decltype(each)>>)
            if (!is_scalar) return describe(each);
        return scalar_operand<T>(each, site);
    };
    issue(site, "kernel.select", dst, bits, operand(a, is_first), operand(b, has_scalar && !is_first), mode, extent...);
}

}  // namespace asim

namespace AscendC {

template <typename T, typename U, ASIM_SET_MASK>
void Compare(ASIM_LOCAL_U(dst), ASIM_LOCAL(a), ASIM_LOCAL(b), CMPMODE mode, ASIM_COUNT)
{
    asim::issue(site, "kernel.compare", dst, a, b, mode, count);
}
template <typename T, typename U, ASIM_SET_MASK>
void Compare(ASIM_LOCAL_U(dst), ASIM_LOCAL(a), ASIM_LOCAL(b), CMPMODE mode, ASIM_REPEATS(BinaryRepeatParams))
{
    asim::issue(site, "kernel.compare", dst, a, b, mode, ASIM_REPEATED);
}

#define ASIM_VECTOR_COMPARES(Name)                                                                                \
    template <typename = BinaryDefaultType, typename = BinaryDefaultType, ASIM_SET_MASK, ASIM_EITHER_SIDE>        \
    void Name(const LocalTensor<D>& dst, const A& a, const B& b, CMPMODE mode, ASIM_COUNT)                        \
    { asim::compare_with_scalar<config.scalarTensorIndex>(site, dst, a, b, mode, count); }                        \
    template <typename = BinaryDefaultType, typename = BinaryDefaultType, ASIM_SET_MASK, ASIM_EITHER_SIDE>        \
    void Name(const LocalTensor<D>& dst, const A& a, const B& b, CMPMODE mode, ASIM_REPEATS(UnaryRepeatParams))   \
    { asim::compare_with_scalar<config.scalarTensorIndex>(site, dst, a, b, mode, ASIM_REPEATED); }
ASIM_VECTOR_COMPARES(Compares) ASIM_VECTOR_COMPARES(CompareScalar)

template <typename = BinaryDefaultType, typename = BinaryDefaultType, ASIM_EITHER_SIDE, typename U>
void Select(const LocalTensor<D>& dst, ASIM_LOCAL_U(bits), const A& a, const B& b, SELMODE mode, ASIM_COUNT)
{
    asim::select<config.scalarTensorIndex>(site, dst, bits, a, b, mode, count);
}
template <typename = BinaryDefaultType, typename = BinaryDefaultType, ASIM_SET_MASK, ASIM_EITHER_SIDE, typename U>
void Select(const LocalTensor<D>& dst, ASIM_LOCAL_U(bits), const A& a, const B& b, SELMODE mode, ASIM_REPEATS(BinaryRepeatParams))
{
    asim::select<config.scalarTensorIndex>(site, dst, bits, a, b, mode, ASIM_REPEATED);
}

// Through the CMPMASK register

template <typename T, ASIM_SET_MASK>
void Compare(ASIM_LOCAL(a), ASIM_LOCAL(b), CMPMODE mode, asim::Mask mask, const BinaryRepeatParams& params, ASIM_SITE)
{
    asim::issue(site, "kernel.compare", nullptr, a, b, mode, mask.given(isSetMask), 1, params);
}

template <typename T, SELMODE mode>
void Select(ASIM_LOCAL(dst), ASIM_LOCAL(a), ASIM_LOCAL(b), int64_t repeats, const BinaryRepeatParams& params, ASIM_SITE)
{
    if (mode != SELMODE::VSEL_CMPMASK_SPR) asim::refuse(site, "unsupported", "Select with an address in CMPMASK is not supported");
    asim::issue(site, "kernel.select", dst, nullptr, a, b, mode, nullptr, repeats, params);
}

template <typename T> void GetCmpMask(ASIM_LOCAL(dst), ASIM_SITE) { asim::issue(site, "kernel.get_cmp_mask", dst); }
template <typename T> void SetCmpMask(ASIM_LOCAL(src), ASIM_SITE) { asim::issue(site, "kernel.set_cmp_mask", src); }

}  // namespace AscendC

namespace asim {

// The right side of `dst = a + b` or `dst = a < b`.
template <typename T>
struct Expression {
    using IsExpression = void;
    const char* twin;
    const char* comparison;
    AscendC::LocalTensor<T> a, b;
    Site site;

    template <typename D>
    void store(const D& dst) const
    {
        if (comparison) issue(site, twin, dst, a, b, comparison, a.GetSize());
        else issue(site, twin, dst, a, b, dst.GetSize());
    }
};

template <typename T>
struct Operand {
    const AscendC::LocalTensor<T>& tensor;
    Site site;
    Operand(const AscendC::LocalTensor<T>& tensor, ASIM_SITE) : tensor(tensor), site(site) {}
};

}  // namespace asim

namespace AscendC {

#define ASIM_TENSOR_OPERATOR(op, twin, comparison)                                   \
    template <typename T>                                                            \
    asim::Expression<T> operator op(ASIM_LOCAL(a), asim::Exactly<asim::Operand<T>> b) \
    { return {"kernel." twin, comparison, a, b.tensor, b.site}; }
ASIM_TENSOR_OPERATOR(+, "add", nullptr) ASIM_TENSOR_OPERATOR(-, "sub", nullptr) ASIM_TENSOR_OPERATOR(*, "mul", nullptr)
ASIM_TENSOR_OPERATOR(/, "div", nullptr) ASIM_TENSOR_OPERATOR(&, "and_", nullptr) ASIM_TENSOR_OPERATOR(|, "or_", nullptr)
ASIM_TENSOR_OPERATOR(<, "compare", "LT") ASIM_TENSOR_OPERATOR(<=, "compare", "LE") ASIM_TENSOR_OPERATOR(==, "compare", "EQ")
ASIM_TENSOR_OPERATOR(>, "compare", "GT") ASIM_TENSOR_OPERATOR(>=, "compare", "GE") ASIM_TENSOR_OPERATOR(!=, "compare", "NE")

}  // namespace AscendC
