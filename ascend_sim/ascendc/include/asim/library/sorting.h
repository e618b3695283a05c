// The library's sorts.
#pragma once

#include "asim/library/common.h"
#include "asim/library/data_structs.h"

namespace asim {

// The elements that a record takes. Merge loops ask all the time, so each block asks the simulator once.
template <typename T>
uint32_t record_size(const Site& site)
{
    static thread_local uint64_t known_for;
    static thread_local uint32_t size;
    if (!size || known_for != state(site).serial)
        size = ask(site, "library.get_sort_len", type<T>(), 1).number, known_for = running->serial;
    return size;
}

template <typename T>
bool sorts_proposals(const Site& site) { return record_size<T>(site) * sizeof(T) > 8; }

// Region proposals need no indices, and programs then pass an empty tensor.
template <typename T>
asim_value indices_for(const AscendC::LocalTensor<uint32_t>& indices, const Site& site)
{
    return only_if(indices.GetSize() || !sorts_proposals<T>(site), indices);
}

template <const AscendC::SortConfig& config, bool isReuseSource, typename T>
void sort_values(const Site& site, const Bytes& tmp, const AscendC::LocalTensor<T>& dst, asim_value dstIndex,
                 const AscendC::LocalTensor<T>& src, asim_value srcIndex, uint32_t count)
{
    routine(site, "library.sort_values", tmp, dst, dstIndex, src, srcIndex, count, keyword("kind"),
            config.type == AscendC::SortType::MERGE_SORT ? "MERGE_SORT" : "RADIX_SORT", keyword("is_descend"),
            config.isDescend, keyword("is_reuse_source"), isReuseSource);
}

}  // namespace asim

namespace AscendC {

template <typename T> uint32_t GetSortLen(uint32_t count, ASIM_SITE) { return count * asim::record_size<T>(site); }
template <typename T> uint32_t GetSortOffset(uint32_t index, ASIM_SITE) { return GetSortLen<T>(index, site); }

template <typename T>
void Concat(LocalTensor<T>& concat, ASIM_LOCAL(src), ASIM_LOCAL(tmp), int32_t repeats, ASIM_SITE)
{
    if (asim::sorts_proposals<T>(site)) asim::issue(site, "library.concat", src, tmp, repeats), concat = tmp;
    else concat = src;
}

template <typename T, bool isFullSort>
void Sort(ASIM_LOCAL(dst), ASIM_LOCAL(concat), const LocalTensor<uint32_t>& index, ASIM_LOCAL(tmp), int32_t repeats, ASIM_SITE)
{
    asim::routine(site, "library.sort", tmp, dst, concat, asim::indices_for<T>(index, site), repeats,
                  asim::keyword("is_full_sort"), isFullSort);
}

template <typename T>
void Extract(ASIM_LOCAL(values), const LocalTensor<uint32_t>& index, ASIM_LOCAL(sorted), int32_t repeats, ASIM_SITE)
{
    asim::issue(site, "library.extract", values, asim::indices_for<T>(index, site), sorted, repeats);
}

template <typename T, bool isExhaustedSuspension = false>
void MrgSort(ASIM_LOCAL(dst), const MrgSortSrcList<T>& lists, const uint16_t lengths[4], uint32_t taken[4],
             uint16_t validBit, int32_t repeats, ASIM_SITE)
{
    const MrgSort4Info info(lengths, isExhaustedSuspension, validBit, repeats);
    if (asim::sorts_proposals<T>(site)) MrgSort4(dst, lists, info, site);
    else MrgSort(dst, lists, info, site);
    if (!isExhaustedSuspension) return;
    uint16_t counts[4];
    GetMrgSortResult(counts[0], counts[1], counts[2], counts[3], site);
    for (int list = 0; list < 4; ++list) taken[list] = counts[list];
}

constexpr SortConfig DEFAULT_SORT_CONFIG = {};
constexpr TopKConfig defaultTopKConfig = {};
struct TopKInfo { int32_t outter = 1, inner, n; };

#define ASIM_SORT_OPTIONS bool isReuseSource = false, const SortConfig& config = DEFAULT_SORT_CONFIG
#define ASIM_SORTS(TMP, space)                                                                                        \
    template <typename T, ASIM_SORT_OPTIONS>                                                                          \
    void Sort(ASIM_LOCAL(dst), ASIM_LOCAL(src), TMP uint32_t count, ASIM_SITE)                                        \
    { asim::sort_values<config, isReuseSource>(site, space, dst, {}, src, {}, count); }                               \
                                                                                                                      \
    template <typename T, ASIM_SORT_OPTIONS>                                                                          \
    void Sort(ASIM_LOCAL(dst), const LocalTensor<uint32_t>& dstIndex, ASIM_LOCAL(src), TMP uint32_t count, ASIM_SITE) \
    { asim::sort_values<config, isReuseSource>(site, space, dst, describe(dstIndex), src, {}, count); }               \
                                                                                                                      \
    template <typename T, typename U, ASIM_SORT_OPTIONS>                                                              \
    void Sort(ASIM_LOCAL(dst), ASIM_LOCAL_U(dstIndex), ASIM_LOCAL(src), ASIM_LOCAL_U(srcIndex), TMP uint32_t count, ASIM_SITE) \
    { asim::sort_values<config, isReuseSource>(site, space, dst, describe(dstIndex), src, describe(srcIndex), count); } \
                                                                                                                      \
    template <typename T, bool isInitIndex = false, bool isHasfinish = false, bool isReuseSrc = false,                \
              TopKMode mode = TopKMode::TOPK_NORMAL, const TopKConfig& config = defaultTopKConfig>                    \
    void TopK(ASIM_LOCAL(values), const LocalTensor<int32_t>& index, ASIM_LOCAL(src), const LocalTensor<int32_t>& srcIndex, \
              const LocalTensor<bool>& finished, TMP int32_t k, const tiling::TopkTiling&, const TopKInfo& info,      \
              bool isLargest = true, ASIM_SITE)                                                                       \
    {                                                                                                                 \
        using asim::keyword;                                                                                          \
        constexpr bool merges = config.algo == TopKAlgo::MERGE_SORT;                                                  \
        asim::routine(site, "library.top_k", space, values, index, src, asim::record(nullptr, info.outter, info.n), k, \
                      keyword("pitch"), info.inner, keyword("is_largest"),                                            \
                      merges || config.order == TopKOrder::UNSET ? isLargest : config.order == TopKOrder::LARGEST,    \
                      keyword("src_indices"), asim::only_if(isInitIndex, srcIndex),                                   \
                      keyword("finished"), asim::only_if(isHasfinish && merges, finished),                            \
                      keyword("mode"), mode == TopKMode::TOPK_NSMALL ? "TOPK_NSMALL" : "TOPK_NORMAL",                 \
                      keyword("algo"), merges ? "MERGE_SORT" : "RADIX_SELECT");                                       \
    }
ASIM_WITH_AND_WITHOUT_TMP(ASIM_SORTS)

}  // namespace AscendC
