// IMPL_OP and its kin, which give an operator its shape, dtype and tiling functions.
#pragma once

#include "asim/host/contexts.h"
#include "asim/host/notes.h"

namespace asim::host {

struct Functions {
    ge::graphStatus (*infer_shapes)(gert::InferShapeContext*);
    ge::graphStatus (*infer_ranges)(gert::InferShapeRangeContext*);
    ge::graphStatus (*infer_dtypes)(gert::InferDataTypeContext*);
    ge::graphStatus (*tile)(gert::TilingContext*);
    ge::graphStatus (*parse)(gert::TilingParseContext*);
    void* (*create_compile_info)();
};

Functions& functions_of(const char* op_type);

}  // namespace asim::host

namespace gert {

enum TilingPlacement { TILING_ON_HOST, TILING_ON_AICPU };
class OpCheckContext;
class OpExecuteContext;
class InferFormatContext;

// The first function to be registered stays. The folder's own sources come first.
class OpImplRegisterV2 : asim::host::Noted {
    using Json = asim::host::Json;
    using Indices = std::initializer_list<int32_t>;

public:
    using InferShapeKernelFunc = ge::graphStatus (*)(InferShapeContext*);
    using InferShapeRangeKernelFunc = ge::graphStatus (*)(InferShapeRangeContext*);
    using InferDataTypeKernelFunc = ge::graphStatus (*)(InferDataTypeContext*);
    using TilingKernelFunc = ge::graphStatus (*)(TilingContext*);
    using TilingParseFunc = ge::graphStatus (*)(TilingParseContext*);
    using GenSimplifiedKeyKernelFunc = ge::graphStatus (*)(TilingContext*, char*);

    explicit OpImplRegisterV2(const char* op_type);

    OpImplRegisterV2& InferShape(InferShapeKernelFunc function);
    OpImplRegisterV2& InferShapeRange(InferShapeRangeKernelFunc function);
    OpImplRegisterV2& InferDataType(InferDataTypeKernelFunc function);
    OpImplRegisterV2& InferOutDataTypeSameWithFirstInput();
    OpImplRegisterV2& Tiling(TilingKernelFunc function, size_t max_bytes = 0);

    template <typename CompileInfo>
    OpImplRegisterV2& TilingParse(TilingParseFunc function)
    {
        return parse_with(function, []() -> void* { return new CompileInfo(); });
    }

    OpImplRegisterV2& InputsDataDependency(Indices inputs) { return noted("needs_values", inputs); }
    OpImplRegisterV2& HostInputs(Indices inputs) { return noted("needs_values", inputs); }
    OpImplRegisterV2& OutputShapeDependOnCompute(Indices outputs) { return noted("shaped_by_kernel", outputs); }

    OpImplRegisterV2& TilingInputsDataDependency(Indices inputs, std::initializer_list<TilingPlacement> = {})
    {
        return noted("needs_values", inputs);
    }

    OpImplRegisterV2& PrivateAttr(const char* name, int64_t value) { return hidden(name, "int", value); }
    OpImplRegisterV2& PrivateAttr(const char* name, float value) { return hidden(name, "float", double(value)); }
    OpImplRegisterV2& PrivateAttr(const char* name, bool value) { return hidden(name, "bool", value); }
    OpImplRegisterV2& PrivateAttr(const char* name, const char* value = "") { return hidden(name, "string", value); }
    OpImplRegisterV2& PrivateAttr(const char* name, const std::vector<int64_t>& values) { return hidden(name, "list_int", Json::list_of(values)); }
    OpImplRegisterV2& PrivateAttr(const char* name, const std::vector<float>& values) { return hidden(name, "list_float", Json::list_of(values)); }

    OpImplRegisterV2& GenSimplifiedKey(GenSimplifiedKeyKernelFunc) { return *this; }
    OpImplRegisterV2& NullableOutputs(Indices) { return *this; }
    ASIM_IGNORED(InferFormat) ASIM_IGNORED(CheckSupport) ASIM_IGNORED(OpSelectFormat) ASIM_IGNORED(OpExecuteFunc)
    ASIM_IGNORED(Op2StageExecuteFuncs) ASIM_IGNORED(CalcOpParam) ASIM_IGNORED(GenerateTask) ASIM_IGNORED(ExceptionDumpParseFunc)

private:
    OpImplRegisterV2& parse_with(TilingParseFunc function, void* (*create)());
    OpImplRegisterV2& noted(const char* key, Indices indices);
    OpImplRegisterV2& hidden(const char* name, const char* kind, const Json& value);

    const char* op_type;
};

}  // namespace gert

#define IMPL_OP(op_type) static auto ASIM_JOINED(asim_implementation_, __COUNTER__) = ::gert::OpImplRegisterV2(#op_type)
// These two are not static, so that a second use for one operator is a duplicate symbol.
#define IMPL_OP_INFERSHAPE(op_type) auto asim_shapes_of_##op_type = ::gert::OpImplRegisterV2(#op_type)
#define IMPL_OP_OPTILING(op_type) auto asim_tiling_of_##op_type = ::gert::OpImplRegisterV2(#op_type)
// A tiling function that would run on the AICPU runs on the host.
#define DEVICE_IMPL_OP_OPTILING(op_type) static auto asim_sunk_tiling_of_##op_type = ::gert::OpImplRegisterV2(#op_type)
