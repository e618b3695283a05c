// AscendC::Reg: calls between registers. A leading type argument only repeats the registers' type.
#pragma once

namespace AscendC::Reg {

struct ExpSpecificMode {
    MaskMergeMode mrgMode = MaskMergeMode::ZEROING;
    ExpAlgo algo = ExpAlgo::INTRINSIC;
};
struct DivSpecificMode {
    MaskMergeMode mrgMode = MaskMergeMode::ZEROING;
    bool precisionMode = false;
    DivAlgo algo = DivAlgo::INTRINSIC;
};
struct SqrtSpecificMode {
    MaskMergeMode mrgMode = MaskMergeMode::ZEROING;
    bool precisionMode = false;
    SqrtAlgo algo = SqrtAlgo::INTRINSIC;
};
using LnSpecificMode = ExpSpecificMode;
using LogSpecificMode = ExpSpecificMode;
using Log2SpecificMode = ExpSpecificMode;
using Log10SpecificMode = ExpSpecificMode;

}  // namespace AscendC::Reg

namespace asim {

inline AscendC::Reg::MaskMergeMode merging(AscendC::Reg::MaskMergeMode mode) { return mode; }
template <typename Mode> AscendC::Reg::MaskMergeMode merging(const Mode* mode) { return mode->mrgMode; }

template <typename T> AscendC::ExpAlgo algorithm(AscendC::Reg::MaskMergeMode) { return {}; }
template <typename T> AscendC::ExpAlgo algorithm(const AscendC::Reg::ExpSpecificMode* mode) { return mode->algo; }
template <typename T> AscendC::DivAlgo algorithm(const AscendC::Reg::DivSpecificMode* mode)
{
    return mode->precisionMode && std::is_same_v<T, float> ? AscendC::DivAlgo::PRECISION_0ULP_FTZ_TRUE : mode->algo;
}
template <typename T> AscendC::SqrtAlgo algorithm(const AscendC::Reg::SqrtSpecificMode* mode)
{
    return mode->precisionMode && std::is_same_v<T, float> ? AscendC::SqrtAlgo::PRECISION_0ULP_FTZ_FALSE : mode->algo;
}

}  // namespace asim

namespace AscendC::Reg {

#define ASIM_T typename T = DefaultType
#define ASIM_U typename U = DefaultType
#define ASIM_MODE MaskMergeMode mode = MaskMergeMode::ZEROING
#define ASIM_MASKED const MaskReg& mask, ASIM_SITE
#define ASIM_SCALAR(value) asim::scalar<typename R::ActualT>(value)

#define ASIM_UNARY(Name, twin)                                 \
    template <ASIM_T, ASIM_MODE, typename R>                   \
    void Name(R& dst, const R& src, ASIM_MASKED) { asim::issue(site, "micro." twin, dst, src, mask, mode); }
#define ASIM_BINARY(Name, twin)                                \
    template <ASIM_T, ASIM_MODE, typename R>                   \
    void Name(R& dst, const R& a, const R& b, ASIM_MASKED) { asim::issue(site, "micro." twin, dst, a, b, mask, mode); }
#define ASIM_WITH_SCALAR(Name, twin, converted)                \
    template <ASIM_T, typename S, ASIM_MODE, typename R>       \
    void Name(R& dst, const R& src, S value, ASIM_MASKED) { asim::issue(site, "micro." twin, dst, src, converted, mask, mode); }
#define ASIM_SHIFT(Name, twin)                                 \
    template <ASIM_T, ASIM_U, ASIM_MODE, typename R, typename S> \
    void Name(R& dst, const R& src, const S& by, ASIM_MASKED) { asim::issue(site, "micro." twin, dst, src, by, mask, mode); }
#define ASIM_VARIANT asim::merging(mode), asim::keyword("algo"), asim::algorithm<typename R::ActualT>(mode)
#define ASIM_ELEMENTARY(Name, twin)                                     \
    template <ASIM_T, auto mode = MaskMergeMode::ZEROING, typename R>   \
    void Name(R& dst, const R& src, ASIM_MASKED) { asim::issue(site, "micro." twin, dst, src, mask, ASIM_VARIANT); }
#define ASIM_CARRY_OUT(Name, twin)                                      \
    template <ASIM_T, typename R>                                       \
    void Name(MaskReg& carry, R& dst, const R& a, const R& b, ASIM_MASKED) { asim::issue(site, "micro." twin, carry, dst, a, b, mask); }
#define ASIM_CARRY_THROUGH(Name, twin)                                                    \
    template <ASIM_T, typename R>                                                         \
    void Name(MaskReg& carry, R& dst, const R& a, const R& b, const MaskReg& in, ASIM_MASKED) \
    { asim::issue(site, "micro." twin, carry, dst, a, b, in, mask); }

ASIM_BINARY(Add, "add") ASIM_BINARY(Sub, "sub") ASIM_BINARY(Mul, "mul")
ASIM_BINARY(Max, "max") ASIM_BINARY(Min, "min") ASIM_BINARY(Prelu, "prelu")
ASIM_BINARY(AbsSub, "abs_sub") ASIM_BINARY(FusedAbsSub, "abs_sub")
ASIM_BINARY(MulAddDst, "mul_add_dst") ASIM_BINARY(Mula, "mul_add_dst")
ASIM_BINARY(MulDstAdd, "mul_dst_add") ASIM_BINARY(FusedMulDstAdd, "mul_dst_add")
ASIM_BINARY(And, "and_") ASIM_BINARY(Or, "or_") ASIM_BINARY(Xor, "xor") ASIM_UNARY(Not, "not_")
ASIM_BINARY(MaskAnd, "and_") ASIM_BINARY(MaskOr, "or_") ASIM_BINARY(MaskXor, "xor") ASIM_UNARY(MaskNot, "not_")
ASIM_UNARY(Abs, "abs") ASIM_UNARY(Neg, "neg") ASIM_UNARY(Relu, "relu")
ASIM_WITH_SCALAR(Adds, "adds", ASIM_SCALAR(value)) ASIM_WITH_SCALAR(Muls, "muls", ASIM_SCALAR(value))
ASIM_WITH_SCALAR(Maxs, "maxs", ASIM_SCALAR(value)) ASIM_WITH_SCALAR(Mins, "mins", ASIM_SCALAR(value))
ASIM_WITH_SCALAR(Axpy, "axpy", ASIM_SCALAR(value)) ASIM_WITH_SCALAR(LeakyRelu, "leaky_relu", ASIM_SCALAR(value))
ASIM_WITH_SCALAR(ShiftLefts, "shift_lefts", value) ASIM_WITH_SCALAR(ShiftRights, "shift_rights", value)
ASIM_SHIFT(ShiftLeft, "shift_left") ASIM_SHIFT(ShiftRight, "shift_right")
ASIM_ELEMENTARY(Exp, "exp") ASIM_ELEMENTARY(Sqrt, "sqrt") ASIM_ELEMENTARY(Ln, "ln") ASIM_ELEMENTARY(Log, "ln")
ASIM_ELEMENTARY(Log2, "log2") ASIM_ELEMENTARY(Log10, "log10")
ASIM_CARRY_OUT(Add, "add_carry_out") ASIM_CARRY_OUT(AddCarryOut, "add_carry_out")
ASIM_CARRY_OUT(Sub, "sub_carry_out") ASIM_CARRY_OUT(SubCarryOut, "sub_carry_out")
ASIM_CARRY_THROUGH(AddC, "add_c") ASIM_CARRY_THROUGH(AddCarryOuts, "add_c")
ASIM_CARRY_THROUGH(SubC, "sub_c") ASIM_CARRY_THROUGH(SubCarryOuts, "sub_c")

template <ASIM_T, auto mode = MaskMergeMode::ZEROING, typename R>
void Div(R& dst, const R& a, const R& b, ASIM_MASKED) { asim::issue(site, "micro.div", dst, a, b, mask, ASIM_VARIANT); }

template <ASIM_T, ASIM_U, ASIM_MODE, typename R, typename S, typename = std::enable_if_t<!std::is_same_v<R, S>>>
void Abs(R& dst, const S& complex, ASIM_MASKED) { asim::issue(site, "micro.abs", dst, complex, mask, mode); }

template <ASIM_T, typename R>
void Mull(R& low, R& high, const R& a, const R& b, ASIM_MASKED) { asim::issue(site, "micro.mull", low, high, a, b, mask); }

#define ASIM_EXP_SUB(Name)                                                                             \
    template <ASIM_T, ASIM_U, RegLayout layout = RegLayout::ZERO, ASIM_MODE, typename R, typename S>   \
    void Name(R& dst, const S& a, const S& b, ASIM_MASKED) { asim::issue(site, "micro.exp_sub", dst, a, b, mask, layout); }
#define ASIM_MULS_CAST(Name)                                                                           \
    template <ASIM_T, ASIM_U, typename S, RegLayout layout = RegLayout::ZERO, typename D, typename R>  \
    void Name(D& dst, const R& src, S value, ASIM_MASKED)                                              \
    { asim::issue(site, "micro.muls_cast", dst, src, ASIM_SCALAR(value), mask, layout); }
ASIM_EXP_SUB(ExpSub) ASIM_EXP_SUB(FusedExpSub) ASIM_MULS_CAST(MulsCast) ASIM_MULS_CAST(FusedMulsCast)

inline constexpr CastTrait castTrait{RegLayout::ZERO, SatMode::NO_SAT, MaskMergeMode::ZEROING, RoundMode::CAST_RINT};

template <ASIM_T, ASIM_U, const CastTrait& trait = castTrait, typename R, typename S>
void Cast(R& dst, const S& src, ASIM_MASKED)
{
    asim::issue(site, "own.cast_register", dst, src, mask, trait.layoutMode, trait.satMode, trait.mrgMode, trait.roundMode);
}

template <ASIM_T, RoundMode round = RoundMode::CAST_NONE, ASIM_MODE, typename R>
void Truncate(R& dst, const R& src, ASIM_MASKED) { asim::issue(site, "micro.truncate", dst, src, mask, round); }

// Comparison and selection

template <ASIM_T, CMPMODE mode = CMPMODE::EQ, typename R>
void Compare(MaskReg& dst, const R& a, const R& b, ASIM_MASKED) { asim::issue(site, "micro.compare", dst, a, b, mask, mode); }

#define ASIM_COMPARES(Name)                                               \
    template <ASIM_T, CMPMODE mode = CMPMODE::EQ, typename R, typename S> \
    void Name(MaskReg& dst, const R& src, S value, ASIM_MASKED)           \
    { asim::issue(site, "micro.compares", dst, src, ASIM_SCALAR(value), mask, mode); }
#define ASIM_SELECT(Name)         \
    template <ASIM_T, typename R> \
    void Name(R& dst, const R& a, const R& b, ASIM_MASKED) { asim::issue(site, "micro.select", dst, a, b, mask); }
ASIM_COMPARES(Compares) ASIM_COMPARES(CompareScalar) ASIM_SELECT(Select) ASIM_SELECT(MaskSel)

// Filling and moving

template <ASIM_T, typename S, typename R>
void Duplicate(R& dst, S value, ASIM_SITE) { asim::issue(site, "micro.duplicate", dst, ASIM_SCALAR(value)); }

template <ASIM_T, ASIM_MODE, typename S, typename R, typename = std::enable_if_t<!std::is_same_v<R, S>>>
void Duplicate(R& dst, const S& value, ASIM_MASKED) { asim::issue(site, "micro.duplicate", dst, ASIM_SCALAR(value), mask, mode); }

template <ASIM_T, HighLowPart lane = HighLowPart::LOWEST, ASIM_MODE, typename R>
void Duplicate(R& dst, const R& src, ASIM_MASKED) { asim::issue(site, "micro.duplicate", dst, src, mask, mode, lane); }

template <ASIM_T, IndexOrder order = IndexOrder::INCREASE_ORDER, typename S, typename R>
void Arange(R& dst, S start, ASIM_SITE) { asim::issue(site, "micro.arange", dst, ASIM_SCALAR(start), order); }

#define ASIM_MOVE(Name)                                                                                      \
    template <ASIM_T, MaskMergeMode mode = MaskMergeMode::MERGING, typename R>                               \
    void Name(R& dst, const R& src, ASIM_MASKED) { asim::issue(site, "micro.move", dst, src, mask, mode); }  \
    template <ASIM_T, typename R>                                                                            \
    void Name(R& dst, const R& src, ASIM_SITE) { asim::issue(site, "micro.move", dst, src); }
#define ASIM_ZIP(Name, twin)                                                                                   \
    template <ASIM_T, typename R>                                                                              \
    void Name(R& dst0, R& dst1, const R& a, const R& b, ASIM_SITE)                                             \
    {                                                                                                          \
        if constexpr (std::is_same_v<R, MaskReg>) asim::issue(site, "micro." twin, dst0, dst1, a, b, asim::type<T>()); \
        else asim::issue(site, "micro." twin, dst0, dst1, a, b);                                               \
    }
#define ASIM_RESIZE(Name, twin)                                                                               \
    template <HighLowPart part = HighLowPart::LOWEST>                                                         \
    void Name(MaskReg& dst, const MaskReg& src, ASIM_SITE) { asim::issue(site, "micro." twin, dst, src, part); } \
    template <ASIM_T, ASIM_U, HighLowPart part = HighLowPart::LOWEST, typename R, typename S>                 \
    void Name(R& dst, const S& src, ASIM_SITE) { asim::issue(site, "micro." twin, dst, src, part); }
#define ASIM_SQUEEZE(Name)                                                              \
    template <ASIM_T, GatherMaskMode store = GatherMaskMode::NO_STORE_REG, typename R>  \
    void Name(R& dst, const R& src, ASIM_MASKED) { asim::issue(site, "micro.squeeze", dst, src, mask, store); }
#define ASIM_UNSQUEEZE(Name) \
    template <ASIM_T, typename R> void Name(R& dst, ASIM_MASKED) { asim::issue(site, "micro.unsqueeze", dst, mask); }
ASIM_MOVE(Move) ASIM_MOVE(Copy) ASIM_MOVE(MaskMov)
ASIM_ZIP(Interleave, "interleave") ASIM_ZIP(MaskInterleave, "interleave")
ASIM_ZIP(DeInterleave, "de_interleave") ASIM_ZIP(MaskDeInterleave, "de_interleave")
ASIM_RESIZE(Pack, "pack") ASIM_RESIZE(MaskPack, "pack") ASIM_RESIZE(UnPack, "unpack") ASIM_RESIZE(MaskUnPack, "unpack")
ASIM_SQUEEZE(Squeeze) ASIM_SQUEEZE(GatherMask) ASIM_UNSQUEEZE(Unsqueeze) ASIM_UNSQUEEZE(PrefixSum)

template <ASIM_T, ASIM_U, typename R, typename S>
void Gather(R& dst, const R& src, const S& index, ASIM_SITE) { asim::issue(site, "micro.gather", dst, src, index); }

template <ASIM_T, int16_t part, typename R>
void MaskGenWithRegTensor(MaskReg& dst, const R& src, ASIM_SITE)
{
    using Lane = std::conditional_t<std::is_same_v<T, DefaultType>, typename R::ActualT, T>;
    asim::issue(site, "micro.mask_gen_with_reg_tensor", dst, src, part, asim::type<Lane>());
}

// Reductions

template <ReduceType kind = ReduceType::SUM, ASIM_T, ASIM_U, ASIM_MODE, typename R, typename S>
void Reduce(R& dst, const S& src, ASIM_MASKED) { asim::issue(site, "micro.reduce", dst, src, mask, kind); }

template <ReduceType kind = ReduceType::SUM, ASIM_T, ASIM_MODE, typename R, typename S>
void ReduceDataBlock(R& dst, const S& src, ASIM_MASKED) { asim::issue(site, "micro.reduce_data_block", dst, src, mask, kind); }

template <PairReduce kind = PairReduce::SUM, ASIM_T, ASIM_MODE, typename R>
void PairReduceElem(R& dst, const R& src, ASIM_MASKED) { asim::issue(site, "micro.pair_reduce_elem", dst, src, mask); }

#define ASIM_REDUCTION(Name, twin, kind)                  \
    template <ASIM_T, ASIM_MODE, typename R, typename S>  \
    void Name(R& dst, const S& src, ASIM_MASKED) { asim::issue(site, "micro." twin, dst, src, mask, ReduceType::kind); }
ASIM_REDUCTION(ReduceSum, "reduce", SUM) ASIM_REDUCTION(ReduceSumWithDataBlock, "reduce_data_block", SUM)
ASIM_REDUCTION(ReduceMax, "reduce", MAX) ASIM_REDUCTION(ReduceMaxWithDataBlock, "reduce_data_block", MAX)
ASIM_REDUCTION(ReduceMin, "reduce", MIN) ASIM_REDUCTION(ReduceMinWithDataBlock, "reduce_data_block", MIN)
ASIM_REDUCTION(PairReduceSum, "pair_reduce_elem", SUM)

template <typename T, typename U, ASIM_MODE, typename R, typename S>
void ReduceSum(R& dst, const S& src, ASIM_MASKED) { asim::issue(site, "micro.reduce", dst, src, mask, ReduceType::SUM); }

template <ASIM_T, ASIM_U, HistogramsBinType bins, HistogramsType kind, typename S, typename R>
void Histograms(R& dst, const S& src, ASIM_MASKED) { asim::issue(site, "micro.histograms", dst, src, mask, bins, kind); }

}  // namespace AscendC::Reg
