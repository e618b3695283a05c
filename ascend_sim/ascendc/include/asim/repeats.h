// The extent of a tensor-level vector call: a count, or a mask, repeats and strides.
#pragma once

namespace asim {

// The first n lanes, or a bit for each lane in two words.
struct Mask {
    asim_value value;
    template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>>>
    Mask(T lanes) : value(value_of(int64_t(lanes), 0)) {}
    Mask(const uint64_t* words) : value(record(nullptr, words[0], words[1])) {}
    // Without isSetMask, a call uses the sticky mask.
    asim_value given(bool is_set) const { return is_set ? value : asim_value{}; }
};

template <typename T> constexpr bool is_tensor = false;
template <typename T> constexpr bool is_tensor<AscendC::LocalTensor<T>> = true;

template <typename T> struct Same { using Type = T; };
template <typename T> using Exactly = typename Same<T>::Type;

}  // namespace asim

namespace AscendC {

enum class MaskMode { NORMAL, COUNTER };

struct UnaryRepeatParams {
    uint32_t blockNumber = DEFAULT_BLK_NUM;
    uint16_t dstBlkStride = DEFAULT_BLK_STRIDE, srcBlkStride = DEFAULT_BLK_STRIDE;
    uint8_t dstRepStride = DEFAULT_REPEAT_STRIDE, srcRepStride = DEFAULT_REPEAT_STRIDE;
    bool repeatStrideMode = false, strideSizeMode = false, halfBlock = false;
    constexpr UnaryRepeatParams() {}
    constexpr UnaryRepeatParams(uint16_t dstBlk, uint16_t srcBlk, uint8_t dstRep, uint8_t srcRep, bool halfBlock = false)
        : dstBlkStride(dstBlk), srcBlkStride(srcBlk), dstRepStride(dstRep), srcRepStride(srcRep), halfBlock(halfBlock) {}
    ASIM_RECORD(UnaryRepeatParams, "kernel.UnaryRepeatParams", p.dstBlkStride, p.srcBlkStride, p.dstRepStride, p.srcRepStride)
};

struct BinaryRepeatParams {
    uint32_t blockNumber = DEFAULT_BLK_NUM;
    uint8_t dstBlkStride = DEFAULT_BLK_STRIDE, src0BlkStride = DEFAULT_BLK_STRIDE, src1BlkStride = DEFAULT_BLK_STRIDE;
    uint8_t dstRepStride = DEFAULT_REPEAT_STRIDE, src0RepStride = DEFAULT_REPEAT_STRIDE, src1RepStride = DEFAULT_REPEAT_STRIDE;
    bool repeatStrideMode = false, strideSizeMode = false;
    constexpr BinaryRepeatParams() {}
    constexpr BinaryRepeatParams(uint8_t dstBlk, uint8_t src0Blk, uint8_t src1Blk, uint8_t dstRep, uint8_t src0Rep, uint8_t src1Rep)
        : dstBlkStride(dstBlk), src0BlkStride(src0Blk), src1BlkStride(src1Blk), dstRepStride(dstRep),
          src0RepStride(src0Rep), src1RepStride(src1Rep) {}
    ASIM_RECORD(BinaryRepeatParams, "kernel.BinaryRepeatParams", p.dstBlkStride, p.src0BlkStride, p.src1BlkStride,
                p.dstRepStride, p.src0RepStride, p.src1RepStride)
};

struct CopyRepeatParams {
    uint16_t dstStride = DEFAULT_BLK_STRIDE, srcStride = DEFAULT_BLK_STRIDE;
    uint16_t dstRepeatSize = DEFAULT_REPEAT_STRIDE, srcRepeatSize = DEFAULT_REPEAT_STRIDE;
    ASIM_RECORD(CopyRepeatParams, "kernel.CopyRepeatParams", p.dstStride, p.srcStride, p.dstRepeatSize, p.srcRepeatSize)
    constexpr CopyRepeatParams() {}
    constexpr CopyRepeatParams(uint16_t dstBlk, uint16_t srcBlk, uint16_t dstRep, uint16_t srcRep)
        : dstStride(dstBlk), srcStride(srcBlk), dstRepeatSize(dstRep), srcRepeatSize(srcRep) {}
};

struct BrcbRepeatParams {
    uint16_t dstBlkStride = DEFAULT_BLK_STRIDE, dstRepStride = DEFAULT_REPEAT_STRIDE;
    uint32_t blockNumber = DEFAULT_BLK_NUM;  // the vendor reserves this and the rest
    uint8_t src0BlkStride = 1, src1BlkStride = 1, src0RepStride = 8, src1RepStride = 8;
    bool repeatStrideMode = false, strideSizeMode = false;
    constexpr BrcbRepeatParams() {}
    constexpr BrcbRepeatParams(uint16_t dstBlk, uint16_t dstRep) : dstBlkStride(dstBlk), dstRepStride(dstRep) {}
    ASIM_RECORD(BrcbRepeatParams, "kernel.BrcbRepeatParams", p.dstBlkStride, p.dstRepStride)
};
using GatherRepeatParams = BrcbRepeatParams;

inline void SetMaskCount(ASIM_SITE) { asim::issue(site, "kernel.set_mask_count"); }
inline void SetMaskNorm(ASIM_SITE) { asim::issue(site, "kernel.set_mask_norm"); }
inline void ResetMask(ASIM_SITE) { asim::issue(site, "kernel.reset_mask"); }

template <typename T, MaskMode = MaskMode::NORMAL>
void SetVectorMask(int32_t length, ASIM_SITE) { asim::issue(site, "kernel.set_vector_mask", length); }

template <typename T, MaskMode = MaskMode::NORMAL>
void SetVectorMask(uint64_t high, uint64_t low, ASIM_SITE)
{
    asim::issue(site, "kernel.set_vector_mask", asim::record(nullptr, low, high));
}

// The two forms of a call's trailing parameters, and how each is forwarded.
#define ASIM_COUNT int64_t count, ASIM_SITE
#define ASIM_REPEATS(Params) asim::Mask mask, int64_t repeats, const Params& params, ASIM_SITE
#define ASIM_REPEATED mask.given(isSetMask), repeats, params
#define ASIM_SET_MASK bool isSetMask = true
#define ASIM_LOCAL(name) const LocalTensor<T>& name
#define ASIM_LOCAL_U(name) const LocalTensor<U>& name

}  // namespace AscendC
