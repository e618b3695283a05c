// DataCopy, DataCopyPad and their modes.
#pragma once

namespace AscendC {

enum class PaddingMode { Normal, Compact };

struct DataCopyParams {
    uint16_t blockCount = DEFAULT_BLK_STRIDE, blockLen = 0;
    union { uint16_t srcStride = 0, srcGap; };
    union { uint16_t dstStride = 0, dstGap; };
    constexpr DataCopyParams() {}
    constexpr DataCopyParams(uint16_t count, uint16_t length, uint16_t srcStride, uint16_t dstStride)
        : blockCount(count), blockLen(length), srcStride(srcStride), dstStride(dstStride) {}
    ASIM_RECORD(DataCopyParams, "kernel.DataCopyParams", p.blockCount, p.blockLen, p.srcStride, p.dstStride)
};

struct DataCopyExtParams {
    uint16_t blockCount = DEFAULT_BLK_STRIDE;
    uint32_t blockLen = 0;
    int64_t srcStride = 0, dstStride = 0;
    uint32_t rsv = 0;
    constexpr DataCopyExtParams() {}
    constexpr DataCopyExtParams(uint16_t count, uint32_t bytes, int64_t srcStride, int64_t dstStride, uint32_t rsv)
        : blockCount(count), blockLen(bytes), srcStride(srcStride), dstStride(dstStride), rsv(rsv) {}
    // A single burst takes no gap, and kernels then pass whatever their formula gives.
    ASIM_RECORD(DataCopyExtParams, "kernel.DataCopyExtParams", p.blockCount, p.blockLen,
                p.blockCount > 1 ? p.srcStride : 0, p.blockCount > 1 ? p.dstStride : 0)
};

template <typename T>
struct DataCopyPadExtParams {
    using TYPE = T;
    bool isPad = false;
    uint8_t leftPadding = 0, rightPadding = 0;
    T paddingValue = T(0);
    constexpr DataCopyPadExtParams() {}
    constexpr DataCopyPadExtParams(bool isPad, uint8_t left, uint8_t right, T value)
        : isPad(isPad), leftPadding(left), rightPadding(right), paddingValue(value) {}
};

// The value is the element's bits.
struct DataCopyPadParams : DataCopyPadExtParams<uint64_t> { using DataCopyPadExtParams::DataCopyPadExtParams; };

}  // namespace AscendC

namespace asim {

template <typename T> asim_value padding_of(const AscendC::DataCopyPadExtParams<T>& pad) { return scalar<T>(pad.paddingValue); }
template <typename T, typename Params, typename = std::enable_if_t<std::is_same_v<Params, AscendC::DataCopyPadParams>>>
asim_value padding_of(const Params& pad) { return scalar<T>(from_bits<T>(pad.paddingValue)); }

}  // namespace asim

namespace AscendC {

#define ASIM_DATA_COPY(To, From)                                                                            \
    template <typename T>                                                                                   \
    void DataCopy(const To<T>& dst, const From<T>& src, uint32_t count, ASIM_SITE)                          \
    { asim::issue(site, "kernel.data_copy", dst, src, count); }                                             \
    template <typename T>                                                                                   \
    void DataCopy(const To<T>& dst, const From<T>& src, const DataCopyParams& bursts, ASIM_SITE)            \
    { asim::issue(site, "kernel.data_copy", dst, src, bursts); }
ASIM_DATA_COPY(LocalTensor, GlobalTensor) ASIM_DATA_COPY(GlobalTensor, LocalTensor) ASIM_DATA_COPY(LocalTensor, LocalTensor)

// Into the bias table, which may widen the elements.
template <typename T, typename U, typename = std::enable_if_t<!std::is_same_v<T, U>>>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<U>& src, const DataCopyParams& bursts, ASIM_SITE)
{
    asim::issue(site, "kernel.data_copy", dst, src, bursts);
}

#define ASIM_L1_TO_UB(Size)                                                                              \
    template <typename T, uint8_t subBlock = 0>                                                          \
    void DataCopyL1ToUB(const LocalTensor<T>& dst, const LocalTensor<T>& src, const Size& size, ASIM_SITE) \
    { asim::issue(site, "kernel.data_copy_l1_to_ub", dst, src, size, subBlock); }
ASIM_L1_TO_UB(uint32_t) ASIM_L1_TO_UB(DataCopyParams)

#define ASIM_DATA_COPY_PAD(Bursts, Padding)                                                                      \
    template <typename T, PaddingMode mode = PaddingMode::Normal>                                                \
    void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Bursts& bursts, const Padding& pad, \
                     ASIM_SITE)                                                                                  \
    {                                                                                                            \
        asim::issue(site, "own.copy_in_padded", dst, src, bursts, pad.isPad, pad.leftPadding, pad.rightPadding,  \
                    asim::padding_of<T>(pad), mode == PaddingMode::Compact);                                     \
    }                                                                                                            \
    template <typename T, PaddingMode mode = PaddingMode::Normal>                                                \
    void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const Bursts& bursts, ASIM_SITE)     \
    { asim::issue(site, "kernel.data_copy_pad", dst, src, bursts, asim::keyword("compact"), mode == PaddingMode::Compact); }
ASIM_DATA_COPY_PAD(DataCopyExtParams, DataCopyPadExtParams<T>)
ASIM_DATA_COPY_PAD(DataCopyParams, DataCopyPadParams)

template <typename T, TPosition = TPosition::MAX>
void SetPadValue(T value, ASIM_SITE) { asim::issue(site, "kernel.set_pad_value", asim::scalar<T>(value), asim::type<T>()); }

// Enabling atomics sets their type, so a type set while they are off has no effect.
template <typename T>
void SetAtomicType(ASIM_SITE)
{
    if (const char* twin = asim::state(site).atomic) asim::issue(site, twin, asim::type<T>());
}
#define ASIM_SET_ATOMIC(Name, twin) \
    template <typename T> void Name(ASIM_SITE) { asim::state(site).atomic = "kernel." twin, SetAtomicType<T>(site); }
ASIM_SET_ATOMIC(SetAtomicAdd, "set_atomic_add") ASIM_SET_ATOMIC(SetAtomicMax, "set_atomic_max")
ASIM_SET_ATOMIC(SetAtomicMin, "set_atomic_min")
inline void SetAtomicNone(ASIM_SITE) { asim::state(site).atomic = nullptr, asim::issue(site, "kernel.set_atomic_none"); }
inline void DisableDmaAtomic(ASIM_SITE) { SetAtomicNone(site); }

}  // namespace AscendC
