// The few built-ins on registers that kernels mix with the calls of AscendC::Reg.
#pragma once

namespace asim {
struct PostUpdate {};
struct MemoryOrder { AscendC::Reg::MemType earlier, later; };
}

using vector_bool = AscendC::Reg::MaskReg;
using vector_align = AscendC::Reg::UnalignReg;
using vector_address = AscendC::Reg::AddrReg;
#define ASIM_REGISTER_TYPES(X)                                                                               \
    X(u8, uint8_t) X(u16, uint16_t) X(u32, uint32_t) X(u64, uint64_t) X(s8, int8_t) X(s16, int16_t) X(s32, int32_t) \
    X(s64, int64_t) X(f16, half) X(bf16, bfloat16_t) X(f32, float)
#define ASIM_RAW_REGISTER(name, T) using vector_##name = AscendC::Reg::RegTensor<T>;
ASIM_REGISTER_TYPES(ASIM_RAW_REGISTER)
namespace AscendC {
template <typename Element> struct TypeGet { using T = Reg::RegTensor<Element>; };
}

inline constexpr asim::PostUpdate POST_UPDATE;
inline constexpr auto MODE_ZEROING = AscendC::Reg::MaskMergeMode::ZEROING;
inline constexpr auto MODE_MERGING = AscendC::Reg::MaskMergeMode::MERGING;

#define ASIM_RAW_PATTERN(name) inline constexpr auto PAT_##name = AscendC::Reg::MaskPattern::name;
ASIM_RAW_PATTERN(ALL) ASIM_RAW_PATTERN(ALLF) ASIM_RAW_PATTERN(VL1) ASIM_RAW_PATTERN(VL2) ASIM_RAW_PATTERN(VL3)
ASIM_RAW_PATTERN(VL4) ASIM_RAW_PATTERN(VL8) ASIM_RAW_PATTERN(VL16) ASIM_RAW_PATTERN(VL32) ASIM_RAW_PATTERN(VL64)
ASIM_RAW_PATTERN(VL128) ASIM_RAW_PATTERN(M3) ASIM_RAW_PATTERN(M4) ASIM_RAW_PATTERN(H) ASIM_RAW_PATTERN(Q)

#define ASIM_RAW_MASKS(width, T)                                                                          \
    inline vector_bool pset_##width(AscendC::Reg::MaskPattern pattern, ASIM_SITE)                         \
    { return {site, "micro.create_mask", asim::type<T>(), pattern, 1}; }                                  \
    inline vector_bool plt_##width(uint32_t& count, asim::PostUpdate, ASIM_SITE) { return AscendC::Reg::UpdateMask<T>(count, site); }
ASIM_RAW_MASKS(b8, uint8_t) ASIM_RAW_MASKS(b16, uint16_t) ASIM_RAW_MASKS(b32, uint32_t)

#define ASIM_RAW_ORDER(name, earlier, later) \
    inline constexpr asim::MemoryOrder name{AscendC::Reg::MemType::earlier, AscendC::Reg::MemType::later};
ASIM_RAW_ORDER(VST_VLD, VEC_STORE, VEC_LOAD) ASIM_RAW_ORDER(VLD_VST, VEC_LOAD, VEC_STORE)
ASIM_RAW_ORDER(VST_VST, VEC_STORE, VEC_STORE) ASIM_RAW_ORDER(VV_ALL, VEC_ALL, VEC_ALL)
inline void mem_bar(asim::MemoryOrder order, ASIM_SITE) { asim::issue(site, "micro.local_mem_bar", order.earlier, order.later); }

template <typename T>
void vstas(AscendC::Reg::UnalignRegForStore& pending, T*& dst, int32_t step, asim::PostUpdate, ASIM_SITE)
{
    AscendC::Reg::StoreUnAlignPost(dst, pending, step, site);
}
