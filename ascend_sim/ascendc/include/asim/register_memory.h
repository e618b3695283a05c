// AscendC::Reg: loads and stores. Pointers are real, and follow C++ arithmetic.
#pragma once

namespace asim {

template <typename T>
T* displaced(T* address, int64_t bytes) { return (T*)(uintptr_t(address) + bytes); }

template <AscendC::Reg::PostLiteral mode, typename T>
void post_update(T*& address, int64_t bytes)
{
    if constexpr (mode == AscendC::Reg::PostLiteral::POST_MODE_UPDATE) address = displaced(address, bytes);
}

// A predicate's step counts bytes.
template <typename T, typename R>
constexpr int64_t step_unit = std::is_same_v<R, AscendC::Reg::MaskReg> ? 1 : sizeof(T);

}  // namespace asim

namespace AscendC::Reg {

#define ASIM_POST PostLiteral post = PostLiteral::POST_MODE_UPDATE
#define ASIM_DIST auto dist = LoadDist::DIST_NORM
#define ASIM_STRIDED(stride) asim::keyword("block_stride"), stride

#define ASIM_LOAD_ALIGN(Name)                                                                                        \
    template <ASIM_T, ASIM_DIST, typename R, typename = decltype(describe(std::declval<R>()))>                       \
    void Name(R& dst, T* src, ASIM_SITE) { asim::issue(site, "micro.load_align", dst, asim::in_ub(src), dist); }     \
    template <ASIM_T, ASIM_DIST, typename R>                                                                         \
    void Name(R& dst, T* src, AddrReg offset, ASIM_SITE) { Name<T, dist>(dst, asim::displaced(src, offset.bytes), site); } \
    template <ASIM_T, PostLiteral post, ASIM_DIST, typename R>                                                       \
    void Name(R& dst, T*& src, int32_t step, ASIM_SITE)                                                              \
    { Name<T, dist>(dst, src, site), asim::post_update<post>(src, step * asim::step_unit<T, R>); }                   \
    template <ASIM_T, LoadDist dist, typename R>                                                                     \
    void Name(R& dst0, R& dst1, T* src, ASIM_SITE) { asim::issue(site, "micro.load_align", dst0, dst1, asim::in_ub(src), dist); } \
    template <ASIM_T, LoadDist dist, typename R>                                                                     \
    void Name(R& dst0, R& dst1, T* src, AddrReg offset, ASIM_SITE)                                                   \
    { Name<T, dist>(dst0, dst1, asim::displaced(src, offset.bytes), site); }                                         \
    template <ASIM_T, PostLiteral post, LoadDist dist, typename R>                                                   \
    void Name(R& dst0, R& dst1, T*& src, int32_t step, ASIM_SITE)                                                    \
    { Name<T, dist>(dst0, dst1, src, site), asim::post_update<post>(src, step * sizeof(T)); }                        \
    template <ASIM_T, DataCopyMode, typename R>                                                                      \
    void Name(R& dst, T* src, uint32_t stride, ASIM_MASKED)                                                          \
    { asim::issue(site, "micro.load_align", dst, asim::in_ub(src), mask, ASIM_STRIDED(stride)); }                    \
    template <ASIM_T, DataCopyMode mode, PostLiteral post, typename R>                                               \
    void Name(R& dst, T*& src, uint32_t stride, uint32_t blocks, ASIM_MASKED)                                        \
    {                                                                                                                \
        const int64_t bytes = int64_t(blocks) * ONE_BLK_SIZE;                                                        \
        Name<T, mode>(dst, asim::displaced(src, post == PostLiteral::POST_MODE_NORMAL ? bytes : 0), stride, mask, site); \
        asim::post_update<post>(src, bytes);                                                                         \
    }

#define ASIM_STORE_ALIGN(Name)                                                                                       \
    template <ASIM_T, StoreDist dist = StoreDist::DIST_NORM, typename R>                                             \
    void Name(T* dst, const R& src, ASIM_MASKED) { asim::issue(site, "micro.store_align", asim::in_ub(dst), src, mask, dist); } \
    template <ASIM_T, StoreDist dist = StoreDist::DIST_NORM, typename R>                                             \
    void Name(T* dst, const R& src, AddrReg offset, ASIM_MASKED)                                                     \
    { Name<T, dist>(asim::displaced(dst, offset.bytes), src, mask, site); }                                          \
    template <ASIM_T, PostLiteral post, StoreDist dist = StoreDist::DIST_NORM, typename R>                           \
    void Name(T*& dst, const R& src, int32_t step, ASIM_MASKED)                                                      \
    { Name<T, dist>(dst, src, mask, site), asim::post_update<post>(dst, step * sizeof(T)); }                         \
    template <ASIM_T, StoreDist dist, typename R>                                                                    \
    void Name(T* dst, const R& src0, const R& src1, ASIM_MASKED)                                                     \
    { asim::issue(site, "micro.store_align", asim::in_ub(dst), src0, src1, mask, dist); }                            \
    template <ASIM_T, StoreDist dist, typename R>                                                                    \
    void Name(T* dst, const R& src0, const R& src1, AddrReg offset, ASIM_MASKED)                                     \
    { Name<T, dist>(asim::displaced(dst, offset.bytes), src0, src1, mask, site); }                                   \
    template <ASIM_T, DataCopyMode, typename R>                                                                      \
    void Name(T* dst, const R& src, uint32_t stride, ASIM_MASKED)                                                    \
    { asim::issue(site, "micro.store_align", asim::in_ub(dst), src, mask, ASIM_STRIDED(stride)); }                   \
    template <ASIM_T, DataCopyMode mode, PostLiteral post, typename R>                                               \
    void Name(T*& dst, const R& src, uint32_t stride, uint32_t blocks, ASIM_MASKED)                                  \
    {                                                                                                                \
        const int64_t bytes = int64_t(blocks) * ONE_BLK_SIZE;                                                        \
        Name<T, mode>(asim::displaced(dst, post == PostLiteral::POST_MODE_NORMAL ? bytes : 0), src, stride, mask, site); \
        asim::post_update<post>(dst, bytes);                                                                         \
    }                                                                                                                \
    template <typename T, MaskDist dist = MaskDist::DIST_NORM>                                                       \
    void Name(T* dst, ASIM_MASKED) { asim::issue(site, "micro.store_align", asim::in_ub(dst), mask, dist); }         \
    template <typename T, MaskDist dist = MaskDist::DIST_NORM>                                                       \
    void Name(T* dst, const MaskReg& src, AddrReg offset, ASIM_SITE) { Name<T, dist>(asim::displaced(dst, offset.bytes), src, site); } \
    template <typename T, PostLiteral post, MaskDist dist = MaskDist::DIST_NORM>                                     \
    void Name(T*& dst, const MaskReg& src, int32_t bytes, ASIM_SITE)                                                 \
    { Name<T, dist>(dst, src, site), asim::post_update<post>(dst, bytes); }

#define ASIM_LOAD_UNALIGN_PRE(Name)                                                                                  \
    template <typename T>                                                                                            \
    void Name(UnalignRegForLoad& ureg, T* src, AddrReg offset = {}, ASIM_SITE)                                       \
    { asim::issue(site, "micro.load_unalign_pre", ureg.loads, asim::in_ub(asim::displaced(src, offset.bytes))); }

#define ASIM_LOAD_UNALIGN(Name)                                                                                      \
    template <ASIM_T, typename R>                                                                                    \
    void Name(R& dst, UnalignRegForLoad& ureg, T* src, ASIM_SITE)                                                    \
    { asim::issue(site, "micro.load_unalign", dst, ureg.loads, asim::in_ub(src)); }                                  \
    template <ASIM_T, ASIM_POST, typename R>                                                                         \
    void Name(R& dst, UnalignRegForLoad& ureg, T*& src, uint32_t step, ASIM_SITE)                                    \
    {                                                                                                                \
        asim::issue(site, "micro.load_unalign", dst, ureg.loads, asim::in_ub(src), step);                            \
        asim::post_update<post>(src, step * sizeof(T));                                                              \
    }                                                                                                                \
    template <ASIM_T, typename R>                                                                                    \
    void Name(R& dst, UnalignRegForLoad& ureg, T* src, AddrReg& offset, uint32_t step, ASIM_SITE)                    \
    {                                                                                                                \
        asim::issue(site, "micro.load_unalign", dst, ureg.loads, asim::in_ub(asim::displaced(src, offset.bytes)), step); \
        offset.bytes += step * sizeof(T);                                                                            \
    }

#define ASIM_STORE_UNALIGN(Name)                                                                                     \
    template <ASIM_T, ASIM_POST, typename R>                                                                         \
    void Name(T*& dst, const R& src, UnalignRegForStore& ureg, uint32_t count, ASIM_SITE)                            \
    {                                                                                                                \
        asim::issue(site, "micro.store_unalign", asim::in_ub(dst), src, ureg.stores, count);                         \
        asim::post_update<post>(dst, count * sizeof(T));                                                             \
    }                                                                                                                \
    template <ASIM_T, ASIM_POST, typename R>                                                                         \
    void Name(T* dst, const R& src, UnalignRegForStore& ureg, AddrReg& offset, ASIM_SITE)                            \
    {                                                                                                                \
        dst = asim::displaced(dst, offset.bytes), offset.bytes += VECTOR_REG_WIDTH;                                  \
        Name(dst, src, ureg, VECTOR_REG_WIDTH / sizeof(T), site);                                                    \
    }                                                                                                                \
    template <ASIM_T, ASIM_POST, typename R, typename = typename R::ActualT>                                         \
    void Name(T* dst, const R& src, UnalignRegForStore& ureg, ASIM_SITE)                                             \
    { asim::issue(site, "micro.store_unalign", asim::in_ub(dst), src, ureg.stores); }                                \
    template <typename T>                                                                                            \
    void Name(T*& dst, const MaskReg& src, UnalignRegForStore& ureg, ASIM_SITE)                                      \
    {                                                                                                                \
        asim::issue(site, "micro.store_unalign", asim::in_ub(dst), src, ureg.stores);                                \
        dst = asim::displaced(dst, VECTOR_REG_WIDTH / asim::bits_of<T>);                                             \
    }

#define ASIM_STORE_UNALIGN_POST(Name)                                                                                \
    template <typename T, ASIM_POST>                                                                                 \
    void Name(T*& dst, UnalignRegForStore& ureg, int32_t step, ASIM_SITE)                                            \
    {                                                                                                                \
        asim::issue(site, "micro.store_unalign_post", asim::in_ub(dst), ureg.stores, 0);                             \
        asim::post_update<post>(dst, step * sizeof(T));                                                              \
    }                                                                                                                \
    template <typename T>                                                                                            \
    void Name(T* dst, UnalignRegForStore& ureg, AddrReg offset, ASIM_SITE)                                           \
    { asim::issue(site, "micro.store_unalign_post", asim::in_ub(asim::displaced(dst, offset.bytes)), ureg.stores, 0); } \
    template <typename T>                                                                                            \
    void Name(T* dst, UnalignRegForStore& ureg, ASIM_SITE) { asim::issue(site, "micro.store_unalign_post", asim::in_ub(dst), ureg.stores); }

#define ASIM_GATHER(Name)                                                                                            \
    template <ASIM_T, typename E, ASIM_U, typename R, typename S>                                                    \
    void Name(R& dst, E* base, const S& index, ASIM_MASKED) { asim::issue(site, "micro.gather", dst, asim::in_ub(base), index, mask); }
#define ASIM_GATHER_BLOCKS(Name)                                                                                     \
    template <ASIM_T, typename R, typename S>                                                                        \
    void Name(R& dst, T* base, const S& index, ASIM_MASKED) { asim::issue(site, "micro.gather_b", dst, asim::in_ub(base), index, mask); }
#define ASIM_SCATTER(Name)                                                                                           \
    template <ASIM_T, ASIM_U, typename R, typename S>                                                                \
    void Name(T* base, const R& src, const S& index, ASIM_MASKED) { asim::issue(site, "micro.scatter", asim::in_ub(base), src, index, mask); }

ASIM_LOAD_ALIGN(LoadAlign) ASIM_LOAD_ALIGN(DataCopy)
ASIM_STORE_ALIGN(StoreAlign) ASIM_STORE_ALIGN(DataCopy)
ASIM_LOAD_UNALIGN_PRE(LoadUnAlignPre) ASIM_LOAD_UNALIGN_PRE(DataCopyUnAlignPre)
ASIM_LOAD_UNALIGN(LoadUnAlign) ASIM_LOAD_UNALIGN(DataCopyUnAlign)
ASIM_STORE_UNALIGN(StoreUnAlign) ASIM_STORE_UNALIGN(DataCopyUnAlign)
ASIM_STORE_UNALIGN_POST(StoreUnAlignPost) ASIM_STORE_UNALIGN_POST(DataCopyUnAlignPost)
ASIM_GATHER(Gather) ASIM_GATHER(DataCopyGather)
ASIM_GATHER_BLOCKS(GatherB) ASIM_GATHER_BLOCKS(DataCopyGatherB)
ASIM_SCATTER(Scatter) ASIM_SCATTER(DataCopyScatter)

template <ASIM_T, typename R>
void Load(R& dst, T* src, ASIM_SITE) { asim::issue(site, "micro.load", dst, asim::in_ub(src)); }

template <ASIM_T, typename R>
void Store(T* dst, const R& src, ASIM_SITE) { asim::issue(site, "micro.store", asim::in_ub(dst), src); }

template <ASIM_T, typename R>
void Store(T* dst, const R& src, uint32_t count, ASIM_SITE) { asim::issue(site, "micro.store", asim::in_ub(dst), src, count); }

template <MemType earlier, MemType later>
void LocalMemBar(ASIM_SITE) { asim::issue(site, "micro.local_mem_bar", earlier, later); }

template <SpecialPurposeReg>
void ClearSpr(ASIM_SITE) { asim::issue(site, "micro.clear_spr"); }

}  // namespace AscendC::Reg
