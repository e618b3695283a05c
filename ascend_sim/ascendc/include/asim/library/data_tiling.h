// The host helpers of the calls that move, sort, reduce and quantise. A tiling gets only the fields that are shapes.
#pragma once

#include <algorithm>
#include <array>

#include "asim/library/data_structs.h"
#include "asim/library/host_helpers.h"
#include "graph/types.h"
#include "tiling/platform/platform_ascendc.h"

#define ASIM_MAX_MIN uint32_t& maxValue, uint32_t& minValue, ASIM_SITE
#define ASIM_FACTORS uint32_t& maxLiveNodeCount, uint32_t& extraBuf, ASIM_SITE
#define ASIM_GIVE_SIZES(...) { asim::helper(site, __VA_ARGS__).into(maxValue, minValue); }
#define ASIM_GIVE_FACTORS(...) { asim::helper(site, __VA_ARGS__).into(maxLiveNodeCount, extraBuf); }
#define ASIM_PLATFORM const platform_ascendc::PlatformAscendC&
#define ASIM_LIST(...) __VA_ARGS__

// Get...MaxMinTmpSize, Get...MaxTmpSize and Get...MinTmpSize.
#define ASIM_THREE_SIZES(Name, parameters, ...)                                                                       \
    inline void Get##Name##MaxMinTmpSize(ASIM_LIST parameters, ASIM_MAX_MIN) ASIM_GIVE_SIZES(__VA_ARGS__)             \
    inline uint32_t Get##Name##MaxTmpSize(ASIM_LIST parameters, ASIM_SITE) { return asim::helper(site, __VA_ARGS__)[0]; } \
    inline uint32_t Get##Name##MinTmpSize(ASIM_LIST parameters, ASIM_SITE) { return asim::helper(site, __VA_ARGS__)[1]; }

namespace optiling {
using AscendC::tiling::ConfusionTransposeTiling;
using AscendC::tiling::PadTiling;
using AscendC::tiling::TopkTiling;
using AscendC::tiling::UnPadTiling;
}  // namespace optiling

namespace AscendC {

// Reductions

#define ASIM_PATTERN_SIZES(Name, name)                                                                                \
    inline void GetReduce##Name##MaxMinTmpSize(const asim::Dims& shape, ge::DataType type, ReducePattern pattern, bool, \
                                               bool reuse, ASIM_MAX_MIN)                                              \
    ASIM_GIVE_SIZES("get_reduce_" name "_max_min_tmp_size", shape, ge::GetSizeByDataType(type),                       \
                    std::array{"AR", "RA", "R", "a longer one"}[std::min(uint32_t(pattern), 3u)], reuse)
ASIM_PATTERN_SIZES(Sum, "sum") ASIM_PATTERN_SIZES(Mean, "mean") ASIM_PATTERN_SIZES(Prod, "prod") ASIM_PATTERN_SIZES(Max, "max")
ASIM_PATTERN_SIZES(Min, "min") ASIM_PATTERN_SIZES(Any, "any") ASIM_PATTERN_SIZES(All, "all")

inline void GetSumMaxMinTmpSize(uint32_t n, uint32_t typeSize, bool, ASIM_MAX_MIN) ASIM_GIVE_SIZES("get_sum_max_min_tmp_size", n, typeSize)
inline void GetMeanMaxMinTmpSize(uint32_t n, uint32_t typeSize, uint32_t accTypeSize, bool, ASIM_MAX_MIN)
ASIM_GIVE_SIZES("get_mean_max_min_tmp_size", n, typeSize, accTypeSize)
inline void GetMeanTmpBufferFactorSize(uint32_t typeSize, ASIM_FACTORS) ASIM_GIVE_FACTORS("get_mean_tmp_buffer_factor_size", typeSize)
inline void GetReduceXorSumMaxMinTmpSize(const asim::Dims& shape, uint32_t typeSize, bool reuse, ASIM_MAX_MIN)
ASIM_GIVE_SIZES("get_reduce_xor_sum_max_min_tmp_size", shape, typeSize, reuse)
inline void GetCumSumMaxMinTmpSize(const asim::Dims& shape, uint32_t typeSize, bool isLastAxis, bool, ASIM_MAX_MIN)
ASIM_GIVE_SIZES("get_cum_sum_max_min_tmp_size", shape, typeSize, isLastAxis)

// Sorts

inline uint32_t GetConcatTmpSize(ASIM_PLATFORM, uint32_t count, uint32_t typeSize, ASIM_SITE)
{
    return asim::helper(site, "get_concat_tmp_size", count, typeSize)[0];
}

inline uint32_t GetSortTmpSize(ASIM_PLATFORM, uint32_t count, uint32_t typeSize, ASIM_SITE)
{
    return asim::helper(site, "get_sort_tmp_size", count, typeSize)[0];
}

inline void GetSortMaxMinTmpSize(const asim::Dims& shape, ge::DataType type, ge::DataType indexType, bool reuse,
                                 const SortConfig& config, ASIM_MAX_MIN)
ASIM_GIVE_SIZES("get_sort_max_min_tmp_size", shape, ge::GetSizeByDataType(type), ge::GetSizeByDataType(indexType), reuse,
                config.type == SortType::MERGE_SORT, config.hasSrcIndex, config.hasDstIndex)

inline bool GetTopKMaxMinTmpSize(ASIM_PLATFORM, int32_t inner, int32_t outter, bool, bool isInitIndex, TopKMode mode,
                                 bool isLargest, uint32_t typeSize, ASIM_MAX_MIN)
{
    ASIM_GIVE_SIZES("get_top_k_max_min_tmp_size", inner, outter, typeSize, isInitIndex, mode == TopKMode::TOPK_NSMALL, isLargest)
    return true;
}

inline bool GetTopKMaxMinTmpSize(int32_t inner, int32_t outter, int32_t, bool, bool isInitIndex, TopKMode mode, bool isLargest,
                                 ge::DataType type, const TopKConfig& config, ASIM_MAX_MIN)
{
    ASIM_GIVE_SIZES("get_top_k_max_min_tmp_size", inner, outter, ge::GetSizeByDataType(type), isInitIndex,
                    mode == TopKMode::TOPK_NSMALL, isLargest, config.algo == TopKAlgo::MERGE_SORT)
    return true;
}

inline bool TopKTilingFunc(ASIM_PLATFORM, int32_t inner, int32_t outter, int32_t k, uint32_t typeSize, bool isInitIndex,
                           TopKMode mode, bool isLargest, tiling::TopkTiling& t, ASIM_SITE)
{
    if (!typeSize) return false;
    asim::helper(site, "top_k_tiling_func", inner, outter, k, typeSize, isInitIndex, mode == TopKMode::TOPK_NSMALL, isLargest)
        .into(t.tmpLocalSize, t.allDataSize, t.innerDataSize, t.sortRepeat, t.kAlignFourBytes, t.kAlignTwoBytes);
    return true;
}

// Sequences, broadcasts, pads, transposes and filters

inline void GetArangeMaxMinTmpSize(ASIM_MAX_MIN) ASIM_GIVE_SIZES("get_arange_max_min_tmp_size")
inline void GetArithProgressionMaxMinTmpSize(ASIM_MAX_MIN) ASIM_GIVE_SIZES("get_arange_max_min_tmp_size")
inline void GetBroadCastMaxMinTmpSize(ASIM_PLATFORM, const asim::Dims& from, const asim::Dims& to, uint32_t typeSize, bool, ASIM_MAX_MIN)
ASIM_GIVE_SIZES("get_broad_cast_max_min_tmp_size", from, to, typeSize)
inline void GetPadMaxMinTmpSize(const asim::Dims& shape, uint32_t typeSize, ASIM_MAX_MIN)
ASIM_GIVE_SIZES("get_pad_max_min_tmp_size", shape, typeSize)
inline void GetUnPadMaxMinTmpSize(ASIM_PLATFORM, const asim::Dims& shape, uint32_t typeSize, ASIM_MAX_MIN)
ASIM_GIVE_SIZES("get_un_pad_max_min_tmp_size", shape, typeSize)

inline void PadTilingFunc(const asim::Dims& shape, const asim::Dims& original, uint32_t, uint32_t, tiling::PadTiling& t)
{
    t.srcHeight = shape.dims.at(0), t.srcWidth = shape.dims.at(1), t.srcOriWidth = original.dims.at(1);
}

inline void UnPadTilingFunc(const asim::Dims& shape, uint32_t, uint32_t, tiling::UnPadTiling& t)
{
    t.srcHeight = shape.dims.at(0), t.srcWidth = shape.dims.at(1);
}

inline void GetTransposeMaxMinTmpSize(const asim::Dims& shape, uint32_t typeSize, uint32_t kind, ASIM_MAX_MIN)
ASIM_GIVE_SIZES("get_transpose_max_min_tmp_size", shape, typeSize,
                kind <= asim::LAST_SWAP ? "NZ2ND_0213" : kind <= asim::LAST_FROM_NZ ? "NZ2ND_012_WITH_N" : "ND2ND_ONLY")

// The inverse of asim::transposed_shape.
inline void GetTransposeTilingInfo(const asim::Dims& shape, uint32_t, uint32_t typeSize, uint32_t kind, tiling::ConfusionTransposeTiling& t)
{
    const auto size = [&](size_t axis) { return uint32_t(shape.dims.at(axis)); };
    const auto fractals = [&](size_t axis) { return (size(axis) + 15) / 16; };
    if (kind > asim::MATRIX_TRANSPOSE) {
        const size_t rank = shape.dims.size();
        t.param0 = rank > 2 ? size(0) : 1, t.param1 = size(rank - 2), t.param2 = size(rank - 1);
        return;
    }
    t.param0 = typeSize ? 32 / typeSize : 0, t.param1 = size(0), t.param2 = size(1);
    if (kind <= asim::LAST_SWAP) t.param3 = 16 * fractals(3), t.param4 = 16 * fractals(2);
    else if (kind <= asim::LAST_FROM_NZ) t.param3 = size(3), (kind == asim::SPLIT_TO_NZ ? t.param7 : t.param6) = fractals(2);
}

inline void GetConfusionTransposeMaxMinTmpSize(const asim::Dims& shape, uint32_t typeSize, uint32_t kind, ASIM_MAX_MIN)
{
    GetTransposeMaxMinTmpSize(shape, typeSize, kind, maxValue, minValue, site);
}

inline void GetConfusionTransposeTilingInfo(const asim::Dims& shape, uint32_t bytes, uint32_t typeSize, uint32_t kind,
                                            tiling::ConfusionTransposeTiling& t)
{
    GetTransposeTilingInfo(shape, bytes, typeSize, kind, t);
}

inline void GetConfusionTransposeOnlyTilingInfo(const asim::Dims& shape, uint32_t bytes, uint32_t typeSize, tiling::ConfusionTransposeTiling& t)
{
    GetTransposeTilingInfo(shape, bytes, typeSize, asim::MATRIX_TRANSPOSE, t);
}

inline bool GetTransDataMaxMinTmpSize(ASIM_PLATFORM, const asim::Dims& from, const asim::Dims& to, ge::DataType,
                                      const TransDataConfig& config, ASIM_MAX_MIN)
{
    ASIM_GIVE_SIZES("get_trans_data_max_min_tmp_size", from.dims.size() == 5 ? from : to, asim::format_name(config.srcFormat),
                    asim::format_name(config.dstFormat))
    return true;
}

ASIM_THREE_SIZES(DropOut, (const asim::Dims& shape, uint32_t typeSize, bool), "get_drop_out_max_min_tmp_size", shape, typeSize)

#define ASIM_SELECT_SIZES(Name)                                                                                       \
    ASIM_THREE_SIZES(Name, (const asim::Dims& a, const asim::Dims& b, uint32_t, const asim::Dims& mask, uint32_t maskTypeSize, bool reuse), \
                     "get_select_max_min_tmp_size", a, b, mask, maskTypeSize, reuse)
ASIM_SELECT_SIZES(Select) ASIM_SELECT_SIZES(SelectWithBytesMask)

// Quantisation. The calls with a policy have the figures of the older ones, or none.

#define ASIM_QUANT_SIZES(Quant, Dequant)                                                                              \
    inline void Get##Quant##MaxMinTmpSize(const asim::Dims& shape, uint32_t typeSize, ASIM_MAX_MIN)                   \
    ASIM_GIVE_SIZES("get_ascend_quant_max_min_tmp_size", shape, typeSize)                                             \
    inline void Get##Quant##TmpBufferFactorSize(ASIM_FACTORS) ASIM_GIVE_FACTORS("get_ascend_quant_tmp_buffer_factor_size") \
    inline void Get##Dequant##MaxMinTmpSize(const asim::Dims& shape, uint32_t typeSize, ASIM_MAX_MIN)                 \
    ASIM_GIVE_SIZES("get_ascend_dequant_max_min_tmp_size", shape, typeSize)                                           \
    inline void Get##Dequant##TmpBufferFactorSize(const asim::Dims& shape, ASIM_FACTORS)                              \
    ASIM_GIVE_FACTORS("get_ascend_dequant_tmp_buffer_factor_size", shape)
ASIM_QUANT_SIZES(AscendQuant, AscendDequant) ASIM_QUANT_SIZES(Quantize, Dequantize)

#define ASIM_ANTI_QUANT_SHAPES const asim::Dims& shape, const asim::Dims& scales, bool isTranspose, ge::DataType, ge::DataType type
ASIM_THREE_SIZES(AscendAntiQuant, (ASIM_ANTI_QUANT_SHAPES), "get_ascend_anti_quant_max_min_tmp_size", shape, scales, isTranspose,
                 type == ge::DT_FLOAT16)
inline void GetAscendAntiQuantTmpBufferFactorSize(ASIM_ANTI_QUANT_SHAPES, ASIM_FACTORS)
ASIM_GIVE_FACTORS("get_ascend_anti_quant_tmp_buffer_factor_size", shape, scales, isTranspose, type == ge::DT_FLOAT16)
inline void GetAntiQuantizeMaxMinTmpSize(ASIM_ANTI_QUANT_SHAPES, ASIM_MAX_MIN) { maxValue = minValue = 0; }
inline void GetAntiQuantizeTmpBufferFactorSize(const asim::Dims&, const asim::Dims&, ge::DataType, ge::DataType, ASIM_FACTORS)
{
    maxLiveNodeCount = extraBuf = 0;
}

}  // namespace AscendC
