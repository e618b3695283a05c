// The C API's copies between global memory and UB.
#pragma once

enum class asc_load_l2_cache_mode : uint8_t {
    NORMAL_FIRST_VICTIM, NORMAL_LAST_VICTIM, NORMAL_PERSISTENT, NOTALLOC_KEEP = 4, NOTALLOC_CLEAN, NOTALLOC_DROP
};
enum class asc_store_l2_cache_mode : uint8_t { NORMAL_FIRST_VICTIM, NORMAL_LAST_VICTIM, NORMAL_PERSISTENT, NOTALLOC_CLEAN = 4 };

namespace asim::c_api {

// A number, or one of the two enumerations above.
struct CacheMode {
    bool bypasses;
    template <typename T>
    CacheMode(T mode) : bypasses(uint8_t(mode) >= 4) {}
};

// The units of these depend on the chip; see intrinsics.py.
struct Copy : Call {
    Space from, to;
    void operator()(ASIM_ENDS, uint32_t bytes, ASIM_SITE) const { run(site, "raw.copy_size", dst, src, bytes); }
    void operator()(ASIM_ENDS, ASIM_BLOCKS, ASIM_SITE) const { run(site, "raw.copy_bursts", dst, src, count, length, srcGap, dstGap); }

    template <typename... Rest>
    void run(const Site& site, const char* twin, ASIM_ENDS, const Rest&... rest) const
    {
        const int type = copied_type(to, dst.type, site);
        issue(site, twin, dst.as(type).in(to, site), src.as(type).in(from, site), rest...), finish(site);
    }
};

// The forms with a cache mode are the 950's, whose strides count bytes from one burst's start to the next.
struct AlignedLoad : Copy {
    void operator()(ASIM_ENDS, uint32_t bytes, ASIM_SITE) const { load_bytes(site, dst, src, {1, bytes}, 0, 0), finish(site); }
    void operator()(ASIM_ENDS, ASIM_BYTES, ASIM_SITE) const
    {
        load_bytes(site, dst, src, {count, bytes, srcGap, dstGap}, left, right), finish(site);
    }
    void operator()(ASIM_ENDS, uint16_t count, uint32_t bytes, uint8_t left, uint8_t right, bool padsConstant, CacheMode cache,
                    uint64_t srcStride, uint32_t dstStride, ASIM_SITE) const
    {
        if (!padsConstant && (left || right))
            refuse(site, "unsupported", "padding with a burst's first element is not supported; set enable_constant_pad");
        run(site, "raw.copy_strided", dst, src, count, bytes, srcStride, dstStride, cache.bypasses, left, right);
    }
};

struct AlignedStore : Copy {
    void operator()(ASIM_ENDS, uint32_t bytes, ASIM_SITE) const { store_bytes(site, dst, src, {1, bytes}), finish(site); }
    void operator()(ASIM_ENDS, ASIM_BYTES, ASIM_SITE) const
    {
        copy_ubuf_to_gm_align_b8(dst, src, 0, count, bytes, left, right, srcGap, dstGap, site), finish(site);
    }
    void operator()(ASIM_ENDS, uint16_t count, uint32_t bytes, CacheMode cache, uint64_t dstStride, uint32_t srcStride, ASIM_SITE) const
    {
        run(site, "raw.copy_strided", dst, src, count, bytes, srcStride, dstStride, cache.bypasses);
    }
};

}  // namespace asim::c_api

#define ASIM_C_COPY(name, Kind, from, to)                                                             \
    inline constexpr asim::c_api::Kind asc_copy_##name{false, asim::Space::from, asim::Space::to};    \
    inline constexpr asim::c_api::Kind asc_copy_##name##_sync{true, asim::Space::from, asim::Space::to};
ASIM_C_COPY(gm2ub, Copy, GM, UB) ASIM_C_COPY(ub2gm, Copy, UB, GM) ASIM_C_COPY(ub2ub, Copy, UB, UB)
ASIM_C_COPY(ub2l1, Copy, UB, L1) ASIM_C_COPY(l12gm, Copy, L1, GM)
ASIM_C_COPY(gm2ub_align, AlignedLoad, GM, UB) ASIM_C_COPY(ub2gm_align, AlignedStore, UB, GM)

#define asc_set_copy_pad_val AscendC::SetPadValue
#define asc_set_atomic_none set_atomic_none
#define ASIM_C_ATOMIC(kind, name, T) \
    inline void asc_set_atomic_##kind##_##name(ASIM_SITE) { asim::set_atomic("kernel.set_atomic_" #kind, asim::code_of<T>, site); }
#define ASIM_C_ATOMICS(name, T) ASIM_C_ATOMIC(add, name, T) ASIM_C_ATOMIC(max, name, T) ASIM_C_ATOMIC(min, name, T)
ASIM_C_ATOMICS(float, float) ASIM_C_ATOMICS(float16, half) ASIM_C_ATOMICS(bfloat, bfloat16_t)
ASIM_C_ATOMICS(int, int32_t) ASIM_C_ATOMICS(int16, int16_t) ASIM_C_ATOMICS(int8, int8_t)
