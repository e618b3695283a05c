// y = scale * x * silu(gate): the operator's definition, and its shape and dtype functions.
#include "register/op_def_registry.h"
#include "register/op_impl_registry.h"

namespace ops {

class GatedSilu : public OpDef {
public:
    explicit GatedSilu(const char* name) : OpDef(name)
    {
        const std::vector<ge::DataType> types = {ge::DT_FLOAT16, ge::DT_FLOAT};
        Input("x").ParamType(REQUIRED).DataType(types).FormatList({ge::FORMAT_ND});
        Input("gate").ParamType(REQUIRED).DataType(types).FormatList({ge::FORMAT_ND});
        Output("y").ParamType(REQUIRED).DataType(types).FormatList({ge::FORMAT_ND});
        Attr("scale").AttrType(OPTIONAL).Float(1.0f);
        AICore().AddConfig("ascend910b").AddConfig("ascend950");
    }
};

OP_ADD(GatedSilu);

static ge::graphStatus InferShape(gert::InferShapeContext* context)
{
    *context->GetOutputShape(0) = *context->GetInputShape(0);
    return ge::GRAPH_SUCCESS;
}

static ge::graphStatus InferDataType(gert::InferDataTypeContext* context)
{
    return context->SetOutputDataType(0, context->GetInputDataType(0));
}

IMPL_OP_INFERSHAPE(GatedSilu).InferShape(InferShape).InferDataType(InferDataType);

}  // namespace ops
