// Nothing refers to this file. It is found because it registers functions for an operator of the other folder.
#include "nlohmann/json.hpp"
#include "op_host/tiling_templates_registry.h"
#include "register/op_def_registry.h"
#include "util/math_util.h"

namespace optiling {

using namespace Ops::NN::Optiling;

struct Limits {
    int64_t rows[2];
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Limits, rows)

template <int Key>
struct UpTo : TilingBaseClass {
    using TilingBaseClass::TilingBaseClass;
    int64_t rows, limit;

    ge::graphStatus GetShapeAttrsInfo() override { return rows = context_->GetInputShape(0)->GetStorageShape()[0], 0; }
    ge::graphStatus GetPlatformInfo() override { return limit = context_->GetCompileInfo<Limits>()->rows[Key - 1], 0; }
    bool IsCapable() override { return rows <= limit; }
    ge::graphStatus DoOpTiling() override { return context_->SetBlockDim(Ops::Base::CeilDiv<int64_t>(rows, 4)); }
    ge::graphStatus DoLibApiTiling() override { return 0; }
    ge::graphStatus GetWorkspaceSize() override { return 0; }
    ge::graphStatus PostTiling() override { return context_->GetRawTilingData()->Append(limit); }
    uint64_t GetTilingKey() const override { return Key; }
};

using Small = UpTo<1>;
using Large = UpTo<2>;
REGISTER_OPS_TILING_TEMPLATE(Rows, Large, 20);
REGISTER_TILING_TEMPLATE("Rows", Small, 10);

static ge::graphStatus Tile(gert::TilingContext* context) { return TilingRegistry::GetInstance().DoTilingImpl(context); }

static ge::graphStatus Prepare(gert::TilingParseContext* context)
{
    const nlohmann::json parsed = nlohmann::json::parse(R"({"name": "a\"b", "rows": [8, 100]})").get<Limits>();
    nlohmann::json::parse(parsed.dump()).get_to(*context->GetCompiledInfo<Limits>());
    return ge::GRAPH_SUCCESS;
}

IMPL_OP_OPTILING(Rows).Tiling(Tile).TilingParse<Limits>(Prepare);

}  // namespace optiling

struct NotOurs : ops::OpDef {
    using OpDef::OpDef;
};
OP_ADD(NotOurs);
