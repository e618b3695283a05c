// The register types of AscendC::Reg, and its enumerations.
#pragma once

namespace asim {

// Owns one of the engine's register numbers, and the odd one after it.
struct Register {
    uint16_t number;

    ASIM_UNHOOKED static uint16_t take(Site site)
    {
        if (!running) outside_kernel(site);
        if (!running->free_count) refuse(site, "invalid-call", "too many registers are alive at once");
        return running->free_registers[--running->free_count];
    }
    ASIM_UNHOOKED void give_back() const { running->free_registers[running->free_count++] = number; }
    asim_value as_result() const { return {ASIM_IS_RESULT, 0, nullptr, {number}}; }

    // Older programs declare registers before their __VEC_SCOPE__.
    template <typename... Arguments>
    void declare(const Site& site, const char* kind, const Arguments&... arguments)
    {
        number = take(site);
        if (running->in_function) issue(site, kind, as_result(), arguments...);
    }
};

template <bool IsForLoad>
struct UnalignRegister : Register {
    static constexpr const char* kind = IsForLoad ? "micro.UnalignRegForLoad" : "micro.UnalignRegForStore";
    UnalignRegister(ASIM_SITE) { declare(site, kind); }
    UnalignRegister(const UnalignRegister&) = delete;
    ~UnalignRegister() { give_back(); }
    friend asim_value describe(const UnalignRegister& r) { return {ASIM_IS_REGISTER, 0, kind, {r.number}}; }
};

}  // namespace asim

namespace AscendC {
namespace Reg {

using AscendC::ReduceType, AscendC::RoundMode;
ASIM_ENUM(RegLayout, UNKNOWN = -1, ZERO, ONE, TWO, THREE)
ASIM_ENUM(SatMode, UNKNOWN = -1, NO_SAT, SAT)
ASIM_ENUM(MaskMergeMode, UNKNOWN, MERGING, ZEROING)
ASIM_ENUM(MaskPattern, ALL, VL1, VL2, VL3, VL4, VL8, VL16, VL32, VL64, VL128, M3, M4, H, Q, ALLF = 15)
ASIM_ENUM(HighLowPart, LOWEST, HIGHEST)
ASIM_ENUM(IndexOrder, INCREASE_ORDER, DECREASE_ORDER)
ASIM_ENUM(GatherMaskMode, NO_STORE_REG, STORE_REG)
ASIM_ENUM(HistogramsBinType, BIN0, BIN1)
ASIM_ENUM(HistogramsType, FREQUENCY, ACCUMULATE)
ASIM_ENUM(PairReduce, SUM)
ASIM_ENUM(MemType, VEC_STORE, VEC_LOAD, SCALAR_STORE, SCALAR_LOAD, VEC_ALL, SCALAR_ALL)
ASIM_ENUM(MaskDist, DIST_NORM, DIST_US, DIST_DS, DIST_PACK)
ASIM_ENUM(LoadDist, DIST_NORM, DIST_BRC_B8, DIST_BRC_B16, DIST_BRC_B32, DIST_US_B8, DIST_US_B16, DIST_DS_B8, DIST_DS_B16,
          DIST_UNPACK_B8, DIST_UNPACK_B16, DIST_UNPACK_B32, DIST_UNPACK4_B8, DIST_BLK, DIST_E2B_B16, DIST_E2B_B32,
          DIST_DINTLV_B8, DIST_DINTLV_B16, DIST_DINTLV_B32)
ASIM_ENUM(StoreDist, DIST_NORM, DIST_NORM_B8, DIST_NORM_B16, DIST_NORM_B32, DIST_FIRST_ELEMENT_B8,
          DIST_FIRST_ELEMENT_B16, DIST_FIRST_ELEMENT_B32, DIST_PACK_B16, DIST_PACK_B32, DIST_PACK_B64, DIST_PACK4_B32,
          DIST_INTLV_B8, DIST_INTLV_B16, DIST_INTLV_B32)
enum class PostLiteral { POST_MODE_NORMAL, POST_MODE_UPDATE };
enum class DataCopyMode { DATA_BLOCK_COPY };

struct DefaultType {};

struct RegTrait { int REG_NUM = 1; };
inline constexpr RegTrait RegTraitNumOne{1}, RegTraitNumTwo{2};

struct CastTrait {
    RegLayout layoutMode = RegLayout::UNKNOWN;
    SatMode satMode = SatMode::UNKNOWN;
    MaskMergeMode mrgMode = MaskMergeMode::UNKNOWN;
    RoundMode roundMode = RoundMode::UNKNOWN;
};

// It holds only register numbers, so kernels can cast a reference to it to another element type.
template <typename T, const RegTrait& regTrait = RegTraitNumOne>
struct RegTensor {
    using ActualT = T;
    static constexpr RegTrait trait = regTrait;
    static constexpr int REG_NUM = regTrait.REG_NUM;
    asim::Register reg[REG_NUM];

    RegTensor(ASIM_SITE)
    {
        reg[0].declare(site, "micro.RegTensor", asim::type<T>(), REG_NUM);
        reg[REG_NUM - 1].number = reg[0].number + REG_NUM - 1;
    }
    RegTensor(const RegTensor& other, ASIM_SITE) : RegTensor(site) { asim::issue(site, "micro.move", *this, other); }
    // Returning a local is free, whether or not the compiler elides the copy.
    RegTensor(RegTensor&& other, ASIM_SITE) : RegTensor(site) { std::swap(reg, other.reg); }
    ~RegTensor() { reg[0].give_back(); }

    RegTensor& operator=(const RegTensor& other)
    {
        return asim::issue(asim::running->function, "micro.move", *this, other), *this;
    }

    friend asim_value describe(const RegTensor& r)
    {
        return {ASIM_IS_REGISTER, asim::element_code<T>(), "micro.RegTensor", {r.reg[0].number, REG_NUM}};
    }
};

template <typename R, const RegTrait& trait = RegTraitNumOne>
constexpr bool CheckRegTrait() { return R::REG_NUM == trait.REG_NUM; }

struct MaskReg : asim::Register {
    MaskReg(ASIM_SITE) { declare(site, "micro.MaskReg"); }
    MaskReg(const MaskReg& other, ASIM_SITE) : MaskReg(site) { asim::issue(site, "micro.move", *this, other); }
    MaskReg(MaskReg&& other, ASIM_SITE) : MaskReg(site) { std::swap(number, other.number); }
    // The result of a call.
    template <typename... Arguments>
    MaskReg(const asim::Site& site, const char* name, const Arguments&... arguments) : Register{take(site)}
    {
        asim::issue(site, name, as_result(), arguments...);
    }
    ~MaskReg() { give_back(); }

    MaskReg& operator=(MaskReg&& result) { return std::swap(number, result.number), *this; }
    MaskReg& operator=(const MaskReg& other)
    {
        return asim::issue(asim::running->function, "micro.move", *this, other), *this;
    }

    friend asim_value describe(const MaskReg& r) { return {ASIM_IS_REGISTER, 0, "micro.MaskReg", {r.number}}; }
};

// The three names are one type on a card, so a kernel may use either of the newer ones for both loads and stores.
struct UnalignReg {
    asim::UnalignRegister<true> loads;
    asim::UnalignRegister<false> stores;
    UnalignReg(ASIM_SITE) : loads(site), stores(site) {}
};
using UnalignRegForLoad = UnalignReg;
using UnalignRegForStore = UnalignReg;

struct AddrReg { int64_t bytes = 0; };

template <typename T>
AddrReg CreateAddrReg(uint16_t i0, uint32_t stride0, uint16_t i1 = 0, uint32_t stride1 = 0, uint16_t i2 = 0,
                      uint32_t stride2 = 0, uint16_t i3 = 0, uint32_t stride3 = 0)
{
    return {int32_t((i0 * stride0 + i1 * stride1 + i2 * stride2 + i3 * stride3) * sizeof(T))};
}

template <typename T, MaskPattern pattern = MaskPattern::ALL, const RegTrait& trait = RegTraitNumOne>
MaskReg CreateMask(ASIM_SITE) { return {site, "micro.create_mask", asim::type<T>(), pattern, trait.REG_NUM}; }

template <typename T, const RegTrait& trait = RegTraitNumOne>
MaskReg UpdateMask(uint32_t& count, ASIM_SITE)
{
    const uint32_t lanes = std::min<uint32_t>(count, trait.REG_NUM * VECTOR_REG_WIDTH / sizeof(T));
    count -= lanes;
    return {site, "micro.update_mask", asim::type<T>(), lanes, trait.REG_NUM};
}

template <typename T>
MaskReg MoveMask(ASIM_SITE) { return {site, "micro.move_mask", asim::type<T>()}; }

}  // namespace Reg

namespace MicroAPI = Reg;

// Two traits that kernels borrow from the vendor's library. Their names spell out the fields.
inline constexpr Reg::CastTrait layoutZMrgZ{Reg::RegLayout::ZERO, Reg::SatMode::UNKNOWN, Reg::MaskMergeMode::ZEROING};
inline constexpr Reg::CastTrait LayoutZMrgZRndRSatNS{Reg::RegLayout::ZERO, Reg::SatMode::NO_SAT,
                                                     Reg::MaskMergeMode::ZEROING, RoundMode::CAST_RINT};

}  // namespace AscendC
