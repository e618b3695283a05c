// The C API's vector calls. One name takes pointers into UB, with a count or with strides, or on a 950 registers.
#pragma once

namespace asim::c_api {

#define ASIM_C_MASKED const vector_bool& mask, ASIM_SITE
#define ASIM_C_REGISTER template <typename R, typename = typename R::ActualT>
#define ASIM_C_ANY_REGISTER template <typename R, typename = decltype(describe(std::declval<R>()))>

// `twin` is the Python call on tensors, `register_twin` that on registers, and `mode` a last argument of either.
struct VectorCall : Call {
    const char *twin, *register_twin, *mode;

    // As on a card, a count stays in the mask register, though the mask is read as bits again.
    template <typename Body>
    void counted(const Site& site, uint32_t count, Body body) const
    {
        set_mask_count(site), set_vector_mask(0, count, site), body(), set_mask_norm(site);
    }
    template <typename... Operands>
    void on_memory(const Site& site, const Repeats& repeats, const Operands&... operands) const
    {
        if (!twin) refuse(site, "invalid-call", "this call takes registers, not pointers");
        mode ? repeat(site, twin, repeats, operands..., mode) : repeat(site, twin, repeats, operands...), finish(site);
    }
    template <typename... Operands>
    void on_registers(const Site& site, const Operands&... operands) const
    {
        if (!register_twin) refuse(site, "invalid-call", "this call takes pointers, not registers");
        mode ? issue(site, register_twin, operands..., mode) : issue(site, register_twin, operands...);
    }
};

struct Unary : VectorCall {
    void operator()(ASIM_ENDS, ASIM_UNARY_STRIDES, ASIM_SITE) const { on_memory(site, ASIM_UNARY_REPEATS, dst, src); }
    void operator()(ASIM_ENDS, uint32_t count, ASIM_SITE) const { counted(site, count, [&] { (*this)(dst, src, 1, 1, 1, 8, 8, site); }); }
    ASIM_C_ANY_REGISTER void operator()(R& dst, const R& src, ASIM_C_MASKED) const { on_registers(site, dst, src, mask); }
};

struct Binary : VectorCall {
    void operator()(ASIM_THREE, ASIM_BINARY_STRIDES, ASIM_SITE) const { on_memory(site, ASIM_BINARY_REPEATS, dst, a, b); }
    void operator()(ASIM_THREE, uint32_t count, ASIM_SITE) const
    {
        counted(site, count, [&] { (*this)(dst, a, b, 1, 1, 1, 1, 8, 8, 8, site); });
    }
    template <typename D, typename R, typename S, typename = decltype(describe(std::declval<R>()))>
    void operator()(D& dst, const R& a, const S& b, ASIM_C_MASKED) const { on_registers(site, dst, a, b, mask); }
};

struct WithScalar : VectorCall {
    template <typename T>
    void operator()(Address dst, T* src, Exactly<T> value, ASIM_UNARY_STRIDES, ASIM_SITE) const
    {
        on_memory(site, ASIM_UNARY_REPEATS, dst, Address(src), scalar<T>(value));
    }
    template <typename T>
    void operator()(T* dst, T* src, Exactly<T> value, uint32_t count, ASIM_SITE) const
    {
        counted(site, count, [&] { (*this)(dst, src, value, 1, 1, 1, 8, 8, site); });
    }
    template <typename D, typename R>
    void operator()(D& dst, const R& src, typename R::ActualT value, ASIM_C_MASKED) const
    {
        on_registers(site, dst, src, scalar<typename R::ActualT>(value), mask);
    }
};

struct Fill : VectorCall {
    template <typename T>
    void operator()(T* dst, Exactly<T> value, uint8_t repeats, uint16_t dstBlock, uint16_t dstRepeat, ASIM_SITE) const
    {
        vector_dup(dst, value, repeats, dstBlock, 1, dstRepeat, 0, site), finish(site);
    }
    template <typename T>
    void operator()(T* dst, Exactly<T> value, uint32_t count, ASIM_SITE) const
    {
        counted(site, count, [&] { (*this)(dst, value, 1, 1, 8, site); });
    }
    ASIM_C_REGISTER void operator()(R& dst, const R& src, ASIM_C_MASKED) const { AscendC::Reg::Duplicate(dst, src, mask, site); }
};

struct Cast : VectorCall {
    Conversion conversion;
    int from_bits, to_bits;
    void operator()(ASIM_ENDS, ASIM_UNARY_STRIDES, ASIM_SITE) const
    {
        conversion(dst, src, repeats, dstBlock, srcBlock, dstRepeat, srcRepeat, site), finish(site);
    }
    void operator()(ASIM_ENDS, uint32_t count, ASIM_SITE) const
    {
        const int widest = std::max(from_bits, to_bits);  // that side has the eight blocks of a repeat
        counted(site, count, [&] { (*this)(dst, src, 1, 1, 1, 8 * to_bits / widest, 8 * from_bits / widest, site); });
    }
    template <typename D, typename R, typename = typename R::ActualT>
    void operator()(D&, const R&, ASIM_C_MASKED) const
    {
        refuse(site, "unsupported", "the C API's conversions of registers are not supported; use AscendC::Reg::Cast");
    }
};

// `order` is null for a sum, and for the reductions of blocks and pairs, whose Python calls take the mask later.
struct Reduction : Call {
    const char *twin, *order;
    bool is_whole;
    void operator()(ASIM_ENDS, ASIM_REDUCE_STRIDES, ASIM_SITE) const
    {
        state(site).has_extreme = false;
        if (order) issue(site, twin, ASIM_REDUCED, nullptr, repeats, ASIM_REDUCED_BY, order);
        else if (is_whole) issue(site, twin, ASIM_REDUCED, nullptr, repeats, ASIM_REDUCED_BY);
        else issue(site, twin, ASIM_REDUCED, repeats, nullptr, ASIM_REDUCED_BY);
        finish(site);
    }
    void operator()(ASIM_ENDS, uint32_t count, ASIM_SITE) const
    {
        VectorCall{}.counted(site, count, [&] { (*this)(dst, src, 1, 1, 1, 8, site); });
    }
};

}  // namespace asim::c_api

#define asc_set_mask_count set_mask_count
#define asc_set_mask_norm set_mask_norm
#define asc_set_vector_mask set_vector_mask
#define asc_brcb vbrcb
#define asc_transpose vtranspose
#define asc_bitsort vbitsort

#define ASIM_C_BOTH(Kind, name, twin) ASIM_C_CALL(name, Kind, "kernel." twin, "micro." twin, nullptr)
#define ASIM_C_MEMORY(Kind, name, twin) ASIM_C_CALL(name, Kind, "kernel." twin, nullptr, nullptr)
#define ASIM_C_REGISTERS(Kind, name, twin, mode) inline constexpr asim::c_api::Kind asc_##name{false, nullptr, "micro." twin, mode};
ASIM_C_BOTH(Unary, abs, "abs") ASIM_C_BOTH(Unary, exp, "exp") ASIM_C_BOTH(Unary, sqrt, "sqrt") ASIM_C_BOTH(Unary, relu, "relu")
ASIM_C_MEMORY(Unary, log, "ln") ASIM_C_MEMORY(Unary, rcp, "reciprocal") ASIM_C_MEMORY(Unary, rsqrt, "rsqrt")
ASIM_C_BOTH(Binary, add, "add") ASIM_C_BOTH(Binary, sub, "sub") ASIM_C_BOTH(Binary, mul, "mul") ASIM_C_BOTH(Binary, div, "div")
ASIM_C_BOTH(Binary, max, "max") ASIM_C_BOTH(Binary, min, "min")
ASIM_C_MEMORY(Binary, add_relu, "add_relu") ASIM_C_MEMORY(Binary, sub_relu, "sub_relu") ASIM_C_MEMORY(Binary, fma, "mul_add_dst")
ASIM_C_MEMORY(Binary, mul_add, "fused_mul_add") ASIM_C_MEMORY(Binary, mul_add_relu, "mul_add_relu")
ASIM_C_BOTH(WithScalar, add_scalar, "adds") ASIM_C_BOTH(WithScalar, mul_scalar, "muls") ASIM_C_BOTH(WithScalar, max_scalar, "maxs")
ASIM_C_BOTH(WithScalar, min_scalar, "mins") ASIM_C_BOTH(WithScalar, leakyrelu, "leaky_relu") ASIM_C_BOTH(WithScalar, axpy, "axpy")
ASIM_C_BOTH(Fill, duplicate, "duplicate")
ASIM_C_REGISTERS(Unary, neg, "neg", nullptr) ASIM_C_REGISTERS(Unary, ln, "ln", nullptr)
ASIM_C_REGISTERS(Binary, abs_sub, "abs_sub", nullptr) ASIM_C_REGISTERS(Binary, prelu, "prelu", nullptr)
ASIM_C_REGISTERS(Binary, madd, "mul_dst_add", nullptr) ASIM_C_REGISTERS(Binary, select, "select", nullptr)
ASIM_C_REGISTERS(Unary, reduce_sum, "reduce", "SUM") ASIM_C_REGISTERS(Unary, reduce_sum_datablock, "reduce_data_block", "SUM")
ASIM_C_REGISTERS(Unary, reduce_max, "reduce", "MAX") ASIM_C_REGISTERS(Unary, reduce_max_datablock, "reduce_data_block", "MAX")
ASIM_C_REGISTERS(Unary, reduce_min, "reduce", "MIN") ASIM_C_REGISTERS(Unary, reduce_min_datablock, "reduce_data_block", "MIN")

// These names cannot be pasted, since they are operators in C++.
inline constexpr asim::c_api::Unary asc_not{false, "kernel.not_", "micro.not_"}, asc_not_sync{true, "kernel.not_"};
inline constexpr asim::c_api::Binary asc_and{false, "kernel.and_", "micro.and_"}, asc_and_sync{true, "kernel.and_"};
inline constexpr asim::c_api::Binary asc_or{false, "kernel.or_", "micro.or_"}, asc_or_sync{true, "kernel.or_"};
inline constexpr asim::c_api::Binary asc_xor{false, nullptr, "micro.xor"};

#define ASIM_C_COMPARISON(name, mode)                                          \
    ASIM_C_CALL(name, Binary, "kernel.compare", "micro.compare", #mode)        \
    ASIM_C_CALL(name##_scalar, WithScalar, "kernel.compares", "micro.compares", #mode)
ASIM_C_COMPARISON(eq, EQ) ASIM_C_COMPARISON(ne, NE) ASIM_C_COMPARISON(lt, LT)
ASIM_C_COMPARISON(le, LE) ASIM_C_COMPARISON(gt, GT) ASIM_C_COMPARISON(ge, GE)

#define ASIM_C_CAST(name, raw, From, To) \
    ASIM_C_CALL(name, Cast, nullptr, nullptr, nullptr, vconv_##raw, asim::bits_of<From>, asim::bits_of<To>)
#define ASIM_C_PLAIN_CAST(raw, name, From, To) ASIM_C_CAST(name, raw, From, To)
#define ASIM_C_ROUNDED_CAST(raw, name, From, To)                                                                     \
    ASIM_C_CAST(name##_rn, raw##r, From, To) ASIM_C_CAST(name##_rna, raw##a, From, To) ASIM_C_CAST(name##_rd, raw##f, From, To) \
    ASIM_C_CAST(name##_ru, raw##c, From, To) ASIM_C_CAST(name##_rz, raw##z, From, To)
ASIM_PLAIN_CASTS(ASIM_C_PLAIN_CAST) ASIM_ROUNDED_CASTS(ASIM_C_ROUNDED_CAST) ASIM_C_CAST(float2half_ro, f322f16o, float, half)

#define ASIM_C_EXTREME(kind, name, order) \
    ASIM_C_CALL(repeat_reduce_##kind##_##name, Reduction, "kernel.whole_reduce_" #kind, "ORDER_" #order, true)
#define ASIM_C_EXTREMES(kind)                                                                        \
    ASIM_C_EXTREME(kind, value_index, VALUE_INDEX) ASIM_C_EXTREME(kind, index_value, INDEX_VALUE)    \
    ASIM_C_EXTREME(kind, only_value, ONLY_VALUE) ASIM_C_EXTREME(kind, only_index, ONLY_INDEX)        \
    ASIM_C_CALL(datablock_reduce_##kind, Reduction, "kernel.block_reduce_" #kind)
ASIM_C_EXTREMES(max) ASIM_C_EXTREMES(min)
ASIM_C_CALL(repeat_reduce_sum, Reduction, "kernel.whole_reduce_sum", nullptr, true)
ASIM_C_CALL(datablock_reduce_sum, Reduction, "kernel.block_reduce_sum")
