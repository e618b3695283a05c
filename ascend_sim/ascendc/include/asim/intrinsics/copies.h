// The built-ins that copy bursts, and their modes. A `sid` only tags a transfer, so it is ignored.
#pragma once

enum bm_t { BM_DISABLE, BM_ENABLE };

namespace asim {

struct Bursts { int64_t count, length, src_gap, dst_gap; };

// A copy moves bytes, whatever its pointers' types. Only an atomic store has a type, which is its register's.
inline int copied_type(Space to, int type, const Site& site)
{
    const int atomic = RawState::of_block(site).atomic_type;
    return to == Space::GM && running->atomic && atomic >= 0 ? atomic : type;
}

inline void copy_blocks(const Site& site, Space to, Address dst, Space from, Address src, Bursts b)
{
    const int type = copied_type(to, dst.type, site);
    issue(site, "kernel.data_copy", dst.as(type).in(to, site), src.as(type).in(from, site),
          record("kernel.DataCopyParams", b.count, b.length, b.src_gap, b.dst_gap));
}

// Here the length, and the gap in global memory, count bytes.
inline void load_bytes(const Site& site, Address dst, Address src, Bursts b, int left, int right)
{
    issue(site, "raw.load_bytes", ASIM_AT(UB, dst), ASIM_AT(GM, src.as(dst.type)),
          record("kernel.DataCopyExtParams", b.count, b.length, b.src_gap, b.dst_gap), left, right);
}

inline void store_bytes(const Site& site, Address dst, Address src, Bursts b)
{
    const int type = copied_type(Space::GM, dst.type, site);
    issue(site, "kernel.data_copy_pad", ASIM_AT(GM, dst.as(type)), ASIM_AT(UB, src.as(type)),
          record("kernel.DataCopyExtParams", b.count, b.length, b.src_gap, b.dst_gap));
}

// Setting a type turns atomics on. The operation is a separate field, which starts as an addition.
inline void set_atomic(const char* operation, int type, const Site& site)
{
    RawState& raw = RawState::of_block(site);
    if (running->atomic) raw.atomic_operation = running->atomic;
    if (operation) raw.atomic_operation = operation;
    if (type >= 0) raw.atomic_type = type;
    else if (!running->atomic) return;
    else if (raw.atomic_type < 0) refuse(site, "unsupported", "after SetAtomicAdd, change the operation with SetAtomicMax or SetAtomicMin");
    issue(site, running->atomic = raw.atomic_operation, asim_value{ASIM_IS_TYPE, raw.atomic_type});
}

}  // namespace asim

#define ASIM_BLOCKS uint16_t count, uint16_t length, uint16_t srcGap, uint16_t dstGap
#define ASIM_ENDS asim::Address dst, asim::Address src
#define ASIM_COPY_BLOCKS(to, from) \
    asim::copy_blocks(site, asim::Space::to, dst, asim::Space::from, src, {count, length, srcGap, dstGap})
#define ASIM_RAW_COPY(name, from, to) inline void name(ASIM_ENDS, uint8_t, ASIM_BLOCKS, ASIM_SITE) { ASIM_COPY_BLOCKS(to, from); }
ASIM_RAW_COPY(copy_gm_to_ubuf, GM, UB) ASIM_RAW_COPY(copy_ubuf_to_gm, UB, GM) ASIM_RAW_COPY(copy_ubuf_to_ubuf, UB, UB)
ASIM_RAW_COPY(copy_cbuf_to_gm, L1, GM) ASIM_RAW_COPY(copy_ubuf_to_cbuf, UB, L1) ASIM_RAW_COPY(copy_cbuf_to_ubuf, L1, UB)

inline void copy_ubuf_to_gm(ASIM_ENDS, uint8_t, ASIM_BLOCKS, bm_t bytes, ASIM_SITE)
{
    if (bytes) asim::refuse(site, "unsupported", "copy_ubuf_to_gm with BM_ENABLE is not supported");
    ASIM_COPY_BLOCKS(GM, UB);
}
inline void copy_gm_to_cbuf(ASIM_ENDS, uint8_t, ASIM_BLOCKS, int padding, ASIM_SITE)
{
    if (padding) asim::refuse(site, "unsupported", "a copy to L1 with a padding mode is not supported");
    ASIM_COPY_BLOCKS(L1, GM);
}

#define ASIM_BYTES uint16_t count, uint32_t bytes, uint8_t left, uint8_t right, uint32_t srcGap, uint32_t dstGap
#define ASIM_ALIGNED_COPIES(width, T)                                                                   \
    inline void copy_gm_to_ubuf_align_##width(ASIM_ENDS, uint8_t, ASIM_BYTES, ASIM_SITE)                \
    { asim::load_bytes(site, dst.as(asim::code_of<T>), src, {count, bytes, srcGap, dstGap}, left, right); } \
    inline void copy_ubuf_to_gm_align_##width(ASIM_ENDS, uint8_t, ASIM_BYTES, ASIM_SITE)                \
    {                                                                                                   \
        if (left || right) asim::refuse(site, "unsupported", "a store with padding is not supported");  \
        asim::store_bytes(site, dst, src, {count, bytes, srcGap, dstGap});                              \
    }
ASIM_ALIGNED_COPIES(b8, uint8_t) ASIM_ALIGNED_COPIES(b16, uint16_t) ASIM_ALIGNED_COPIES(b32, uint32_t)

inline void set_mov_pad_val(uint64_t bits, ASIM_SITE) { AscendC::SetPadValue(uint32_t(bits), site); }

#define ASIM_RAW_ATOMIC(name, operation, T) \
    inline void set_atomic_##name(ASIM_SITE) { asim::set_atomic(operation, asim::code_of<T>, site); }
ASIM_RAW_ATOMIC(add, "kernel.set_atomic_add", void) ASIM_RAW_ATOMIC(max, "kernel.set_atomic_max", void)
ASIM_RAW_ATOMIC(min, "kernel.set_atomic_min", void) ASIM_RAW_ATOMIC(f32, nullptr, float)
ASIM_RAW_ATOMIC(f16, nullptr, half) ASIM_RAW_ATOMIC(bf16, nullptr, bfloat16_t) ASIM_RAW_ATOMIC(s8, nullptr, int8_t)
ASIM_RAW_ATOMIC(s16, nullptr, int16_t) ASIM_RAW_ATOMIC(s32, nullptr, int32_t)
inline void set_atomic_none(ASIM_SITE) { asim::RawState::of_block(site).atomic_type = -1, AscendC::SetAtomicNone(site); }
