// The registry of tiling templates, under the names that each of the vendor's repositories gives it.
#pragma once

#include "op_host/tiling_base_class.h"
#include "op_host/tiling_base_util.h"

namespace asim::templates {

using Ops::Base::AiCoreParams, Ops::Base::CompileInfoCommon, Ops::Base::TilingBaseClass;

class TilingRegistry {
public:
    static TilingRegistry& GetInstance()
    {
        static TilingRegistry registry;
        return registry;
    }

    // `chips` are values of SocVersion or of NpuArch, which do not overlap. If there are none, any chip will do.
    template <typename Template>
    bool add(const std::string& op_type, int32_t priority, const std::vector<int32_t>& chips = {})
    {
        const auto chip = Architecture::of_chip();
        const auto lists = [&](auto number) { return std::count(chips.begin(), chips.end(), int32_t(number)); };
        if (chips.empty() || lists(chip.soc) || lists(chip.number))
            makers[op_type].emplace(priority, [](gert::TilingContext* context) -> TilingBaseClass* { return new Template(context); });
        return true;
    }

    // Tries the templates from the lowest priority number up.
    ge::graphStatus DoTilingImpl(gert::TilingContext* context)
    {
        std::vector<int32_t> priorities;
        for (const auto& each : makers[context->GetNodeType()]) priorities.push_back(each.first);
        return DoTilingImpl(context, priorities);
    }

    ge::graphStatus DoTilingImpl(gert::TilingContext* context, const std::vector<int32_t>& priorities)
    {
        const auto& known = makers[context->GetNodeType()];
        for (const int32_t priority : priorities) {
            if (!known.count(priority)) continue;
            const ge::graphStatus status = std::unique_ptr<TilingBaseClass>(known.at(priority)(context))->DoTiling();
            if (status != ge::GRAPH_PARAM_INVALID) return status;
        }
        fputs("no tiling template accepts these inputs\n", stderr);
        return ge::GRAPH_FAILED;
    }

private:
    std::map<std::string, std::map<int32_t, TilingBaseClass* (*)(gert::TilingContext*)>> makers;
};

using TilingRegistryNew = TilingRegistry;
using TilingRegistryArch = TilingRegistry;

// Each part is a decimal digit of the key, with the first as its units.
template <typename... Parts>
constexpr uint64_t GET_TILINGKEY(Parts... parts)
{
    uint64_t key = 10000000000000000000UL, weight = 1;
    ((key += uint64_t(parts) * weight, weight *= 10), ...);
    return key;
}

}  // namespace asim::templates

#define ASIM_REPOSITORY(Scope) \
    namespace Ops::Scope { \
    using namespace asim::templates; \
    using Base::EnsureNotScalar, Base::IsRegbaseSocVersion; \
    }
ASIM_REPOSITORY(NN::Optiling) ASIM_REPOSITORY(NN::OpTiling) ASIM_REPOSITORY(Math::OpTiling) ASIM_REPOSITORY(Cv::OpTiling)
ASIM_REPOSITORY(Transformer::OpTiling)
#undef ASIM_REPOSITORY

#define ASIM_TEMPLATE(op_type, Template, ...) \
    static const bool ASIM_JOINED(asim_template_, __COUNTER__) = \
        ::asim::templates::TilingRegistry::GetInstance().add<Template>(op_type, __VA_ARGS__)
#define REGISTER_TILING_TEMPLATE(name, Template, priority) ASIM_TEMPLATE(name, Template, priority)
#define REGISTER_OPS_TILING_TEMPLATE(Op, Template, priority) ASIM_TEMPLATE(#Op, Template, priority)
#define REGISTER_TILING_TEMPLATE_NEW(Op, Template, soc, priority) ASIM_TEMPLATE(#Op, Template, priority, {soc})
#define REGISTER_TILING_TEMPLATE_WITH_SOCVERSION(Op, Template, socs, priority) ASIM_TEMPLATE(#Op, Template, priority, {socs})
#define REGISTER_TILING_TEMPLATE_WITH_ARCH REGISTER_TILING_TEMPLATE_WITH_SOCVERSION
