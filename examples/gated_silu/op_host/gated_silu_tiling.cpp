// Shares the elements among the vector cores, in tiles that fit UB.
#include <algorithm>

#include "log/log.h"
#include "register/op_impl_registry.h"
#include "register/tilingdata_base.h"
#include "tiling/tiling_api.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(GatedSiluTiling)
TILING_DATA_FIELD_DEF(uint64_t, total);
TILING_DATA_FIELD_DEF(uint32_t, tile);
TILING_DATA_FIELD_DEF(uint32_t, scratchBytes);
TILING_DATA_FIELD_DEF(float, scale);
END_TILING_DATA_DEF;

REGISTER_TILING_DATA_CLASS(GatedSilu, GatedSiluTiling)

constexpr uint32_t TILE = 4096;
constexpr uint64_t KEY_PLAIN = 1, KEY_SCALED = 2;

static ge::graphStatus Tiling(gert::TilingContext* context)
{
    const gert::Shape& shape = context->GetInputShape(0)->GetStorageShape();
    OP_CHECK_IF(shape != context->GetInputShape(1)->GetStorageShape(),
                OP_LOGE(context->GetNodeName(), "x and gate must have one shape"), return ge::GRAPH_FAILED);
    const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
    const uint64_t total = shape.GetShapeSize();
    const float scale = *context->GetAttrs()->GetAttrPointer<float>(0);
    const uint32_t elementBytes = ge::GetSizeByDataType(context->GetInputDesc(0)->GetDataType());
    uint32_t most = 0, least = 0;
    AscendC::GetSigmoidMaxMinTmpSize(ge::Shape({TILE}), elementBytes, false, most, least);

    GatedSiluTiling tiling;
    tiling.set_total(total);
    tiling.set_tile(TILE);
    tiling.set_scratchBytes(std::max(most, 32U));
    tiling.set_scale(scale);
    tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
    context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
    context->SetTilingKey(scale == 1.0f ? KEY_PLAIN : KEY_SCALED);
    context->SetBlockDim(std::min<uint64_t>(platform.GetCoreNumAiv(), (total + TILE - 1) / TILE));
    context->GetWorkspaceSizes(1)[0] = platform.GetLibApiWorkSpaceSize();
    return ge::GRAPH_SUCCESS;
}

IMPL_OP_OPTILING(GatedSilu).Tiling(Tiling);

}  // namespace optiling
