// The C API's calls for the cube. Where a call has two forms, the first is a 910B's and the second a 950's.
#pragma once

namespace asim::c_api {

struct GlobalToL1 : Copy {
    using Copy::operator();
    void operator()(ASIM_ENDS, uint32_t count, uint32_t length, uint8_t padding, uint64_t srcStride, uint32_t dstStride, ASIM_SITE) const
    {
        const bool is_one = count == 1;  // its strides count blocks from one burst's start to the next
        copy_gm_to_cbuf(dst, src, 0, count, length, is_one ? 0 : srcStride - length, is_one ? 0 : dstStride - length, padding, site);
        finish(site);
    }
};

struct ToFractals : Call {
    const char *twin, *params;
    void operator()(ASIM_ENDS, uint16_t matrices, uint16_t rows, uint16_t columns, uint16_t srcMatrix, uint16_t srcRow,
                    uint16_t dstColumn, uint16_t dstRow, uint16_t dstMatrix, ASIM_SITE) const
    {
        issue(site, twin, ASIM_AT(L1, dst), ASIM_AT(GM, src),
              record(params, matrices, rows, columns, srcMatrix, srcRow, dstColumn, dstRow, dstMatrix));
        finish(site);
    }
    // The source's strides count bytes. The destination's, which count blocks, come from asc_set_gm2l1_nz_para.
    template <typename T>
    void operator()(Address dst, T* src, uint64_t srcRow, CacheMode, uint16_t rows, uint32_t columns, uint64_t srcMatrix,
                    bool isSmall, ASIM_SITE) const
    {
        const uint64_t set = RawState::of_block(site).nz_strides;
        issue(site, twin, ASIM_AT(L1, dst), ASIM_AT(GM, Address(src)),
              record(params, field(set, 0), rows, columns, srcMatrix / sizeof(T), srcRow / sizeof(T), field(set, 2),
                     field(set, 1), field(set, 3) * AscendC::ONE_BLK_SIZE / sizeof(T)),
              keyword("small_c0"), isSmall);
        finish(site);
    }
};

struct ToOperand : Call {
    Space to;
    bool transposes;
    void operator()(ASIM_ENDS, ASIM_FRACTALS, uint16_t dstGap, ASIM_SITE) const
    {
        load(site, dst, src, record("kernel.LoadData2DParams", start, repeats, srcStride, 0, dstGap, transposes));
    }
    void operator()(ASIM_ENDS, uint16_t mStart, uint16_t kStart, uint8_t m, uint8_t k, int16_t srcStride, uint16_t dstStride, ASIM_SITE) const
    {
        load(site, dst, src, record("kernel.LoadData2DParamsV2", mStart, kStart, m, k, srcStride, dstStride, transposes));
    }
    void load(const Site& site, ASIM_ENDS, const asim_value& params) const
    {
        issue(site, "kernel.load_data", dst.in(to, site), ASIM_AT(L1, src), params), finish(site);
    }
};

// The two forms differ only in what their last two numbers mean.
struct ToOperandTransposed : Call {
    Space to;
    void operator()(ASIM_ENDS, ASIM_FRACTALS, uint16_t dstGap, uint16_t first, uint16_t second, ASIM_SITE) const
    {
        issue(site, "raw.load_transposed", dst.in(to, site), ASIM_AT(L1, src), start, repeats, srcStride, dstGap, first, second);
        finish(site);
    }
};

struct ToBiasTable : Call {
    void operator()(uint64_t dst, Address src, uint16_t widens, ASIM_BLOCKS, ASIM_SITE) const
    {
        copy_cbuf_to_bt(dst, src, widens, count, length, srcGap, dstGap, site), finish(site);
    }
};

struct ToScaleTable : Call {
    void operator()(ASIM_ENDS, ASIM_BLOCKS, ASIM_SITE) const { copy_cbuf_to_fbuf(dst, src, count, length, srcGap, dstGap, site), finish(site); }
};

struct Product : Call {
    void operator()(ASIM_THREE, ASIM_SIZES, uint8_t unitFlag, bool option, bool fromBias, bool fromZero, ASIM_SITE) const
    {
        issue(site, "raw.mmad", ASIM_AT(L0C, dst), ASIM_AT(L0A, a), ASIM_AT(L0B, b), m, n, k, unitFlag, fromBias, fromZero, option);
        finish(site);
    }
};

struct Result : Call {
    Space to;
    void operator()(ASIM_ENDS, ASIM_RESULT_SIZES, ASIM_RESULT_MODES, ASIM_SITE) const
    {
        (*this)(dst, src, n, m, dstStride, srcStride, 0, 0, unitFlag, quant, relu, splits, toRows, 0, 0, 0, 0, 0, 0, 0, 0, site);
    }
    void operator()(ASIM_ENDS, ASIM_RESULT_SIZES, CacheMode, uint8_t clips, ASIM_RESULT_MODES, uint64_t quantAfter,
                    uint8_t reluAfter, bool clipsAfter, uint8_t adds, bool dequantises, bool pads, bool broadcasts,
                    bool toColumns, ASIM_SITE) const
    {
        if (quantAfter || reluAfter || clipsAfter || dequantises || pads || broadcasts || toColumns)
            refuse(site, "unsupported", "quant_post, relu_post, clip_relu_post, eltwise_antq_en, c0_pad_en, broadcast_en "
                                        "and nz2dn_en are not supported");
        issue(site, "raw.copy_result", dst.in(to, site), ASIM_AT(L0C, src), n, m, dstStride, srcStride, quant, relu, splits,
              toRows, unitFlag, clips, adds);
        finish(site);
    }
};

}  // namespace asim::c_api

ASIM_C_COPY(gm2l1, GlobalToL1, GM, L1)
ASIM_C_CALL(copy_gm2l1_nd2nz, ToFractals, "kernel.data_copy_nd2nz", "kernel.Nd2NzParams")
ASIM_C_CALL(copy_gm2l1_dn2nz, ToFractals, "kernel.data_copy_dn2nz", "kernel.Dn2NzParams")
#define ASIM_C_OPERAND(name, to)                                           \
    ASIM_C_CALL(copy_##name, ToOperand, asim::Space::to, false)            \
    ASIM_C_CALL(copy_##name##_transpose, ToOperand, asim::Space::to, true) \
    ASIM_C_CALL(copy_##name##_trans, ToOperandTransposed, asim::Space::to)
ASIM_C_OPERAND(l12l0a, L0A) ASIM_C_OPERAND(l12l0b, L0B)
ASIM_C_CALL(copy_l12bt, ToBiasTable) ASIM_C_CALL(copy_l12fb, ToScaleTable) ASIM_C_CALL(mmad, Product)
ASIM_C_CALL(copy_l0c2gm, Result, asim::Space::GM) ASIM_C_CALL(copy_l0c2l1, Result, asim::Space::L1)

#define asc_set_l0c2gm_nz2nd AscendC::SetFixpipeNz2ndFlag
#define asc_set_l0c_copy_params AscendC::SetFixpipeNz2ndFlag
#define asc_set_l0c_copy_prequant set_quant_pre
inline void asc_set_gm2l1_nz_para(uint64_t word, ASIM_SITE) { asim::RawState::of_block(site).nz_strides = word; }
inline void asc_set_l0c2gm_config(uint64_t, uint64_t scales, bool clearsUnitFlags, ASIM_SITE)
{
    asim::set_scale_table(scales, clearsUnitFlags, site);
}
