// Mmad and its modes.
#pragma once

namespace AscendC {

struct MmadParams {
    uint16_t m = 0, n = 0, k = 0;
    bool isBias = false;  // the older way to accumulate
    int32_t fmOffset = 0;
    bool enSsparse = false, enWinogradA = false, enWinogradB = false;
    uint8_t unitFlag = 0;
    bool kDirectionAlign = false, cmatrixSource = false, cmatrixInitVal = true, disableGemv = false;
    constexpr MmadParams() {}
    constexpr MmadParams(uint16_t m, uint16_t n, uint16_t k, uint8_t unitFlag, bool fromBias, bool fromZero)
        : m(m), n(n), k(k), unitFlag(unitFlag), cmatrixSource(fromBias), cmatrixInitVal(fromZero) {}
    constexpr MmadParams(uint16_t m, uint16_t n, uint16_t k, bool accumulates, int32_t, bool, bool, bool)
        : m(m), n(n), k(k), isBias(accumulates) {}
    ASIM_RECORD(MmadParams, "kernel.MmadParams", p.m, p.n, p.k, p.unitFlag, p.cmatrixSource,
                p.cmatrixInitVal && !p.isBias, p.kDirectionAlign, p.disableGemv)
};

#define ASIM_PRODUCT(Name, twin)                                                                                   \
    template <typename T, typename U, typename S>                                                                  \
    void Name(ASIM_LOCAL(dst), const LocalTensor<U>& a, const LocalTensor<S>& b, const MmadParams& params, ASIM_SITE) \
    { asim::issue(site, twin, asim::accumulator(dst, site), a, b, params); }                                       \
    template <typename T, typename U, typename S, typename V>                                                      \
    void Name(ASIM_LOCAL(dst), const LocalTensor<U>& a, const LocalTensor<S>& b, const LocalTensor<V>& bias,       \
              const MmadParams& params, ASIM_SITE)                                                                 \
    { asim::issue(site, twin, asim::accumulator(dst, site), a, b, params, bias); }
ASIM_PRODUCT(Mmad, "kernel.mmad") ASIM_PRODUCT(MmadMx, "kernel.mmad_mx")

template <typename T = int32_t, typename U = int8_t>
void MmadWithSparse(ASIM_LOCAL(dst), const LocalTensor<U>& a, const LocalTensor<U>& b, const MmadParams& params, ASIM_SITE)
{
    asim::issue(site, "kernel.mmad_with_sparse", dst, a, b, params);
}

template <typename T, typename U>
void BroadCastVecToMM(ASIM_LOCAL(dst), const LocalTensor<U>& src, int32_t blocks, uint8_t length, uint8_t srcGap,
                      uint8_t dstGap, ASIM_SITE)
{
    asim::issue(site, "kernel.broad_cast_vec_to_mm", dst, src, blocks, length, srcGap, dstGap);
}

enum class HF32Mode { ENABLE, DISABLE };
ASIM_ENUM(HF32TransMode, NEAREST_ZERO, NEAREST_EVEN)

inline void SetHF32Mode(bool enables, ASIM_SITE) { asim::issue(site, "kernel.set_hf32_mode", enables); }
inline void SetHF32Mode(HF32Mode mode, ASIM_SITE) { SetHF32Mode(mode == HF32Mode::ENABLE, site); }
inline void SetHF32TransMode(HF32TransMode mode, ASIM_SITE) { asim::issue(site, "kernel.set_hf32_trans_mode", mode); }
inline void SetHF32TransMode(bool isNearestZero, ASIM_SITE) { SetHF32TransMode(HF32TransMode(!isNearestZero), site); }

inline void SetMMRowMajor(ASIM_SITE) { asim::issue(site, "kernel.set_mm_row_major"); }
inline void SetMMColumnMajor(ASIM_SITE) { asim::issue(site, "kernel.set_mm_column_major"); }
inline void SetMMLayoutTransform(bool isRowMajor, ASIM_SITE) { isRowMajor ? SetMMRowMajor(site) : SetMMColumnMajor(site); }

}  // namespace AscendC
