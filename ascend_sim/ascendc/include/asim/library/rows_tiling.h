// The host helpers of the softmax calls and the norms. A norm's tiling gets only its shape, which is all that we read.
#pragma once

#include "asim/library/host_helpers.h"
#include "asim/library/rows_tiling_structs.h"

namespace asim {

inline Answer softmax_sizes(const Site& site, const char* form, const Dims& shape, uint32_t typeSize, uint32_t statisticSize)
{
    return helper(site, "get_softmax_max_min_tmp_size", form, shape, typeSize, statisticSize);
}

template <typename Tiling>
void tile_softmax(const Site& site, const char* form, const Dims& shape, uint32_t typeSize, uint32_t statisticSize,
                  uint32_t scratch, Tiling& tiling)
{
    int64_t rows = 1;
    for (size_t axis = 0; axis + 1 < shape.dims.size(); ++axis) rows *= shape.dims[axis];
    const int64_t atOnce = helper(site, "get_softmax_rows_at_once", form, shape, typeSize, statisticSize, scratch)[0];
    tiling = softmax_tiling<Tiling>(rows, shape.dims.empty() ? 0 : shape.dims.back(), statisticSize, atOnce);
}

inline const char* flash_form(bool isUpdate) { return isUpdate ? "softmax_flash_update" : "softmax"; }
inline const char* grad_form(bool isFront) { return isFront ? "softmax_grad_front" : "softmax_grad"; }
inline const char* v2_form(bool isBasicBlock) { return isBasicBlock ? "softmax_flash_v2_basic_block" : "softmax_flash_v2"; }

// A missing axis has no elements.
inline int64_t axis_of(const Dims& shape, size_t axis) { return axis < shape.dims.size() ? shape.dims[axis] : 0; }
inline Dims bsh_rows(const Dims& shape) { return {axis_of(shape, 0) * axis_of(shape, 1), axis_of(shape, 2)}; }
inline int64_t padded(int64_t length, uint32_t typeSize) { return typeSize ? (length * typeSize + 31) / 32 * 32 / typeSize : 0; }

inline Answer norm_sizes(const Site& site, const char* form, const Dims& rows, uint32_t typeSize, bool reuse = false)
{
    return helper(site, "get_norm_max_min_tmp_size", form, rows, typeSize, reuse);
}

template <typename Tiling>
void set_bsh(Tiling& tiling, const Dims& shape, int64_t length)
{
    tiling.bLength = axis_of(shape, 0), tiling.sLength = axis_of(shape, 1), tiling.hLength = axis_of(shape, 2);
    tiling.originalHLength = length;
}

inline bool fits_basic_block(const Dims& rows, bool isBasicBlock)
{
    return !isBasicBlock || (rows.dims[0] % 8 == 0 && rows.dims[1] % 64 == 0);
}

// Whether a padded shape belongs to the true one, and its rows fit the scratch space.
inline bool can_tile(const Site& site, const char* form, const Dims& shape, const Dims& origin, uint32_t scratch,
                     uint32_t typeSize, bool reuse, bool isBasicBlock)
{
    const Dims rows = bsh_rows(shape), trueRows = bsh_rows(origin);
    return rows.dims[0] == trueRows.dims[0] && 0 < trueRows.dims[1] && trueRows.dims[1] <= rows.dims[1]
        && rows.dims[1] * typeSize % 32 == 0 && fits_basic_block(rows, isBasicBlock)
        && scratch >= norm_sizes(site, form, rows, typeSize, reuse)[1];
}

}  // namespace asim

namespace AscendC {

#define ASIM_SHAPE const asim::Dims& shape
#define ASIM_SIZES uint32_t& maxValue, uint32_t& minValue
#define ASIM_MAX_AND_MIN(Name, form, statisticSize, ...) \
    inline uint32_t Get##Name##MaxTmpSize(ASIM_SHAPE, uint32_t typeSize, __VA_ARGS__, ASIM_SITE) \
    { return asim::softmax_sizes(site, form, shape, typeSize, statisticSize)[0]; } \
    inline uint32_t Get##Name##MinTmpSize(ASIM_SHAPE, uint32_t typeSize, __VA_ARGS__, ASIM_SITE) \
    { return asim::softmax_sizes(site, form, shape, typeSize, statisticSize)[1]; }
ASIM_MAX_AND_MIN(SoftMax, "softmax", typeSize, bool)
ASIM_MAX_AND_MIN(LogSoftMax, "softmax", typeSize, bool)
ASIM_MAX_AND_MIN(SoftMaxFlash, asim::flash_form(isUpdate), typeSize, bool isUpdate, bool)
ASIM_MAX_AND_MIN(SoftMaxGrad, asim::grad_form(isFront), typeSize, bool isFront, bool)
ASIM_MAX_AND_MIN(SoftMaxFlashV2, asim::v2_form(isBasicBlock), statisticSize, uint32_t statisticSize, bool,
                 bool isBasicBlock = false, bool = false)
#undef ASIM_MAX_AND_MIN

inline void GetSoftMaxFlashV3MaxMinTmpSize(ASIM_SHAPE, uint32_t typeSize, uint32_t statisticSize, ASIM_SIZES, bool,
                                           bool = false, ASIM_SITE)
{
    asim::softmax_sizes(site, "softmax_flash_v3", shape, typeSize, statisticSize).into(maxValue, minValue);
}

inline void SoftMaxTilingFunc(ASIM_SHAPE, uint32_t typeSize, uint32_t scratch, SoftMaxTiling& tiling, ASIM_SITE)
{
    asim::tile_softmax(site, "softmax", shape, typeSize, typeSize, scratch, tiling);
}

inline void LogSoftMaxTilingFunc(ASIM_SHAPE, uint32_t typeSize, uint32_t scratch, LogSoftMaxTiling& tiling, ASIM_SITE)
{
    asim::tile_softmax(site, "softmax", shape, typeSize, typeSize, scratch, tiling);
}

inline void SoftMaxFlashTilingFunc(ASIM_SHAPE, uint32_t typeSize, uint32_t scratch, SoftMaxTiling& tiling,
                                   bool isUpdate = false, ASIM_SITE)
{
    asim::tile_softmax(site, asim::flash_form(isUpdate), shape, typeSize, typeSize, scratch, tiling);
}

inline void SoftMaxGradTilingFunc(ASIM_SHAPE, uint32_t typeSize, uint32_t scratch, SoftMaxTiling& tiling,
                                  bool isFront = false, ASIM_SITE)
{
    asim::tile_softmax(site, asim::grad_form(isFront), shape, typeSize, typeSize, scratch, tiling);
}

inline void SoftMaxFlashV2TilingFunc(ASIM_SHAPE, uint32_t typeSize, uint32_t statisticSize, uint32_t scratch,
                                     SoftMaxTiling& tiling, bool, bool isBasicBlock = false, bool = false, ASIM_SITE)
{
    asim::tile_softmax(site, asim::v2_form(isBasicBlock), shape, typeSize, statisticSize, scratch, tiling);
}

inline void SoftMaxFlashV3TilingFunc(ASIM_SHAPE, uint32_t typeSize, uint32_t statisticSize, uint32_t scratch,
                                     SoftMaxTiling& tiling, bool, bool = false, ASIM_SITE)
{
    asim::tile_softmax(site, "softmax_flash_v3", shape, typeSize, statisticSize, scratch, tiling);
}

inline bool IsBasicBlockInSoftMax(const SoftMaxTiling& tiling, uint32_t typeSize = 2)
{
    return !tiling.tailM && tiling.srcK * typeSize >= 256 && tiling.srcK < 2048 && tiling.srcK % 64 == 0;
}

// These shapes are B, S, the padded H and the true H.
#define ASIM_BSH_HELPERS(Name, form) \
    inline void Get##Name##MaxMinTmpSize(ASIM_SHAPE, uint32_t typeSize, bool isReuseSource, ASIM_SIZES, ASIM_SITE) \
    { asim::norm_sizes(site, form, asim::bsh_rows(shape), typeSize, isReuseSource).into(maxValue, minValue); } \
    inline void Get##Name##NDTilingInfo(ASIM_SHAPE, uint32_t, uint32_t, bool, Name##Tiling& tiling) \
    { asim::set_bsh(tiling, shape, asim::axis_of(shape, shape.dims.size() > 3 ? 3 : 2)); }
ASIM_BSH_HELPERS(LayerNorm, "layer_norm")
ASIM_BSH_HELPERS(LayerNormGrad, "layer_norm_grad")
ASIM_BSH_HELPERS(LayerNormGradBeta, "layer_norm_grad_beta")
#undef ASIM_BSH_HELPERS

inline void GetLayerNormNDTillingInfo(ASIM_SHAPE, uint32_t scratch, uint32_t typeSize, bool reuse, LayerNormTiling& tiling)
{
    GetLayerNormNDTilingInfo(shape, scratch, typeSize, reuse, tiling);
}

inline void GetLayerNormMaxMinTmpSize(ASIM_SHAPE, uint32_t typeSize, bool, bool, bool, ASIM_SIZES, ASIM_SITE)
{
    asim::norm_sizes(site, "layer_norm_rstd", shape, typeSize).into(maxValue, minValue);
}

inline void GetLayerNormNDTilingInfo(ASIM_SHAPE, uint32_t, uint32_t, bool, bool, LayerNormSeparateTiling& tiling)
{
    tiling.aLength = asim::axis_of(shape, 0), tiling.rLength = asim::axis_of(shape, shape.dims.size() - 1);
}

inline void GetNormalizeMaxMinTmpSize(ASIM_SHAPE, uint32_t gammaSize, uint32_t typeSize, bool, bool, bool, ASIM_SIZES, ASIM_SITE)
{
    const asim::Dims rows{asim::axis_of(shape, 0), asim::padded(asim::axis_of(shape, 1), typeSize)};
    asim::norm_sizes(site, "normalize", rows, gammaSize).into(maxValue, minValue);
}

inline void GetWelfordUpdateMaxMinTmpSize(ASIM_SHAPE, uint32_t typeSize, uint32_t, bool isReuseSource, bool, ASIM_SIZES, ASIM_SITE)
{
    asim::norm_sizes(site, "welford_update", shape, typeSize, isReuseSource).into(maxValue, minValue);
}

inline void GetWelfordFinalizeMaxMinTmpSize(ASIM_SHAPE, uint32_t, bool, ASIM_SIZES, ASIM_SITE)
{
    asim::norm_sizes(site, "welford_finalize", shape, sizeof(float)).into(maxValue, minValue);
}

inline bool GetRmsNormMaxMinTmpSize(ASIM_SHAPE, uint32_t typeSize, ASIM_SIZES, bool isBasicBlock = false, ASIM_SITE)
{
    asim::norm_sizes(site, "rms_norm", asim::bsh_rows(shape), typeSize).into(maxValue, minValue);
    return asim::fits_basic_block(asim::bsh_rows(shape), isBasicBlock);
}

inline bool GetRmsNormTilingInfo(ASIM_SHAPE, const asim::Dims& origin, uint32_t scratch, uint32_t typeSize,
                                 RmsNormTiling& tiling, bool isBasicBlock = false, ASIM_SITE)
{
    asim::set_bsh(tiling, shape, asim::axis_of(origin, 2));
    return asim::can_tile(site, "rms_norm", shape, origin, scratch, typeSize, false, isBasicBlock);
}

inline bool GetDeepNormMaxMinTmpSize(ASIM_SHAPE, uint32_t typeSize, bool isReuseSource, bool isBasicBlock, ASIM_SIZES, ASIM_SITE)
{
    asim::norm_sizes(site, "deep_norm", asim::bsh_rows(shape), typeSize, isReuseSource).into(maxValue, minValue);
    return asim::fits_basic_block(asim::bsh_rows(shape), isBasicBlock);
}

inline bool GetDeepNormTilingInfo(ASIM_SHAPE, const asim::Dims& origin, uint32_t scratch, uint32_t typeSize,
                                  bool isReuseSource, bool isBasicBlock, DeepNormTiling& tiling, ASIM_SITE)
{
    asim::set_bsh(tiling, shape, asim::axis_of(origin, 2));
    return asim::can_tile(site, "deep_norm", shape, origin, scratch, typeSize, isReuseSource, isBasicBlock);
}

inline bool GetBatchNormMaxMinTmpSize(ASIM_SHAPE, const asim::Dims& origin, uint32_t typeSize, bool, ASIM_SIZES,
                                      bool isBasicBlock = false, ASIM_SITE)
{
    const asim::Dims rows{asim::axis_of(origin, 0), asim::axis_of(shape, 1) * asim::axis_of(shape, 2)};
    asim::norm_sizes(site, "batch_norm", rows, typeSize).into(maxValue, minValue);
    return asim::fits_basic_block(rows, isBasicBlock);
}

inline bool GetBatchNormNDTilingInfo(ASIM_SHAPE, const asim::Dims& origin, uint32_t scratch, uint32_t typeSize, bool,
                                     BatchNormTiling& tiling, bool isBasicBlock = false, ASIM_SITE)
{
    uint32_t most, least;
    tiling.originalBLength = asim::axis_of(origin, 0), tiling.meanVarSize = asim::axis_of(shape, 1) * asim::axis_of(shape, 2);
    return GetBatchNormMaxMinTmpSize(shape, origin, typeSize, false, most, least, isBasicBlock, site) && scratch >= least
        && tiling.meanVarSize * typeSize % 32 == 0;
}

inline void GetGroupNormNDTilingInfo(ASIM_SHAPE, uint32_t, uint32_t typeSize, bool, uint32_t groups, GroupNormTiling& tiling)
{
    tiling.n = asim::axis_of(shape, 0), tiling.c = asim::axis_of(shape, 1), tiling.g = groups;
    tiling.hw = asim::axis_of(shape, 2) * asim::axis_of(shape, 3), tiling.hwAlignSize = asim::padded(tiling.hw, typeSize);
    tiling.d = groups ? tiling.c / groups : 0, tiling.dhwAlignSize = tiling.d * tiling.hwAlignSize;
}

inline void GetGroupNormMaxMinTmpSize(ASIM_SHAPE, uint32_t typeSize, bool isReuseSource, uint32_t groups, ASIM_SIZES, ASIM_SITE)
{
    GroupNormTiling tiling;
    GetGroupNormNDTilingInfo(shape, 0, typeSize, isReuseSource, groups, tiling);
    const asim::Dims rows{tiling.n * groups, tiling.dhwAlignSize};
    asim::norm_sizes(site, "group_norm", rows, typeSize, isReuseSource).into(maxValue, minValue);
}

#undef ASIM_SHAPE
#undef ASIM_SIZES

}  // namespace AscendC
