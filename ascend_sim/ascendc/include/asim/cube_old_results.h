// The deprecated form of Fixpipe, which describes a result as bursts and gaps.
#pragma once

namespace AscendC {

struct QuantParams {
    QuantMode_t quantPre;
    uint64_t deqScalar;
    constexpr QuantParams(QuantMode_t mode = NoQuant, uint64_t scale = asim::UNSET_SCALE) : quantPre(mode), deqScalar(scale) {}
};

// A burst is a strip of 16 columns. Its length counts blocks of L0C, and the gap after it fractals.
template <typename T = int32_t>
struct FixpipeParams {
    uint16_t cburstNum, burstLen;
    uint32_t dstStride;
    uint16_t srcStride;
    QuantParams quantParams;
    bool reluEn = false;
    Nz2NdParams nz2ndParams;
    uint8_t unitFlag = 0;
    constexpr FixpipeParams(uint16_t strips = 1, uint16_t blocks = 1, uint16_t srcGap = 0, uint32_t dst = 0)
        : cburstNum(strips), burstLen(blocks), dstStride(dst), srcStride(srcGap) {}
};

}  // namespace AscendC

namespace asim {

template <typename Dst, typename T, typename Scales>
void fixpipe_bursts(const Site& site, const Dst& dst, const AscendC::LocalTensor<T>& src, const Scales& scales,
                    const AscendC::FixpipeParams<T>& p)
{
    using namespace AscendC;
    const Nz2NdParams& rows = p.nz2ndParams;
    const uint32_t m = p.burstLen * ONE_BLK_SIZE / sizeof(T) / BLOCK_CUBE;
    const uint32_t written = p.burstLen * sizeof(typename Dst::PrimType) / sizeof(T);
    fixpipe(site, dst, src, scales, rows.nz2ndEn ? CFG_ROW_MAJOR : CFG_NZ,
            FixpipeParamsV220(rows.nz2ndEn ? rows.originalNSize : p.cburstNum * BLOCK_CUBE, m,
                              p.srcStride * BLOCK_CUBE + AlignUp(m, BLOCK_CUBE), p.dstStride + (rows.nz2ndEn ? 0 : written),
                              p.reluEn, p.quantParams.quantPre, p.quantParams.deqScalar, rows.ndNum, rows.srcNdStride,
                              rows.dstNdStride, p.unitFlag));
}

}  // namespace asim

namespace AscendC {

#define ASIM_OLD_FIXPIPE(To)                                                                                         \
    template <typename T, typename U>                                                                                \
    void Fixpipe(const To<T>& dst, const LocalTensor<U>& src, const FixpipeParams<U>& params, ASIM_SITE)             \
    { asim::fixpipe_bursts(site, dst, src, nullptr, params); }                                                       \
    template <typename T, typename U>                                                                                \
    void Fixpipe(const To<T>& dst, const LocalTensor<U>& src, const LocalTensor<uint64_t>& scales,                   \
                 const FixpipeParams<U>& params, ASIM_SITE)                                                          \
    { asim::fixpipe_bursts(site, dst, src, scales, params); }
ASIM_OLD_FIXPIPE(GlobalTensor) ASIM_OLD_FIXPIPE(LocalTensor)

}  // namespace AscendC
