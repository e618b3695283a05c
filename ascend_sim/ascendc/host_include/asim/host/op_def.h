// An operator's definition: its ports, its attributes, and what differs on each chip.
#pragma once

#include "asim/host/graph.h"
#include "asim/host/registry.h"

#define FUNC_CHECK_SUPPORTED "check_supported"
#define FUNC_OP_SELECT_FORMAT "op_select_format"
#define FUNC_GET_OP_SUPPORT_INFO "get_op_support_info"
#define FUNC_GET_SPECIFIC_INFO "get_op_specific_info"

namespace optiling {

// Only the graph compiler calls these functions.
using OP_CHECK_FUNC = ge::graphStatus (*)(const ge::Operator&, ge::AscendString&);
struct OpCheckFuncHelper {
    template <typename... Values> OpCheckFuncHelper(const Values&...) {}
};

}  // namespace optiling

#define ASIM_NOTED(call, key, ...) auto& call { return note(key, __VA_ARGS__), *this; }

namespace ops {

enum Option { IGNORE, OPTIONAL, REQUIRED, DYNAMIC, VIRTUAL };
enum class FormatCheckOption : uint32_t { DEFAULT, STRICT, MAX };
enum class DependScope : uint32_t { ALL, TILING, INVALID_SCOPE };
enum class FollowType : uint32_t { ALL, DTYPE, FORMAT, SHAPE, INVALID_TYPE };
enum class CommentSection : uint32_t { CATEGORY, BRIEF, CONSTRAINTS, RESTRICTIONS, SEE, THIRDPARTYFWKCOMPAT, SECTION_MAX };
enum class ScalarType : uint32_t { UINT64, INT64, UINT32, INT32, UINT16, INT16, UINT8, INT8, FLOAT32, FLOAT16 };
enum class HcclServerType : uint32_t { AICPU, AICORE, CCU, MAX };

struct ScalarVar {
    asim::host::Json value;

    template <typename T>
    ScalarVar(ScalarType type, T number)
    {
        if (type >= ScalarType::FLOAT32) value = double(number);
        else if (type == ScalarType::UINT64) value = uint64_t(number);
        else value = int64_t(number);
    }
};

class OpParamDef : public asim::host::Noted {
    using Json = asim::host::Json;

public:
    ASIM_NOTED(ParamType(Option presence), "presence", int(presence))
    ASIM_NOTED(DataType(const std::vector<ge::DataType>& types), "dtypes", types)
    ASIM_NOTED(DataTypeList(const std::vector<ge::DataType>& types), "any_of_dtypes", types)
    ASIM_NOTED(Format(const std::vector<ge::Format>& formats), "formats", formats)
    ASIM_NOTED(FormatList(const std::vector<ge::Format>& formats), "any_of_formats", formats)
    ASIM_NOTED(ValueDepend(Option need, DependScope = DependScope::ALL), "needs_value", need != IGNORE)
    ASIM_NOTED(To(ge::DataType type), "any_of_dtypes", Json::list().add(int(type)))
    ASIM_NOTED(To(const char* port), "follow", Json::list().add(port).add(int(FollowType::DTYPE)))
    ASIM_NOTED(Follow(const char* port, FollowType what = FollowType::ALL), "follow", Json::list().add(port).add(int(what)))
    ASIM_NOTED(OutputShapeDependOnCompute(), "is_shaped_by_kernel", true)
    ASIM_NOTED(InitValue(uint64_t value), "initial", value)
    ASIM_NOTED(InitValue(const ScalarVar& scalar), "initial", scalar.value)

    OpParamDef& InitValue(const std::vector<ScalarVar>& scalars)
    {
        Json values = Json::list();
        for (const ScalarVar& scalar : scalars) values.add(scalar.value);
        return note("initial", values), *this;
    }

    OpParamDef& UnknownShapeFormat(const std::vector<ge::Format>&) { return *this; }
    OpParamDef& DataTypeForBinQuery(const std::vector<ge::DataType>&) { return *this; }
    OpParamDef& FormatForBinQuery(const std::vector<ge::Format>&) { return *this; }
    ASIM_IGNORED(AutoContiguous) ASIM_IGNORED(IgnoreContiguous) ASIM_IGNORED(Scalar) ASIM_IGNORED(ScalarList)
    ASIM_IGNORED(Version) ASIM_IGNORED(Comment)
};

class OpAttrDef : public asim::host::Noted {
    using Json = asim::host::Json;

public:
    ASIM_NOTED(AttrType(Option presence), "presence", int(presence))
    ASIM_NOTED(Bool(), "kind", "bool")
    ASIM_NOTED(Int(), "kind", "int")
    ASIM_NOTED(Float(), "kind", "float")
    ASIM_NOTED(String(), "kind", "string")
    ASIM_NOTED(ListBool(), "kind", "list_bool")
    ASIM_NOTED(ListInt(), "kind", "list_int")
    ASIM_NOTED(ListFloat(), "kind", "list_float")
    ASIM_NOTED(ListListInt(), "kind", "list_list_int")
    OpAttrDef& Bool(bool value) { return Bool().given(value); }
    OpAttrDef& Int(int64_t value) { return Int().given(value); }
    OpAttrDef& Float(float value) { return Float().given(double(value)); }
    OpAttrDef& String(const char* value) { return String().given(value); }
    OpAttrDef& ListBool(const std::vector<bool>& values) { return ListBool().given(Json::list_of(values)); }
    OpAttrDef& ListInt(const std::vector<int64_t>& values) { return ListInt().given(Json::list_of(values)); }
    OpAttrDef& ListFloat(const std::vector<float>& values) { return ListFloat().given(Json::list_of(values)); }

    OpAttrDef& ListListInt(const std::vector<std::vector<int64_t>>& rows)
    {
        Json values = Json::list();
        for (const auto& row : rows) values.add(Json::list_of(row));
        return ListListInt().given(values);
    }

    ASIM_IGNORED(Version) ASIM_IGNORED(Comment)

private:
    OpAttrDef& given(const Json& value) { return note("default", value), *this; }
};

class OpAICoreConfig : public asim::host::Noted {
public:
    OpAICoreConfig(const char* = nullptr) {}

    OpParamDef& Input(const char* name) { return part<OpParamDef>("inputs", name); }
    OpParamDef& Output(const char* name) { return part<OpParamDef>("outputs", name); }
    OpAICoreConfig& ExtendCfgInfo(const char* key, const char* value) { return part<Setting>("settings", key).is(value), *this; }
    ASIM_IGNORED(DynamicCompileStaticFlag) ASIM_IGNORED(DynamicFormatFlag) ASIM_IGNORED(DynamicRankSupportFlag)
    ASIM_IGNORED(DynamicShapeSupportFlag) ASIM_IGNORED(NeedCheckSupportFlag) ASIM_IGNORED(PrecisionReduceFlag)

private:
    struct Setting : asim::host::Noted {
        void is(const char* value) { note("value", value); }
    };
};

class OpAICoreDef : public asim::host::Noted {
public:
    OpAICoreDef& SetTiling(gert::OpImplRegisterV2::TilingKernelFunc function) { return tiling = function, *this; }
    auto& GetTiling() { return tiling; }
    optiling::OP_CHECK_FUNC GetCheckSupport() { return nullptr; }
    ASIM_NOTED(LaunchWithZeroEleOutputTensors(bool launches), "launches_when_empty", launches)
    ASIM_IGNORED(SetCheckSupport) ASIM_IGNORED(SetOpSelectFormat) ASIM_IGNORED(SetOpSupportInfo) ASIM_IGNORED(SetOpSpecInfo)
    ASIM_IGNORED(SetParamGeneralize)

    OpAICoreDef& AddConfig(const char* soc, const OpAICoreConfig& config = {})
    {
        return part<OpAICoreConfig>("configs", soc) = config, *this;
    }

private:
    gert::OpImplRegisterV2::TilingKernelFunc tiling = nullptr;
};

// The settings of the AICPU, the host and communication.
struct OtherEngineDef {
    OtherEngineDef& HcclGroup(std::initializer_list<const char*>) { return *this; }
    ASIM_IGNORED(HcclGroup) ASIM_IGNORED(HcclServerType) ASIM_IGNORED(Engine) ASIM_IGNORED(FlagPartial) ASIM_IGNORED(ComputeCost)
    ASIM_IGNORED(FlagAsync) ASIM_IGNORED(OpKernelLib) ASIM_IGNORED(KernelSo) ASIM_IGNORED(FunctionName) ASIM_IGNORED(UserDefined)
    ASIM_IGNORED(ExtendCfgInfo)
};

class OpDef : public asim::host::Noted {
public:
    explicit OpDef(const char* op_type) : asim_registry(op_type), asim_core(part<OpAICoreDef>("engines", "core")) {}

    OpParamDef& Input(const char* name) { return part<OpParamDef>("inputs", name); }
    OpParamDef& Output(const char* name) { return part<OpParamDef>("outputs", name); }
    OpAttrDef& Attr(const char* name) { return part<OpAttrDef>("attributes", name); }
    OpAICoreDef& AICore() { return asim_core; }
    OtherEngineDef& AICPU() { return asim_other; }
    OtherEngineDef& HostCPU() { return asim_other; }
    OtherEngineDef& MC2() { return asim_other; }
    OpDef& SetInferShape(gert::OpImplRegisterV2::InferShapeKernelFunc f) { return asim_registry.InferShape(f), *this; }
    OpDef& SetInferShapeRange(gert::OpImplRegisterV2::InferShapeRangeKernelFunc f) { return asim_registry.InferShapeRange(f), *this; }
    OpDef& SetInferDataType(gert::OpImplRegisterV2::InferDataTypeKernelFunc f) { return asim_registry.InferDataType(f), *this; }
    ASIM_IGNORED(Comment) ASIM_IGNORED(FormatMatchMode) ASIM_IGNORED(EnableFallBack)

    bool asim_add(const char* op_type, const char* source)
    {
        asim_registry.Tiling(asim_core.GetTiling());
        return note("op_type", op_type), note("source", source), true;
    }

private:
    gert::OpImplRegisterV2 asim_registry;
    OpAICoreDef& asim_core;
    OtherEngineDef asim_other;
};

// A chip's configuration that is added from outside the definition.
struct OpConfigRegistry : asim::host::Noted {
    bool RegisterOpAICoreConfig(const char* op_type, const char* soc, OpAICoreConfig (*make)())
    {
        return note("extends", op_type), part<OpAICoreConfig>("configs", soc) = make(), true;
    }
};

}  // namespace ops

#undef ASIM_NOTED

// The driver defines ASIM_SOURCE, to tell the folder's own operators from those in the sources that it borrows.
#define OP_ADD(Op, ...) static const bool asim_added_##Op = Op(#Op).asim_add(#Op, ASIM_SOURCE)
#define REGISTER_OP_AICORE_CONFIG(Op, soc, make) \
    static const bool ASIM_JOINED(asim_config_, __COUNTER__) = ::ops::OpConfigRegistry().RegisterOpAICoreConfig(#Op, #soc, make)
