// Undocumented helpers of the vendor's headers, which its own operators call.
#pragma once

#define PRELOAD(lines) do {} while (0)  // instructions take no time to fetch
#define ENABLE_DETERMINISTIC()          // every launch is

struct OpSystemRunCfg { uint64_t l2Cacheoffset; };  // kernels define a variable of it, for the runtime to fill in

namespace AscendC {

inline int64_t GetRsvdCnt(ASIM_SITE) { return asim::state(site), asim::gathered_count; }

struct AscendCUtils {
    static constexpr int32_t GetBitSize(int32_t bytes) { return bytes * ONE_BYTE_BIT_SIZE; }
    static constexpr int32_t GetC0Size() { return DEFAULT_C0_SIZE; }
    static constexpr int32_t GetC0Count(int32_t elementBytes) { return DEFAULT_C0_SIZE / elementBytes; }
    static constexpr int32_t GetDefaultBlockNum() { return DEFAULT_BLK_NUM; }
    static int64_t GetRsvdCnt(ASIM_SITE) { return AscendC::GetRsvdCnt(site); }
    static void SetOverflow(uint64_t mode, ASIM_SITE) { SetCtrlSpr<48, 48>(mode == 1, site); }

    template <typename T, ASIM_SET_MASK>
    static void SetMask(uint64_t high, uint64_t low, ASIM_SITE)
    {
        if constexpr (isSetMask) SetVectorMask<T>(high, low, site);
    }
    template <typename T, ASIM_SET_MASK>
    static void SetMask(int32_t lanes, ASIM_SITE)
    {
        const auto first = [](int32_t n) { return n >= 64 ? FULL_MASK : n > 0 ? (1ULL << n) - 1 : 0; };
        SetMask<T, isSetMask>(first(lanes - 64), first(lanes), site);
    }
    template <ASIM_SET_MASK>
    static void ResetMask(ASIM_SITE)
    {
        if constexpr (isSetMask) AscendC::ResetMask(site);
    }
    template <typename> static void SetMaskCount(ASIM_SITE) { AscendC::SetMaskCount(site); }
    template <typename> static void SetMaskNorm(ASIM_SITE) { AscendC::SetMaskNorm(site); }
};

// These tell the vendor's own bounds check about a range. Ours knows every allocation.
template <typename T> void OOMCheckAddrRange(T*, uint64_t) {}
template <typename T> void OOMCheckTensorListRange(T*, int) {}

template <typename T, typename Bits = uint64_t>
Bits GetScalarBitcodeValue(T value) { return asim::from_bits<Bits>(asim::scalar<T>(value).fields[0]); }

// The message of ffts_cross_core_sync.
constexpr uint16_t GetffstMsg(uint16_t mode, uint16_t flag) { return 1 | (mode & 3) << 4 | (flag & 15) << 8; }

template <typename T>
void TransDataTo5HDImpl(T* const (&dst)[16], T* const (&src)[16], const TransDataTo5HDParams& params, ASIM_SITE)
{
    ASIM_TRANSPOSE_BLOCKS(asim::in_ub(dst[n]), asim::in_ub(src[n]));
}

template <typename T, typename Bursts, typename Padding>
void DataCopyPadGm2UBImpl(T* dst, T* src, const Bursts& bursts, const Padding& pad, ASIM_SITE)
{
    asim::issue(site, "own.copy_in_padded", asim::in_ub(dst), asim::in_global_memory(src), bursts, pad.isPad,
                pad.leftPadding, pad.rightPadding, asim::padding_of<T>(pad), false);
}

template <typename T, typename Bursts>
void DataCopyPadUB2GMImpl(T* dst, T* src, const Bursts& bursts, ASIM_SITE)
{
    asim::issue(site, "kernel.data_copy_pad", asim::in_global_memory(dst), asim::in_ub(src), bursts);
}

template <typename T>
void DataCopyGM2UBImpl(T* dst, T* src, const DataCopyParams& bursts, ASIM_SITE)
{
    asim::issue(site, "kernel.data_copy", asim::in_ub(dst), asim::in_global_memory(src), bursts);
}

template <typename T>
void DataCopyUB2GMImpl(T* dst, T* src, const DataCopyParams& bursts, ASIM_SITE)
{
    asim::issue(site, "kernel.data_copy", asim::in_global_memory(dst), asim::in_ub(src), bursts);
}

template <typename T>
void DuplicateImpl(T* dst, asim::Exactly<T> value, ASIM_COUNT)
{
    asim::issue(site, "kernel.duplicate", asim::in_ub(dst), asim::scalar<T>(value), count);
}

}  // namespace AscendC
