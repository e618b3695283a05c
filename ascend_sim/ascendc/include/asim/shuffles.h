// The tensor-level calls that only move elements about.
#pragma once

namespace AscendC {

ASIM_ENUM(TransposeType, TRANSPOSE_TYPE_NONE, TRANSPOSE_NZ2ND_0213, TRANSPOSE_NZ2NZ_0213, TRANSPOSE_NZ2NZ_012_WITH_N,
          TRANSPOSE_NZ2ND_012_WITH_N, TRANSPOSE_NZ2ND_012_WITHOUT_N, TRANSPOSE_NZ2NZ_012_WITHOUT_N, TRANSPOSE_ND2ND_ONLY,
          TRANSPOSE_ND_UB_GM, TRANSPOSE_GRAD_ND_UB_GM, TRANSPOSE_ND2ND_B16, TRANSPOSE_NCHW2NHWC, TRANSPOSE_NHWC2NCHW,
          TRANSPOSE_ND2ND_021, TRANSPOSE_ND2ND_102, TRANSPOSE_ND2ND_210, TRANSPOSE_ND2NZ_WITH_INTLV)

struct TransposeParamsExt {
    uint16_t nSize = 0, cSize = 0, hSize = 0, wSize = 0;
    TransposeType transposeType = TransposeType::TRANSPOSE_ND2ND_B16;
    constexpr TransposeParamsExt() {}
    constexpr TransposeParamsExt(uint16_t n, uint16_t c, uint16_t h, uint16_t w, TransposeType kind)
        : nSize(n), cSize(c), hSize(h), wSize(w), transposeType(kind) {}
};

template <typename T>
void Transpose(ASIM_LOCAL(dst), ASIM_LOCAL(src), ASIM_SITE) { asim::issue(site, "kernel.transpose", dst, src); }

template <typename T>
void Transpose(ASIM_LOCAL(dst), ASIM_LOCAL(src), const LocalTensor<uint8_t>&, const TransposeParamsExt& p, ASIM_SITE)
{
    if (p.transposeType == TransposeType::TRANSPOSE_TYPE_NONE) return;
    asim::issue(site, "kernel.transpose", dst, src, p.transposeType, asim::record(nullptr, p.nSize, p.cSize, p.hSize, p.wSize));
}

struct TransDataTo5HDParams {
    bool dstHighHalf = false, srcHighHalf = false;
    uint8_t repeatTimes = 1;
    uint16_t dstRepStride = 0, srcRepStride = 0;
    constexpr TransDataTo5HDParams() {}
    constexpr TransDataTo5HDParams(bool dstHigh, bool srcHigh, uint8_t repeats, uint16_t dstStride, uint16_t srcStride)
        : dstHighHalf(dstHigh), srcHighHalf(srcHigh), repeatTimes(repeats), dstRepStride(dstStride), srcRepStride(srcStride) {}
    ASIM_RECORD(TransDataTo5HDParams, "kernel.TransDataTo5HDParams", p.dstHighHalf, p.srcHighHalf, p.repeatTimes,
                p.dstRepStride, p.srcRepStride)
};

}  // namespace AscendC

namespace asim {

inline thread_local int64_t gathered_count;  // by the last GatherMask

// `dst(n)` and `src(n)` give the nth block of each side.
template <typename Dst, typename Src, size_t... n>
void transpose_blocks(const Site& site, Dst dst, Src src, const AscendC::TransDataTo5HDParams& params, std::index_sequence<n...>)
{
    issue(site, "kernel.trans_data_to_5hd", list_of(sizeof...(n)), dst(n)..., list_of(sizeof...(n)), src(n)..., params);
}

}  // namespace asim

namespace AscendC {

#define ASIM_TRANSPOSE_BLOCKS(to, from) \
    asim::transpose_blocks(site, [&](int n) { return to; }, [&](int n) { return from; }, params, std::make_index_sequence<16>())

template <typename T>
void TransDataTo5HD(const LocalTensor<T> (&dst)[16], const LocalTensor<T> (&src)[16], const TransDataTo5HDParams& params, ASIM_SITE)
{
    ASIM_TRANSPOSE_BLOCKS(dst[n], src[n]);
}
template <typename T>
void TransDataTo5HD(const uint64_t* dst, const uint64_t* src, const TransDataTo5HDParams& params, ASIM_SITE)
{
    ASIM_TRANSPOSE_BLOCKS(asim::in_ub((T*)dst[n]), asim::in_ub((T*)src[n]));
}
template <typename T>
void TransDataTo5HD(const LocalTensor<uint64_t>& dst, const LocalTensor<uint64_t>& src, const TransDataTo5HDParams& params, ASIM_SITE)
{
    ASIM_TRANSPOSE_BLOCKS(asim::in_ub((T*)dst.GetValue(n, site)), asim::in_ub((T*)src.GetValue(n, site)));
}

template <typename T>
void Interleave(ASIM_LOCAL(dst0), ASIM_LOCAL(dst1), ASIM_LOCAL(a), ASIM_LOCAL(b), ASIM_COUNT)
{
    asim::issue(site, "kernel.interleave", dst0, dst1, a, b, count);
}
template <typename T>
void DeInterleave(ASIM_LOCAL(dst0), ASIM_LOCAL(dst1), ASIM_LOCAL(a), ASIM_LOCAL(b), ASIM_COUNT)
{
    asim::issue(site, "kernel.de_interleave", dst0, dst1, a, b, count);
}
template <typename T>
void DeInterleave(ASIM_LOCAL(dst0), ASIM_LOCAL(dst1), ASIM_LOCAL(src), ASIM_COUNT)
{
    asim::issue(site, "kernel.de_interleave", dst0, dst1, src, nullptr, count);
}

// Indexed access

#define ASIM_INDEXED(Name, twin)                                                                                   \
    template <typename T>                                                                                          \
    void Name(ASIM_LOCAL(dst), ASIM_LOCAL(src), const LocalTensor<uint32_t>& offsets, uint32_t base, ASIM_COUNT)   \
    { asim::issue(site, "kernel." twin, dst, src, offsets, base, count); }                                         \
    template <typename T>                                                                                          \
    void Name(ASIM_LOCAL(dst), ASIM_LOCAL(src), const LocalTensor<uint32_t>& offsets, uint32_t base, asim::Mask mask, \
              int64_t repeats, int64_t repeatStride, ASIM_SITE)                                                    \
    { asim::issue(site, "kernel." twin, dst, src, offsets, base, mask.value, repeats, repeatStride); }
ASIM_INDEXED(Gather, "gather") ASIM_INDEXED(Scatter, "scatter")

template <typename T>
void Gatherb(ASIM_LOCAL(dst), ASIM_LOCAL(src), const LocalTensor<uint32_t>& offsets, int64_t repeats,
             const GatherRepeatParams& params, ASIM_SITE)
{
    asim::issue(site, "kernel.gatherb", dst, src, offsets, repeats, params);
}

enum class GatherMaskMode { VERSION_V1, VERSION_V2 };
constexpr GatherMaskMode defaultGatherMaskMode = GatherMaskMode::VERSION_V2;

struct GatherMaskParams {
    uint8_t src0BlockStride = DEFAULT_BLK_STRIDE;
    uint16_t repeatTimes = 0, src0RepeatStride = DEFAULT_REPEAT_STRIDE;
    uint8_t src1RepeatStride = DEFAULT_REPEAT_STRIDE;
    constexpr GatherMaskParams() {}
    constexpr GatherMaskParams(uint8_t blockStride, uint16_t repeats, uint16_t src0Stride, uint8_t src1Stride)
        : src0BlockStride(blockStride), repeatTimes(repeats), src0RepeatStride(src0Stride), src1RepeatStride(src1Stride) {}
    ASIM_RECORD(GatherMaskParams, "kernel.GatherMaskParams", p.src0BlockStride, p.repeatTimes, p.src0RepeatStride, p.src1RepeatStride)
};

#define ASIM_GATHER_MASK(Pattern, ...)                                                                        \
    template <__VA_ARGS__, GatherMaskMode = GatherMaskMode::VERSION_V2>                                       \
    void GatherMask(ASIM_LOCAL(dst), ASIM_LOCAL(src), Pattern pattern, bool counts, uint32_t count,           \
                    const GatherMaskParams& params, uint64_t& kept, ASIM_SITE)                                \
    {                                                                                                         \
        kept = asim::issue(site, "own.gather_mask", dst, src, pattern, asim::Mask(count).given(counts), params) / sizeof(T); \
        asim::gathered_count = kept;                                                                          \
    }
ASIM_GATHER_MASK(const LocalTensor<U>&, typename T, typename U) ASIM_GATHER_MASK(uint8_t, typename T)

// Sorting

template <typename T>
struct MrgSortSrcList {
    LocalTensor<T> src1, src2, src3, src4;
    MrgSortSrcList() {}
    MrgSortSrcList(ASIM_LOCAL(a), ASIM_LOCAL(b), ASIM_LOCAL(c), ASIM_LOCAL(d)) : src1(a), src2(b), src3(c), src4(d) {}
};

struct MrgSort4Info {
    uint16_t elementLengths[MRG_SORT_ELEMENT_LEN] = {};
    bool ifExhaustedSuspension = false;
    uint16_t validBit = 0, repeatTimes = 1;
    MrgSort4Info() {}
    MrgSort4Info(const uint16_t* n, bool stops, uint16_t validBit, uint16_t repeats)
        : elementLengths{n[0], n[1], n[2], n[3]}, ifExhaustedSuspension(stops), validBit(validBit), repeatTimes(repeats) {}
};

#define ASIM_MERGE(Name, twin)                                                                                     \
    template <typename T>                                                                                          \
    void Name(ASIM_LOCAL(dst), const MrgSortSrcList<T>& s, const MrgSort4Info& p, ASIM_SITE)                       \
    {                                                                                                              \
        if (p.validBit != 3 && p.validBit != 7 && p.validBit != 15) asim::refuse(site, "out-of-range", "validBit must be 3, 7 or 15"); \
        const bool third = p.validBit & 4, fourth = p.validBit & 8;                                                \
        const uint16_t* n = p.elementLengths;                                                                      \
        asim::issue(site, "kernel." twin, dst, asim::list_of(4), s.src1, s.src2, third ? s.src3 : s.src1,          \
                    fourth ? s.src4 : s.src1, asim::record(nullptr, n[0], n[1], third * n[2], fourth * n[3]),      \
                    p.ifExhaustedSuspension, p.repeatTimes);                                                       \
    }
ASIM_MERGE(MrgSort, "mrg_sort") ASIM_MERGE(MrgSort4, "mrg_sort4")

inline void GetMrgSortResult(uint16_t& first, uint16_t& second, uint16_t& third, uint16_t& fourth, ASIM_SITE)
{
    int index = 0;
    for (uint16_t* count : {&first, &second, &third, &fourth}) *count = asim::ask(site, "own.merged_from", index++).number;
}

template <typename T>
void Sort32(ASIM_LOCAL(dst), ASIM_LOCAL(scores), const LocalTensor<uint32_t>& indices, int64_t repeats, ASIM_SITE)
{
    asim::issue(site, "kernel.sort32", dst, scores, indices, repeats);
}

template <typename T>
void RpSort16(ASIM_LOCAL(dst), ASIM_LOCAL(src), int64_t repeats, ASIM_SITE) { asim::issue(site, "kernel.rp_sort16", dst, src, repeats); }

#define ASIM_PROPOSAL_FIELD(Name, twin)                                                         \
    template <typename T>                                                                       \
    void Name(ASIM_LOCAL(dst), ASIM_LOCAL(src), int64_t repeats, int64_t field, ASIM_SITE)      \
    { asim::issue(site, "kernel." twin, dst, src, repeats, field); }
ASIM_PROPOSAL_FIELD(ProposalConcat, "proposal_concat") ASIM_PROPOSAL_FIELD(ProposalExtract, "proposal_extract")

}  // namespace AscendC
