// The tensor-level reductions, under their present and their older names.
#pragma once

namespace AscendC {

ASIM_ENUM(ReduceOrder, ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX)

#define ASIM_STRIDES int64_t dstRepStride, int64_t srcBlkStride, int64_t srcRepStride
#define ASIM_STRIDED_BY dstRepStride, srcBlkStride, srcRepStride

template <ReduceType kind, typename T, typename U, ASIM_SET_MASK>
void ReduceRepeat(ASIM_LOCAL(dst), ASIM_LOCAL_U(src), asim::Mask mask, int64_t repeats, ASIM_STRIDES,
                  ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, ASIM_SITE)
{
    asim::state(site).has_extreme = false;
    if constexpr (kind == ReduceType::SUM)
        asim::issue(site, "kernel.whole_reduce_sum", dst, src, mask.given(isSetMask), repeats, ASIM_STRIDED_BY);
    else
        asim::issue(site, kind == ReduceType::MAX ? "kernel.whole_reduce_max" : "kernel.whole_reduce_min", dst, src,
                    mask.given(isSetMask), repeats, ASIM_STRIDED_BY, order);
}

template <ReduceType kind, typename T, typename U, ASIM_SET_MASK>
void ReduceDataBlock(ASIM_LOCAL(dst), ASIM_LOCAL_U(src), asim::Mask mask, int64_t repeats, ASIM_STRIDES, ASIM_SITE)
{
    constexpr const char* twins[] = {"kernel.block_reduce_sum", "kernel.block_reduce_max", "kernel.block_reduce_min"};
    asim::issue(site, twins[int(kind)], dst, src, repeats, mask.given(isSetMask), ASIM_STRIDED_BY);
}

template <ReduceType kind, typename T, typename U, ASIM_SET_MASK>
void ReducePairElem(ASIM_LOCAL(dst), ASIM_LOCAL_U(src), asim::Mask mask, int64_t repeats, ASIM_STRIDES, ASIM_SITE)
{
    static_assert(kind == ReduceType::SUM, "ReducePairElem has only SUM");
    asim::issue(site, "kernel.pair_reduce_sum", dst, src, repeats, mask.given(isSetMask), ASIM_STRIDED_BY);
}

#define ASIM_WHOLE_REDUCE(Name, kind)                                                                  \
    template <typename T, ASIM_SET_MASK>                                                               \
    void Name(ASIM_LOCAL(dst), ASIM_LOCAL(src), asim::Mask mask, int64_t repeats, ASIM_STRIDES,        \
              ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, ASIM_SITE)                           \
    { ReduceRepeat<ReduceType::kind, T, T, isSetMask>(dst, src, mask, repeats, ASIM_STRIDED_BY, order, site); }
#define ASIM_PART_REDUCE(Name, Present, kind)                                                               \
    template <typename T, ASIM_SET_MASK>                                                                    \
    void Name(ASIM_LOCAL(dst), ASIM_LOCAL(src), int64_t repeats, asim::Mask mask, ASIM_STRIDES, ASIM_SITE)  \
    { Present<ReduceType::kind, T, T, isSetMask>(dst, src, mask, repeats, ASIM_STRIDED_BY, site); }
ASIM_WHOLE_REDUCE(WholeReduceSum, SUM) ASIM_WHOLE_REDUCE(WholeReduceMax, MAX) ASIM_WHOLE_REDUCE(WholeReduceMin, MIN)
ASIM_PART_REDUCE(BlockReduceSum, ReduceDataBlock, SUM) ASIM_PART_REDUCE(BlockReduceMax, ReduceDataBlock, MAX)
ASIM_PART_REDUCE(BlockReduceMin, ReduceDataBlock, MIN) ASIM_PART_REDUCE(PairReduceSum, ReducePairElem, SUM)

template <typename T, ASIM_SET_MASK>
void RepeatReduceSum(ASIM_LOCAL(dst), ASIM_LOCAL(src), int64_t repeats, asim::Mask mask, int64_t, int64_t srcBlkStride,
                     int64_t dstRepStride, int64_t srcRepStride, ASIM_SITE)
{
    WholeReduceSum<T, isSetMask>(dst, src, mask, repeats, ASIM_STRIDED_BY, {}, site);
}

template <typename T, ASIM_SET_MASK>
void ReduceSum(ASIM_LOCAL(dst), ASIM_LOCAL(src), ASIM_LOCAL(work), ASIM_COUNT)
{
    asim::state(site).has_extreme = false;
    asim::issue(site, "kernel.reduce_sum", dst, src, work, count);
}
template <typename T>
void ReduceSum(ASIM_LOCAL(dst), ASIM_LOCAL(src), ASIM_LOCAL(work), asim::Mask mask, int64_t repeats, int64_t srcRepStride, ASIM_SITE)
{
    asim::state(site).has_extreme = false;
    asim::issue(site, "kernel.reduce_sum", dst, src, work, mask.value, repeats, srcRepStride);
}

#define ASIM_EXTREME(Name, twin)                                                                                   \
    template <typename T>                                                                                          \
    void Name(ASIM_LOCAL(dst), ASIM_LOCAL(src), ASIM_LOCAL(work), int64_t count, bool withIndex = false, ASIM_SITE) \
    { asim::issue(site, "kernel." twin, dst, src, work, count, withIndex), asim::running->has_extreme = true; }    \
    template <typename T>                                                                                          \
    void Name(ASIM_LOCAL(dst), ASIM_LOCAL(src), ASIM_LOCAL(work), asim::Mask mask, int64_t repeats,                \
              int64_t srcRepStride, bool withIndex = false, ASIM_SITE)                                             \
    {                                                                                                              \
        asim::issue(site, "kernel." twin, dst, src, work, mask.value, repeats, srcRepStride, withIndex);           \
        asim::running->has_extreme = true;                                                                         \
    }
ASIM_EXTREME(ReduceMax, "reduce_max") ASIM_EXTREME(ReduceMin, "reduce_min")

template <typename T = int64_t>
T GetReduceRepeatSumSpr(ASIM_SITE) { return asim::from_bits<T>(asim::ask(site, "own.last_total").number); }
template <typename T = int64_t>
T GetAccVal(ASIM_SITE) { return GetReduceRepeatSumSpr<T>(site); }

// After ReduceMax or ReduceMin the chip's index is not the element's, so all its bits are set here.
#define ASIM_LAST_EXTREME(results) asim::from_bits<T>(asim::ask(site, "own.last_extreme", results, asim::state(site).has_extreme).number)
#define ASIM_GET_EXTREME(Name)                                                                  \
    template <typename T> void Name(T& value, ASIM_SITE) { value = ASIM_LAST_EXTREME(1); }      \
    template <typename T> void Name(T& value, T& index, ASIM_SITE) { value = ASIM_LAST_EXTREME(2), index = asim::from_bits<T>(-1); }
ASIM_GET_EXTREME(GetReduceRepeatMaxMinSpr) ASIM_GET_EXTREME(GetReduceMaxMinCount)

}  // namespace AscendC
