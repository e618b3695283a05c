// The built-ins of the vector unit that work on UB. They all use the sticky mask.
#pragma once

enum Order_t { VALUE_INDEX, INDEX_VALUE, ONLY_VALUE, ONLY_INDEX };

#define ASIM_UNARY_STRIDES uint8_t repeats, uint16_t dstBlock, uint16_t srcBlock, uint16_t dstRepeat, uint16_t srcRepeat
#define ASIM_UNARY_REPEATS asim::Repeats{repeats, asim::record("kernel.UnaryRepeatParams", dstBlock, srcBlock, dstRepeat, srcRepeat)}
#define ASIM_BINARY_STRIDES \
    uint8_t repeats, uint8_t dstBlock, uint8_t aBlock, uint8_t bBlock, uint8_t dstRepeat, uint8_t aRepeat, uint8_t bRepeat
#define ASIM_BINARY_REPEATS \
    asim::Repeats{repeats, asim::record("kernel.BinaryRepeatParams", dstBlock, aBlock, bBlock, dstRepeat, aRepeat, bRepeat)}
#define ASIM_REDUCE_STRIDES uint8_t repeats, uint16_t dstRepeat, uint16_t srcBlock, uint16_t srcRepeat
#define ASIM_THREE asim::Address dst, asim::Address a, asim::Address b

namespace asim {

struct Repeats {
    int count;
    asim_value strides;
};

template <typename T>
const T& in_vector_memory(const T& other, const Site&) { return other; }
inline asim_value in_vector_memory(const Address& address, const Site& site) { return ASIM_AT(UB, address); }

template <typename... Operands>
void repeat(const Site& site, const char* twin, const Repeats& repeats, const Operands&... operands)
{
    issue(site, twin, in_vector_memory(operands, site)..., nullptr, repeats.count, repeats.strides);
}

// The built-in's name gives both types.
struct Conversion {
    int from, to;
    const char* round;
    void operator()(ASIM_ENDS, ASIM_UNARY_STRIDES, ASIM_SITE) const
    {
        repeat(site, "kernel.cast", ASIM_UNARY_REPEATS, dst.as(to), src.as(from), round);
    }
};

}  // namespace asim

inline void set_mask_count(ASIM_SITE) { AscendC::SetMaskCount(site); }
inline void set_mask_norm(ASIM_SITE) { AscendC::SetMaskNorm(site); }
inline void set_vector_mask(uint64_t high, uint64_t low, ASIM_SITE) { AscendC::SetVectorMask<half>(high, low, site); }

// Element-wise

#define ASIM_RAW_UNARY(name, twin) \
    inline void name(ASIM_ENDS, ASIM_UNARY_STRIDES, ASIM_SITE) { asim::repeat(site, "kernel." twin, ASIM_UNARY_REPEATS, dst, src); }
#define ASIM_RAW_BINARY(name, twin) \
    inline void name(ASIM_THREE, ASIM_BINARY_STRIDES, ASIM_SITE) { asim::repeat(site, "kernel." twin, ASIM_BINARY_REPEATS, dst, a, b); }
#define ASIM_RAW_SCALAR(name, twin, ...)                                                            \
    template <typename T>                                                                           \
    void name(asim::Address dst, T* src, asim::Exactly<T> value, ASIM_UNARY_STRIDES, ASIM_SITE)     \
    { asim::repeat(site, "kernel." twin, ASIM_UNARY_REPEATS, dst, asim::Address(src), asim::scalar<T>(value), ##__VA_ARGS__); }
ASIM_RAW_UNARY(vabs, "abs") ASIM_RAW_UNARY(vexp, "exp") ASIM_RAW_UNARY(vln, "ln") ASIM_RAW_UNARY(vnot, "not_")
ASIM_RAW_UNARY(vrec, "reciprocal") ASIM_RAW_UNARY(vrelu, "relu") ASIM_RAW_UNARY(vsqrt, "sqrt") ASIM_RAW_UNARY(vrsqrt, "rsqrt")
ASIM_RAW_BINARY(vadd, "add") ASIM_RAW_BINARY(vsub, "sub") ASIM_RAW_BINARY(vmul, "mul") ASIM_RAW_BINARY(vdiv, "div")
ASIM_RAW_BINARY(vmax, "max") ASIM_RAW_BINARY(vmin, "min") ASIM_RAW_BINARY(vand, "and_") ASIM_RAW_BINARY(vor, "or_")
ASIM_RAW_BINARY(vaddrelu, "add_relu") ASIM_RAW_BINARY(vsubrelu, "sub_relu") ASIM_RAW_BINARY(vmla, "mul_add_dst")
ASIM_RAW_BINARY(vmadd, "fused_mul_add") ASIM_RAW_BINARY(vmaddrelu, "mul_add_relu")
ASIM_RAW_SCALAR(vadds, "adds") ASIM_RAW_SCALAR(vmuls, "muls") ASIM_RAW_SCALAR(vmaxs, "maxs") ASIM_RAW_SCALAR(vmins, "mins")
ASIM_RAW_SCALAR(vaxpy, "axpy") ASIM_RAW_SCALAR(vlrelu, "leaky_relu")

inline void vshl(ASIM_ENDS, uint32_t by, ASIM_UNARY_STRIDES, ASIM_SITE)
{
    asim::repeat(site, "kernel.shift_left", ASIM_UNARY_REPEATS, dst, src, by);
}
inline void vshr(ASIM_ENDS, int32_t by, ASIM_UNARY_STRIDES, bool rounds, ASIM_SITE)
{
    if (rounds) asim::refuse(site, "unsupported", "vshr with rounding is not supported");
    asim::repeat(site, "kernel.shift_right", ASIM_UNARY_REPEATS, dst, src, by);
}

// Conversions. The last letter rounds: to even, away from zero, to the floor, to the ceiling, to zero or to odd.

#define ASIM_RAW_CAST(name, From, To, round) \
    inline constexpr asim::Conversion vconv_##name{asim::code_of<From>, asim::code_of<To>, "CAST_" #round};
#define ASIM_RAW_ROUNDINGS(name, From, To)                                                                   \
    ASIM_RAW_CAST(name##r, From, To, RINT) ASIM_RAW_CAST(name##a, From, To, ROUND) ASIM_RAW_CAST(name##f, From, To, FLOOR) \
    ASIM_RAW_CAST(name##c, From, To, CEIL) ASIM_RAW_CAST(name##z, From, To, TRUNC)
// The pairs that need no rounding mode, and then those that take one, by their names here and in the C API.
#define ASIM_PLAIN_CASTS(X)                                                                                          \
    X(f162f32, half2float, half, float) X(bf162f32, bfloat162float, bfloat16_t, float) X(f322f16, float2half, float, half) \
    X(f162s4, half2int4, half, int4b_t) X(f162s8, half2int8, half, int8_t) X(f162u8, half2uint8, half, uint8_t)      \
    X(s42f16, int42half, int4b_t, half) X(s82f16, int82half, int8_t, half) X(u82f16, uint82half, uint8_t, half)      \
    X(s162f16, int162half, int16_t, half) X(s162f32, int162float, int16_t, float) X(s322f32, int322float, int32_t, float) \
    X(s322s16, int322int16, int32_t, int16_t) X(s322s64, int322int64, int32_t, int64_t)                              \
    X(s642s32, int642int32, int64_t, int32_t) X(deq, deq_int322half, int32_t, half)
#define ASIM_ROUNDED_CASTS(X)                                                                                        \
    X(f162s4, half2int4, half, int4b_t) X(f162s8, half2int8, half, int8_t) X(f162u8, half2uint8, half, uint8_t)      \
    X(f162s16, half2int16, half, int16_t) X(f162s32, half2int32, half, int32_t)                                      \
    X(bf162s32, bfloat162int32, bfloat16_t, int32_t) X(f322bf16, float2bfloat16, float, bfloat16_t)                  \
    X(f322f16, float2half, float, half) X(f322f32, float2float, float, float) X(f322s16, float2int16, float, int16_t) \
    X(f322s32, float2int32, float, int32_t) X(f322s64, float2int64, float, int64_t)                                  \
    X(s162f16, int162half, int16_t, half) X(s322f32, int322float, int32_t, float) X(s642f32, int642float, int64_t, float)
#define ASIM_RAW_PLAIN_CAST(name, c_name, From, To) ASIM_RAW_CAST(name, From, To, NONE)
#define ASIM_RAW_ROUNDED_CAST(name, c_name, From, To) ASIM_RAW_ROUNDINGS(name, From, To)
ASIM_PLAIN_CASTS(ASIM_RAW_PLAIN_CAST) ASIM_ROUNDED_CASTS(ASIM_RAW_ROUNDED_CAST) ASIM_RAW_CAST(f322f16o, float, half, ODD)

inline void set_deqscale(half scale, ASIM_SITE) { AscendC::SetDeqScale(scale, site); }

// Comparison and selection

#define ASIM_RAW_COMPARISONS(name, mode)                                                                             \
    inline void vcmp_##name(asim::Address a, asim::Address b, ASIM_BINARY_STRIDES, ASIM_SITE)                        \
    { asim::repeat(site, "kernel.compare", ASIM_BINARY_REPEATS, nullptr, a, b, #mode); }                             \
    inline void vcmpv_##name(ASIM_THREE, ASIM_BINARY_STRIDES, ASIM_SITE)                                             \
    { asim::repeat(site, "kernel.compare", ASIM_BINARY_REPEATS, dst, a, b, #mode); }                                 \
    ASIM_RAW_SCALAR(vcmpvs_##name, "compares", #mode)
ASIM_RAW_COMPARISONS(eq, EQ) ASIM_RAW_COMPARISONS(ne, NE) ASIM_RAW_COMPARISONS(lt, LT)
ASIM_RAW_COMPARISONS(le, LE) ASIM_RAW_COMPARISONS(gt, GT) ASIM_RAW_COMPARISONS(ge, GE)

inline void get_cmpmask(asim::Address dst, ASIM_SITE) { asim::issue(site, "kernel.get_cmp_mask", ASIM_AT(UB, dst)); }
inline void set_cmpmask(asim::Address src, ASIM_SITE) { asim::issue(site, "kernel.set_cmp_mask", ASIM_AT(UB, src)); }

inline void vsel(ASIM_THREE, ASIM_BINARY_STRIDES, uint8_t mode = 0, ASIM_SITE)
{
    if (mode) asim::refuse(site, "unsupported", "vsel with a scalar or an address in CMPMASK is not supported");
    asim::repeat(site, "kernel.select", ASIM_BINARY_REPEATS, dst, nullptr, a, b.as(a.type), "VSEL_CMPMASK_SPR");
}

// Reductions

#define ASIM_REDUCED ASIM_AT(UB, dst), ASIM_AT(UB, src)
#define ASIM_REDUCED_BY dstRepeat, srcBlock, srcRepeat
#define ASIM_RAW_EXTREME(name, twin)                                                                             \
    inline void name(ASIM_ENDS, ASIM_REDUCE_STRIDES, Order_t order = VALUE_INDEX, ASIM_SITE)                     \
    {                                                                                                            \
        asim::state(site).has_extreme = false;                                                                   \
        asim::issue(site, "kernel." twin, ASIM_REDUCED, nullptr, repeats, ASIM_REDUCED_BY, AscendC::ReduceOrder(order)); \
    }
#define ASIM_RAW_PARTIAL(name, twin)                            \
    inline void name(ASIM_ENDS, ASIM_REDUCE_STRIDES, ASIM_SITE) \
    { asim::issue(site, "kernel." twin, ASIM_REDUCED, repeats, nullptr, ASIM_REDUCED_BY); }
ASIM_RAW_EXTREME(vcmax, "whole_reduce_max") ASIM_RAW_EXTREME(vcmin, "whole_reduce_min")
ASIM_RAW_PARTIAL(vcgadd, "block_reduce_sum") ASIM_RAW_PARTIAL(vcgmax, "block_reduce_max")
ASIM_RAW_PARTIAL(vcgmin, "block_reduce_min") ASIM_RAW_PARTIAL(vcpadd, "pair_reduce_sum")

inline void vcadd(ASIM_ENDS, ASIM_REDUCE_STRIDES, bool accumulates = false, ASIM_SITE)
{
    if (accumulates) asim::refuse(site, "unsupported", "vcadd into the ACC_VAL register is not supported; use ReduceSum");
    asim::state(site).has_extreme = false;
    asim::issue(site, "kernel.whole_reduce_sum", ASIM_REDUCED, nullptr, repeats, ASIM_REDUCED_BY);
}

// Filling and moving

template <typename T>
void vector_dup(T* dst, asim::Exactly<T> value, ASIM_UNARY_STRIDES, ASIM_SITE)
{
    asim::issue(site, "kernel.duplicate", ASIM_AT(UB, asim::Address(dst)), asim::scalar<T>(value), nullptr, repeats, dstBlock, dstRepeat);
}

inline void vcopy(ASIM_ENDS, ASIM_UNARY_STRIDES, ASIM_SITE)
{
    const asim_value strides = asim::record("kernel.CopyRepeatParams", dstBlock, srcBlock, dstRepeat, srcRepeat);
    asim::repeat(site, "kernel.copy", {repeats, strides}, dst, src);
}

inline void vbrcb(ASIM_ENDS, uint16_t dstBlock, uint16_t dstRepeat, uint8_t repeats, ASIM_SITE)
{
    asim::issue(site, "kernel.brcb", ASIM_AT(UB, dst), ASIM_AT(UB, src), repeats, AscendC::BrcbRepeatParams(dstBlock, dstRepeat));
}

inline void vtranspose(ASIM_ENDS, ASIM_SITE) { asim::issue(site, "kernel.transpose", ASIM_AT(UB, dst), ASIM_AT(UB, src)); }

inline void vbitsort(ASIM_THREE, uint8_t repeats, ASIM_SITE)
{
    asim::issue(site, "kernel.sort32", ASIM_AT(UB, dst), ASIM_AT(UB, a), ASIM_AT(UB, b), repeats);
}

inline int64_t get_rsvd_cnt(ASIM_SITE) { return AscendC::GetRsvdCnt(site); }

inline void vgather(asim::Address dst, asim::Address offsets, uint32_t base, uint16_t dstRepeat, uint8_t repeats, ASIM_SITE)
{
    asim::issue(site, "kernel.gather", ASIM_AT(UB, dst), ASIM_AT(UB, asim::widened(base, dst.type, site)), ASIM_AT(UB, offsets),
                0, nullptr, repeats, dstRepeat);
}

inline void vgatherb(asim::Address dst, asim::Address offsets, uint32_t base, uint16_t dstRepeat, uint8_t dstBlock,
                     uint8_t repeats, ASIM_SITE)
{
    asim::issue(site, "kernel.gatherb", ASIM_AT(UB, dst), ASIM_AT(UB, asim::widened(base, dst.type, site)), ASIM_AT(UB, offsets),
                repeats, AscendC::GatherRepeatParams(dstBlock, dstRepeat));
}
