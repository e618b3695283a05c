// Several small operators in one project, each for a part of the calling convention.
#include "../op_kernel/convert_keys.h"
#include "register/op_def_registry.h"
#include "register/tilingdata_base.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(Extent)
TILING_DATA_FIELD_DEF(uint8_t, flag);
TILING_DATA_FIELD_DEF(uint32_t, count);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(ExtentOp, Extent)

BEGIN_TILING_DATA_DEF(ListTiling)
TILING_DATA_FIELD_DEF(uint16_t, tensors);
TILING_DATA_FIELD_DEF_STRUCT(Extent, extent);
TILING_DATA_FIELD_DEF_ARR(float, 3, weights);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(ScaleList, ListTiling)
REGISTER_TILING_DATA_CLASS(Positive, Extent)
REGISTER_TILING_DATA_CLASS(Count, Extent)
REGISTER_TILING_DATA_CLASS(Count_7, ListTiling)

template <typename Data>
static ge::graphStatus Save(gert::TilingContext* context, Data& data, uint64_t key = 0)
{
    data.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
    context->GetRawTilingData()->SetDataSize(data.GetDataSize());
    context->SetBlockDim(1), context->SetTilingKey(key);
    return ge::GRAPH_SUCCESS;
}

static uint32_t Size(gert::TilingContext* context) { return context->GetInputShape(0)->GetStorageShape().GetShapeSize(); }

static ge::graphStatus TileList(gert::TilingContext* context)
{
    ListTiling data;
    const auto* given = context->GetAttrs()->GetListFloat(0);
    float weights[3] = {};
    for (size_t at = 0; at < given->GetSize(); ++at) weights[at] = given->GetData()[at];
    data.set_weights(weights), data.set_tensors(context->GetComputeNodeInfo()->GetInputInstanceInfo(0)->GetInstanceNum());
    data.extent.set_flag(context->GetOptionalInputShape(1) != nullptr);
    return Save(context, data);
}

static ge::graphStatus TileExtent(gert::TilingContext* context)
{
    Extent data;
    data.set_count(Size(context));
    return Save(context, data);
}

static ge::graphStatus TileCount(gert::TilingContext* context)
{
    ListTiling data;
    data.extent.set_count(Size(context));
    context->GetWorkspaceSizes(1)[0] = (16 << 20) + 64;
    return Save(context, data, 7);
}

static ge::graphStatus TileConvert(gert::TilingContext* context)
{
    *context->GetTilingData<ConvertTiling>() = {uint32_t(context->GetOutputShape(0)->GetStorageShape().GetShapeSize()), Size(context)};
    const int64_t step = *context->GetAttrs()->GetInt(1);
    context->SetBlockDim(1);
    ASCENDC_TPL_SEL_PARAM(context, context->GetOutputDesc(0)->GetDataType(), step < 0, step < 0 ? -step : step);
    return ge::GRAPH_SUCCESS;
}

}  // namespace optiling

namespace ops {

static ge::graphStatus LikeInputs(gert::InferShapeContext* context)
{
    for (size_t at = 0; at < context->GetComputeNodeOutputNum(); ++at) *context->GetOutputShape(at) = *context->GetInputShape(at);
    return ge::GRAPH_SUCCESS;
}

static ge::graphStatus FromDims(gert::InferShapeContext* context)
{
    const gert::Tensor* dims = context->GetInputTensor(1);
    context->GetOutputShape(0)->SetDimNum(0);
    for (int64_t at = 0; at < dims->GetShapeSize(); ++at) context->GetOutputShape(0)->AppendDim(dims->GetData<int64_t>()[at]);
    return ge::GRAPH_SUCCESS;
}

// ys[i] = weights[i] * xs[i] + bias
struct ScaleList : OpDef {
    explicit ScaleList(const char* name) : OpDef(name)
    {
        Input("xs").ParamType(DYNAMIC).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
        Input("bias").ParamType(OPTIONAL).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
        Output("ys").ParamType(DYNAMIC).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
        Attr("weights").AttrType(OPTIONAL).ListFloat({1, 2, 3});
        SetInferShape(LikeInputs);
        AICore().SetTiling(optiling::TileList).AddConfig("ascend950");
    }
};
OP_ADD(ScaleList);

// y = x[x > 0]
struct Positive : OpDef {
    explicit Positive(const char* name) : OpDef(name)
    {
        Input("x").ParamType(REQUIRED).DataType({ge::DT_INT32}).Format({ge::FORMAT_ND});
        Output("y").ParamType(REQUIRED).DataType({ge::DT_INT32}).Format({ge::FORMAT_ND}).OutputShapeDependOnCompute();
        AICore().SetTiling(optiling::TileExtent).AddConfig("ascend950");
    }
};
OP_ADD(Positive);

// total += sum(x); x += 1
struct Count : OpDef {
    explicit Count(const char* name) : OpDef(name)
    {
        Input("x").ParamType(REQUIRED).DataType({ge::DT_INT32}).Format({ge::FORMAT_ND});
        Output("x").ParamType(REQUIRED).DataType({ge::DT_INT32}).Format({ge::FORMAT_ND});
        Output("total").ParamType(REQUIRED).DataType({ge::DT_INT32}).Format({ge::FORMAT_ND}).InitValue({ScalarType::INT32, 100});
        SetInferShape([](gert::InferShapeContext* context) -> ge::graphStatus {
            *context->GetOutputShape(0) = *context->GetInputShape(0), *context->GetOutputShape(1) = gert::Shape({1});
            return ge::GRAPH_SUCCESS;
        });
        AICore().SetTiling(optiling::TileCount).AddConfig("ascend950");
    }
};
OP_ADD(Count);

// y = resize(x, dims) + step, in the type dst_type
struct Convert : OpDef {
    explicit Convert(const char* name) : OpDef(name)
    {
        Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT, ge::DT_FLOAT}).FormatList({ge::FORMAT_ND});
        Input("dims").ParamType(REQUIRED).DataType({ge::DT_INT64, ge::DT_INT64}).FormatList({ge::FORMAT_ND}).ValueDepend(REQUIRED);
        Output("y").ParamType(REQUIRED).DataType({ge::DT_FLOAT, ge::DT_INT32}).FormatList({ge::FORMAT_ND});
        Attr("dst_type").AttrType(OPTIONAL).Int(-1);
        Attr("step").AttrType(REQUIRED).Int();
        SetInferShape(FromDims);
        AICore().SetTiling(optiling::TileConvert).AddConfig("ascend950");
    }
};
OP_ADD(Convert);

}  // namespace ops
