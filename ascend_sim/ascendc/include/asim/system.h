// Block indices, special registers and scalar arithmetic.
#pragma once

#include <limits>

namespace AscendC {

inline void InitSocState() {}  // every block starts from that state
inline int64_t GetBlockIdx() { return asim::block_index; }
inline int64_t GetBlockNum() { return asim::block_count; }
inline int64_t GetSubBlockIdx(ASIM_SITE) { return get_subblockid(site); }
inline int64_t GetSubBlockNum(ASIM_SITE) { return get_subblockdim(site); }
inline int64_t GetTaskRatio(ASIM_SITE) { return get_subblockdim(site); }
inline int64_t GetTaskRation(ASIM_SITE) { return get_subblockdim(site); }
inline void* GetSsbufBaseAddr(ASIM_SITE)
{
    return (void*)LocalTensor<uint8_t>(asim::ask(site, "kernel.get_ssbuf_base_addr"), TPosition::MAX).GetPhyAddr(0, site);
}
constexpr uint32_t GetVecLen() { return VECTOR_REG_WIDTH; }
constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }
inline uint32_t GetRuntimeUBSize(ASIM_SITE) { return asim::state(site), ASIM_UB_BYTES; }
inline int64_t GetSystemCycle(ASIM_SITE) { return asim::ask(site, "kernel.get_system_cycle").number; }
inline void GetArchVersion(uint32_t& version, ASIM_SITE) { version = asim::ask(site, "own.architecture").number; }
template <int = 1> void Nop() {}

// A macro, so only a program that uses it is rebuilt for each chip.
template <uint32_t bytes> constexpr uint32_t asim_constant() { return bytes; }
#define GetUBSizeInBytes asim_constant<ASIM_UB_BYTES>

template <int8_t first, int8_t last>
void SetCtrlSpr(int64_t value, ASIM_SITE) { asim::issue(site, "kernel.set_ctrl_spr", first, last, value); }
template <int8_t first, int8_t last>
int64_t GetCtrlSpr(ASIM_SITE) { return asim::ask(site, "kernel.get_ctrl_spr", first, last).number; }
template <int8_t first, int8_t last>
void ResetCtrlSpr(ASIM_SITE) { asim::issue(site, "kernel.reset_ctrl_spr", first, last); }

enum class SaturationMode { FLOAT = 48, CAST = 59 };  // their bits of CTRL, which are 0 to saturate
template <SaturationMode mode>
void SetSaturationFlag(bool saturates, ASIM_SITE) { SetCtrlSpr<int8_t(mode), int8_t(mode)>(!saturates, site); }
template <SaturationMode mode>
bool GetSaturationFlag(ASIM_SITE) { return !GetCtrlSpr<int8_t(mode), int8_t(mode)>(site); }

template <SpecialPurposeReg> int64_t GetSpr(ASIM_SITE) { return asim::ask(site, "kernel.get_spr").number; }
namespace Reg { using AscendC::GetSpr; }
template <SpecialPurposeReg spr>
void ClearSpr(ASIM_SITE)
{
    asim::VectorScope scope(site);
    Reg::ClearSpr<spr>(site);
}

// Single elements of global memory

template <typename T>
T ReadGmByPassDCache(T* address, ASIM_SITE)
{
    return asim::from_bits<T>(asim::issue(site, "own.get_value", asim::in_global_memory(address), true));
}
template <typename T>
void WriteGmByPassDCache(T* address, asim::Exactly<T> value, ASIM_SITE)
{
    asim::issue(site, "kernel.write_gm_by_pass_dcache", asim::in_global_memory(address), asim::scalar<T>(value));
}

#define ASIM_ATOMIC(Name, kind)                                                                                    \
    template <typename T>                                                                                          \
    T Name(T* address, asim::Exactly<T> value, ASIM_SITE)                                                          \
    { return asim::from_bits<T>(asim::ask(site, "own.atomic", kind, asim::in_global_memory(address), asim::scalar<T>(value)).number); }
ASIM_ATOMIC(AtomicAdd, "add") ASIM_ATOMIC(AtomicMax, "max") ASIM_ATOMIC(AtomicMin, "min") ASIM_ATOMIC(AtomicExch, "exch")

template <typename T>
T AtomicCas(T* address, asim::Exactly<T> expected, asim::Exactly<T> value, ASIM_SITE)
{
    return asim::from_bits<T>(asim::ask(site, "own.atomic", "cas", asim::in_global_memory(address),
                                        asim::scalar<T>(value), asim::scalar<T>(expected)).number);
}

// Scalar arithmetic

#define ASIM_BIT_COUNTS(Count, First, Zeros)                                                                    \
    template <int bit> int64_t Count(uint64_t bits) { return __builtin_popcountll(bit ? bits : ~bits); }        \
    template <int bit> int64_t First(uint64_t bits) { return __builtin_ffsll(bit ? bits : ~bits) - 1; }         \
    inline int64_t Zeros(uint64_t bits) { return bits ? __builtin_clzll(bits) : 64; }
ASIM_BIT_COUNTS(GetBitCount, GetSFFValue, CountLeadingZero)
ASIM_BIT_COUNTS(ScalarGetCountOfValue, ScalarGetSFFValue, ScalarCountLeadingZero)

inline int64_t CountBitsCntSameAsSignBit(int64_t bits) { return bits == 0 || bits == -1 ? -1 : __builtin_clrsbll(bits); }

template <typename T, typename U, RoundMode round>
U Cast(T value, ASIM_SITE)
{
    return asim::from_bits<U>(asim::ask(site, "own.convert", asim::scalar<T>(value), asim::type<T>(), asim::type<U>(), round).number);
}
template <typename T, typename U, RoundMode round>
U ScalarCast(T value, ASIM_SITE) { return Cast<T, U, round>(value, site); }
template <typename T, typename = std::enable_if_t<(asim::code_of<T> >= 10 && asim::code_of<T> < 18)>>
float Cast(const T& value, ASIM_SITE) { return Cast<T, float, RoundMode::CAST_NONE>(value, site); }
inline bfloat16_t Cast(float value) { return value; }
inline bfloat16_t ToBfloat16(float value) { return value; }
template <typename T> float ToFloat(const T& value, ASIM_SITE) { return Cast<T, float, RoundMode::CAST_NONE>(value, site); }

template <typename T>
struct NumericLimits {
#define ASIM_LIMIT(Name, value)                                                                            \
    static constexpr T Name() { return value; }                                                            \
    static void Name(const LocalTensor<T>& dst, uint32_t count, ASIM_SITE) { Duplicate(dst, Name(), count, site); }
    ASIM_LIMIT(Max, std::numeric_limits<T>::max())
    ASIM_LIMIT(Lowest, std::numeric_limits<T>::lowest())
    ASIM_LIMIT(Min, std::numeric_limits<T>::min())
    ASIM_LIMIT(DeNormMin, std::numeric_limits<T>::denorm_min())
    ASIM_LIMIT(Infinity, std::numeric_limits<T>::infinity())
    ASIM_LIMIT(NegativeInfinity, -std::numeric_limits<T>::infinity())
    ASIM_LIMIT(QuietNaN, std::numeric_limits<T>::quiet_NaN())
    ASIM_LIMIT(SignalingNaN, std::numeric_limits<T>::signaling_NaN())
};

}  // namespace AscendC
