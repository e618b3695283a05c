// The built-ins of the cube: loads, the product, and the way out of L0C.
#pragma once

enum QuantMode_post { NoConv };

// The vendor's `inc` and `dec` are global enumerators. As functions, they can share their names with std::dec or a kernel.
struct addr_cal_mode_t {
    enum Direction { inc, dec } direction;
    constexpr addr_cal_mode_t(int direction) : direction(Direction(direction)) {}
    constexpr addr_cal_mode_t(Direction (*named)(Direction*)) : direction(named(nullptr)) {}
};
constexpr addr_cal_mode_t::Direction inc(addr_cal_mode_t::Direction*) { return addr_cal_mode_t::inc; }
constexpr addr_cal_mode_t::Direction dec(addr_cal_mode_t::Direction*) { return addr_cal_mode_t::dec; }

namespace asim {

constexpr uint64_t field(uint64_t word, int index) { return word >> 16 * index & 0xFFFF; }

// A register holds the address of a table in FB in units of 128 bytes, and the kernel may have divided a host address.
inline void set_scale_table(uint64_t units, bool clears_unit_flags, const Site& site)
{
    const asim_block& block = *state(site).block;
    uint64_t address = units * 128;
    if (address >= Address::MAX_NUMBER) address += (block.ub + block.memory_starts[int(Space::FB)]) % 128;
    issue(site, "kernel.set_fix_pipe_config", ASIM_AT(FB, Address(address, code_of<uint64_t>)), clears_unit_flags);
}

}  // namespace asim

// Into L1, the bias table and FB

#define ASIM_RAW_ND2NZ(width)                                                                                          \
    inline void copy_gm_to_cbuf_multi_nd2nz_##width(                                                                   \
        ASIM_ENDS, uint8_t, uint16_t matrices, uint16_t rows, uint16_t columns, uint16_t srcMatrix, uint16_t srcRow,   \
        uint16_t dstColumn, uint16_t dstRow, uint16_t dstMatrix, ASIM_SITE)                                            \
    {                                                                                                                  \
        asim::issue(site, "kernel.data_copy_nd2nz", ASIM_AT(L1, dst), ASIM_AT(GM, src),                                \
                    AscendC::Nd2NzParams(matrices, rows, columns, srcMatrix, srcRow, dstColumn, dstRow, dstMatrix));   \
    }
ASIM_RAW_ND2NZ(b8) ASIM_RAW_ND2NZ(b16) ASIM_RAW_ND2NZ(b32s)

inline void copy_cbuf_to_fbuf(ASIM_ENDS, ASIM_BLOCKS, ASIM_SITE)
{
    const int words = asim::code_of<uint64_t>;
    asim::issue(site, "raw.copy_scales", ASIM_AT(FB, dst.as(words)), ASIM_AT(L1, src.as(words)), count, length, srcGap, dstGap);
}

inline void copy_cbuf_to_bt(uint64_t dst, asim::Address src, uint16_t widens, ASIM_BLOCKS, ASIM_SITE)
{
    if (src.type == asim::code_of<uint8_t>) src.type = widens ? asim::code_of<half> : asim::code_of<float>;  // from void*
    asim::issue(site, "kernel.data_copy", ASIM_AT(BT, asim::Address(dst, widens ? asim::code_of<float> : src.type)),
                ASIM_AT(L1, src), AscendC::DataCopyParams(count, length, srcGap, dstGap));
}

// Whole fractals

#define ASIM_FRACTALS uint16_t start, uint8_t repeats, uint16_t srcStride
#define ASIM_LOAD_FRACTALS(to, from, gap, transposes, mode)                          \
    asim::issue(site, "kernel.load_data", ASIM_AT(to, dst), ASIM_AT(from, src),      \
                asim::record("kernel.LoadData2DParams", start, repeats, srcStride, 0, gap, transposes, mode))
#define ASIM_RAW_GLOBAL_LOAD(name, to)                                                                     \
    inline void name(ASIM_ENDS, ASIM_FRACTALS, uint16_t dstGap, uint8_t, addr_cal_mode_t mode, ASIM_SITE)  \
    { ASIM_LOAD_FRACTALS(to, GM, dstGap, false, mode.direction); }
#define ASIM_RAW_LOADS(name, to)                                                                                         \
    inline void name(ASIM_ENDS, ASIM_FRACTALS, uint16_t dstGap, uint8_t, bool transposes, addr_cal_mode_t mode, ASIM_SITE) \
    { ASIM_LOAD_FRACTALS(to, L1, dstGap, transposes, mode.direction); }                                                  \
    inline void name(ASIM_ENDS, ASIM_FRACTALS, uint8_t, bool transposes, ASIM_SITE)                                      \
    { ASIM_LOAD_FRACTALS(to, L1, 0, transposes, 0); }                                                                    \
    inline void name##_transpose(ASIM_ENDS, ASIM_FRACTALS, uint16_t dstGap, bool descends, uint16_t fractalGap, ASIM_SITE) \
    {                                                                                                                    \
        asim::issue(site, "kernel.load_data_with_transpose", ASIM_AT(to, dst), ASIM_AT(L1, src),                         \
                    asim::record("kernel.LoadData2dTransposeParams", start, repeats, srcStride, dstGap, fractalGap, descends)); \
    }
ASIM_RAW_GLOBAL_LOAD(load_gm_to_cbuf, L1) ASIM_RAW_GLOBAL_LOAD(load_gm_to_ca, L0A) ASIM_RAW_GLOBAL_LOAD(load_gm_to_cb, L0B)
ASIM_RAW_LOADS(load_cbuf_to_ca, L0A) ASIM_RAW_LOADS(load_cbuf_to_cb, L0B)

inline void set_padding(uint64_t bits, ASIM_SITE)
{
    asim::issue(site, "kernel.set_load_data_padding_value", asim::constant(uint32_t(bits)), asim::type<uint32_t>());
}

// The product

#define ASIM_SIZES uint16_t m, uint16_t k, uint16_t n
#define ASIM_MULTIPLY(...) asim::issue(site, "kernel.mmad", ASIM_AT(L0C, dst), ASIM_AT(L0A, a), ASIM_AT(L0B, b), __VA_ARGS__)
#define ASIM_PRODUCT_OF(...) asim::record("kernel.MmadParams", m, n, k, __VA_ARGS__)

inline void mad(ASIM_THREE, ASIM_SIZES, bool fromZero, ASIM_SITE) { ASIM_MULTIPLY(ASIM_PRODUCT_OF(0, false, fromZero)); }
inline void mad(ASIM_THREE, ASIM_SIZES, uint8_t unitFlag, bool alignsK, bool fromBias, bool fromZero, ASIM_SITE)
{
    ASIM_MULTIPLY(ASIM_PRODUCT_OF(unitFlag, fromBias, fromZero, alignsK));
}
inline void mad(ASIM_THREE, uint64_t bias, ASIM_SIZES, uint8_t unitFlag, bool alignsK, bool fromBias, bool fromZero, ASIM_SITE)
{
    if (!fromBias) return mad(dst, a, b, m, k, n, unitFlag, alignsK, fromBias, fromZero, site);
    ASIM_MULTIPLY(ASIM_PRODUCT_OF(unitFlag, fromBias, fromZero, alignsK), ASIM_AT(BT, asim::Address(bias, dst.type)));
}

// Out of L0C

#define ASIM_RESULT_SIZES uint16_t n, uint16_t m, uint32_t dstStride, uint16_t srcStride
#define ASIM_RESULT_MODES uint8_t unitFlag, uint64_t quant, uint8_t relu, bool splits, bool toRows
#define ASIM_COPY_RESULT(to, clips, adds)                                                                   \
    asim::issue(site, "raw.copy_result", ASIM_AT(to, dst), ASIM_AT(L0C, src), n, m, dstStride, srcStride, quant, relu, \
                splits, toRows, unitFlag, clips, adds)
#define ASIM_RAW_RESULT(name, to) \
    inline void name(ASIM_ENDS, uint8_t, ASIM_RESULT_SIZES, ASIM_RESULT_MODES, ASIM_SITE) { ASIM_COPY_RESULT(to, 0, 0); }
ASIM_RAW_RESULT(copy_matrix_cc_to_gm, GM) ASIM_RAW_RESULT(copy_matrix_cc_to_cbuf, L1)

inline void set_nd_para(uint64_t word, ASIM_SITE)
{
    asim::issue(site, "kernel.set_fixpipe_nz2nd_flag", asim::field(word, 0), asim::field(word, 1), asim::field(word, 2));
}
inline void set_quant_pre(uint64_t word, ASIM_SITE) { asim::issue(site, "kernel.set_fixpipe_pre_quant_flag", word); }
inline void set_fpc(uint64_t word, ASIM_SITE) { asim::set_scale_table(word << 1 >> 9, word >> 63, site); }
