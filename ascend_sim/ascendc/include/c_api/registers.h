// The C API's registers, their masks, loads and stores. Its arithmetic on them is in vector.h.
#pragma once

#define ASIM_C_REGISTER_TYPE(name, T) using vector_##T = vector_##name;
ASIM_REGISTER_TYPES(ASIM_C_REGISTER_TYPE)
using vector_load_unalign = AscendC::Reg::UnalignRegForLoad;
using vector_store_unalign = AscendC::Reg::UnalignRegForStore;

#define asc_create_mask_b8 pset_b8
#define asc_create_mask_b16 pset_b16
#define asc_create_mask_b32 pset_b32
#define ASIM_C_UPDATE_MASK(width) \
    inline vector_bool asc_update_mask_##width(uint32_t& count, ASIM_SITE) { return plt_##width(count, POST_UPDATE, site); }
ASIM_C_UPDATE_MASK(b8) ASIM_C_UPDATE_MASK(b16) ASIM_C_UPDATE_MASK(b32)

#define asc_mem_bar mem_bar
#define asc_load AscendC::Reg::Load
#define asc_store AscendC::Reg::Store
#define asc_duplicate_scalar AscendC::Reg::Duplicate
#define asc_arange AscendC::Reg::Arange

namespace asim::c_api {

// Each has the distribution for elements of 1, 2 and 4 bytes. An offset counts elements.
struct Load {
    const char* distributions[3];
    template <typename R, typename T>
    void operator()(R& dst, T* src, int32_t offset = 0, ASIM_SITE) const
    {
        issue(site, "micro.load_align", dst, in_ub(src + offset), distributions[sizeof(T) / 2 % 4]);
    }
};

struct Store {
    const char* distributions[3];
    template <typename R, typename T>
    void operator()(T* dst, const R& src, int32_t offset, ASIM_C_MASKED) const
    {
        issue(site, "micro.store_align", in_ub(dst + offset), src, mask, distributions[sizeof(T) / 2 % 4]);
    }
    template <typename R, typename T>
    void operator()(T* dst, const R& src, ASIM_C_MASKED) const { (*this)(dst, src, 0, mask, site); }
};

}  // namespace asim::c_api

#define ASIM_C_WIDTHS(name) {"DIST_" #name "_B8", "DIST_" #name "_B16", "DIST_" #name "_B32"}
inline constexpr asim::c_api::Load asc_loadalign{{"DIST_NORM", "DIST_NORM", "DIST_NORM"}};
inline constexpr asim::c_api::Load asc_loadalign_brc_datablock{{"DIST_BLK", "DIST_BLK", "DIST_BLK"}};
inline constexpr asim::c_api::Load asc_loadalign_brc_elem{ASIM_C_WIDTHS(BRC)};
inline constexpr asim::c_api::Load asc_loadalign_unpack{ASIM_C_WIDTHS(UNPACK)};
inline constexpr asim::c_api::Store asc_storealign{{"DIST_NORM", "DIST_NORM", "DIST_NORM"}};
inline constexpr asim::c_api::Store asc_storealign_pack{ASIM_C_WIDTHS(PACK)};
