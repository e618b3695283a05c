#include "log/log.h"
#include "op_host/rounding.h"
#include "register/op_def_registry.h"
#include "tiling/tiling_api.h"

// The host has neither name of its own.
struct half {};
constexpr float FLT_EPSILON = 1e-6f;
static_assert(std::is_standard_layout_v<gert::TilingContext>);

namespace optiling {

bool TilingPrepareForOpCache(gert::TilingContext* context);
bool GenTiling(gert::TilingContext* context);

BEGIN_TILING_DATA_DEF(Inner)
TILING_DATA_FIELD_DEF(uint16_t, tag);
END_TILING_DATA_DEF;

BEGIN_TILING_DATA_DEF(Outer)
TILING_DATA_FIELD_DEF(bool, flag);
TILING_DATA_FIELD_DEF(size_t, rounded);
TILING_DATA_FIELD_DEF_ARR(int16_t, 3, lengths);
TILING_DATA_FIELD_DEF_STRUCT(Inner, inner);
TILING_DATA_FIELD_DEF(float, scale);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Probe, Outer)

static ge::graphStatus Pack(gert::TilingContext* context, bool is_in_place)
{
    gert::TilingData* raw = context->GetRawTilingData();
    Outer tiling;
    if (is_in_place) tiling.SetDataPtr(raw->GetData());
    int16_t lengths[] = {1, -2, 3};
    tiling.set_flag(true);
    tiling.set_rounded(shared::RoundUp(context->GetInputShape(0)->GetStorageShape().GetShapeSize(), 32));
    tiling.set_lengths(lengths);
    Inner copy;
    copy = tiling.inner;  // which shares its buffer
    copy.set_tag(7);
    tiling.set_scale(*context->GetAttrs()->GetFloat(1));
    if (!is_in_place) tiling.SaveToBuffer(raw->GetData(), raw->GetCapacity());
    raw->SetDataSize(tiling.GetDataSize());
    context->SetTilingKey(1ULL << 63);
    context->SetBlockDim(5);
    context->GetWorkspaceSizes(2)[1] = 1ULL << 40;
    return ge::GRAPH_SUCCESS;
}

static void ShowInputs(gert::TilingContext* context)
{
    const gert::RuntimeAttrs* attributes = context->GetAttrs();
    const auto* row = static_cast<const int64_t*>(attributes->GetListListInt(2)->Get(1)->GetData());
    std::cout << context->GetComputeNodeInputNum() << " " << !context->GetOptionalInputShape(1) << " "
              << context->GetInputShape(1)->GetStorageShape()[0] << " "
              << context->GetDynamicInputShape(2, 1)->GetStorageShape()[0] << " " << !context->GetDynamicInputDesc(2, 2)
              << " " << context->GetRequiredInputTensor(3)->GetData<int32_t>()[1] << " " << row[1] << " "
              << *attributes->GetInt(3);
}

static void ShowPlatform(gert::TilingContext* context)
{
    const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
    uint64_t ub, whole;
    uint32_t most, least;
    std::string name, unknown;
    platform.GetCoreMemSize(platform_ascendc::CoreMemType::UB, ub);
    context->GetPlatformInfo()->GetLocalMemSize(fe::LocalMemType::UB, whole);
    context->GetPlatformInfo()->GetPlatformRes("version", "Short_SoC_version", name);
    AscendC::GetSumMaxMinTmpSize(1000, 4, false, most, least);
    printf("%u %u %d %d %s %d %lu %lu %u %u", platform.GetCoreNumAic(), platform.GetCoreNumAiv(),
           int(platform.GetCurNpuArch()), platform.GetSocVersion() == platform_ascendc::SocVersion::ASCEND910B, name.c_str(),
           context->GetPlatformInfo()->GetPlatformRes("version", "none", unknown), ub, whole, most, least);
}

static uint32_t Local(bool is_set)
{
    uint32_t value;
    if (is_set) value = 9;
    return value;
}

static ge::graphStatus Tile(gert::TilingContext* context)
{
    const std::string mode = context->GetAttrs()->GetStr(0);
    const int64_t zero = context->GetInputShape(0)->GetStorageShape().GetDimNum() / 10;
    OP_LOGD(context, "the mode is %s", mode.c_str());
    if (mode == "unset") return Local(true), context->SetBlockDim(1 + Local(false));
    OP_CHECK_IF(mode == "refuse", OP_LOGE(context, "%d is too many", 9), return ge::GRAPH_FAILED);  // refuse
    if (mode == "inputs") ShowInputs(context);
    if (mode == "platform") ShowPlatform(context);
    if (mode == "null") return context->GetOptionalInputDesc(1)->GetDataType();  // null
    if (mode == "throw") return std::vector<int>().at(zero);  // throw
    if (mode == "function") return shared::NeverDefined(zero);
    if (mode == "variable") return shared::NEVER_GIVEN;
    if (mode == "search") return TilingPrepareForOpCache(context) && GenTiling(context);
    if (mode == "exit") exit(3);
    return Pack(context, mode == "in place");
}

static ge::graphStatus InferShapes(gert::InferShapeContext* context)
{
    const int32_t* dims = context->GetRequiredInputTensor(3)->GetData<int32_t>();
    OP_CHECK_IF(dims[0] < 0, OP_LOGE(context, "a negative length"), return ge::GRAPH_PARAM_INVALID);
    *context->GetOutputShape(0) = {dims[0], dims[1]};
    return ge::GRAPH_SUCCESS;
}

static ge::graphStatus InferRanges(gert::InferShapeRangeContext* context)
{
    context->GetOutputShapeRange(0)->GetMax()->AppendDim(context->GetInputShapeRange(0)->GetMax()->GetShapeSize());
    return ge::GRAPH_SUCCESS;
}

IMPL_OP_OPTILING(Probe).Tiling(Tile).TilingInputsDataDependency({3}).PrivateAttr("hidden", int64_t(42));
IMPL_OP_INFERSHAPE(Probe).InferShape(InferShapes).InferShapeRange(InferRanges).InferOutDataTypeSameWithFirstInput();

}  // namespace optiling

namespace ops {

struct Probe : OpDef {
    explicit Probe(const char* name) : OpDef(name)
    {
        Input("x").DataType({ge::DT_FLOAT16, ge::DT_FLOAT}).Format({ge::FORMAT_ND, ge::FORMAT_NHWC});
        Input("bias").ParamType(OPTIONAL).DataType({ge::DT_FLOAT, ge::DT_FLOAT});
        Input("more").ParamType(DYNAMIC).Follow("x");
        Input("dims").DataTypeList({ge::DT_INT32, ge::DT_INT64});
        Output("y").DataType({ge::DT_FLOAT16, ge::DT_FLOAT}).InitValue(0);
        Attr("mode").String();
        Attr("scale").AttrType(OPTIONAL).Float(1e-6);
        Attr("pads").AttrType(OPTIONAL).ListListInt({{1}, {2, 3}});
        OpAICoreConfig config;
        config.ExtendCfgInfo("opFile.value", "narrow");
        config.Input("bias").ParamType(OPTIONAL).DataType({ge::DT_FLOAT16, ge::DT_BF16});
        AICore().AddConfig("ascend910b", config);
        config.ExtendCfgInfo("opFile.value", "wide");
        AICore().AddConfig("ascend950", config);
    }
};
OP_ADD(Probe);

struct Rows : OpDef {
    explicit Rows(const char* name) : OpDef(name)
    {
        Input("x").DataType({ge::DT_INT8});
        Output("y").Follow("x");
        AICore().AddConfig("ascend310p");
    }
};
OP_ADD(Rows);

}  // namespace ops
