// The program around a host half. It serves one request and exits; host/process.py is the other end.
#include "asim/host/registry.h"
#include "asim/runtime/channel.h"
#include "asim/runtime/definitions.h"
#include "asim/runtime/faults.h"
#include "asim/runtime/log.h"
#include "register/tilingdata_base.h"

namespace asim::host {
namespace {

constexpr size_t TILING_BYTES = 1 << 18;

Ports read_ports()
{
    Ports all = {size_t(read_number()), size_t(read_number())};
    all.ports = new gert::AnchorInstanceInfo[all.port_count];
    all.tensors = new gert::Tensor[all.tensor_count];
    for (size_t port = 0, at = 0; port < all.port_count; ++port) {
        all.ports[port] = {at, size_t(read_number())};
        for (const size_t end = at + all.ports[port].count; at < end; ++at) {
            const auto type = ge::DataType(read_number());
            gert::StorageShape shape;
            const auto origin = ge::Format(read_number()), storage = ge::Format(read_number());
            for (gert::Shape* dims : {&shape.MutableOriginShape(), &shape.MutableStorageShape()})
                for (int64_t left = read_number(); left--;) dims->AppendDim(read_number());
            char* const data = read_bytes();
            all.tensors[at] = {shape, {origin, storage, {}}, data ? gert::kOnHost : gert::kOnDeviceHbm, type, data};
        }
    }
    return all;
}

// Either bytes that are already laid out, or a ContinuousVector of pointers to further values.
const void* read_value()
{
    const int64_t count = read_number();
    if (count < 0) return read_bytes();
    auto* const list = reinterpret_cast<gert::TypedContinuousVector<const void*>*>(new size_t[2 + count]);
    list->Init(count), list->SetSize(count);
    for (int64_t at = 0; at < count; ++at) list->MutableData()[at] = read_value();
    return list;
}

Json described(const gert::Shape* shape)
{
    Json dims = Json::list();
    for (size_t axis = 0; shape && axis < shape->GetDimNum() && axis < shape->kMaxDimNum; ++axis) dims.add(shape->GetDim(axis));
    return dims;
}

Json described(const optiling::TilingDef& tiling)
{
    Json fields = Json::list();
    for (const TilingField& field : tiling.asim_fields) {
        Json entry = Json::list().add(field.name).add(field.type).add(uint64_t(field.count)).add(uint64_t(field.offset));
        fields.add(field.is_def ? entry.add(described(tiling.asim_part(field))) : entry);
    }
    return Json::list().add(tiling.GetTilingClassName()).add(uint64_t(tiling.GetDataSize())).add(fields);
}

Json describe_all()
{
    Json classes = Json::list();
    for (const TilingClass* each = TilingClass::last; each; each = each->earlier)
        classes.add(Json::list().add(each->op_type).add(described(*each->create())));
    return Json::list().add(notes()).add(classes);
}

void expect_success(ge::graphStatus status, const char* function)
{
    if (status != ge::GRAPH_SUCCESS) tell("failed", Json::list().add(function).add(uint64_t(status))), _exit(0);
}

Json tile(const Functions& functions, const gert::ComputeNodeInfo& node)
{
    static fe::PlatFormInfos platform;
    call.platform = &platform;
    call.compile_info = functions.create_compile_info ? functions.create_compile_info() : nullptr;
    gert::TilingParseContext parsing(&node);
    if (functions.parse) expect_success(functions.parse(&parsing), "TilingParse");

    gert::TilingData& data = call.data;
    data.Init(TILING_BYTES, calloc(TILING_BYTES, 1));
    gert::TilingContext context(&node);
    expect_success(functions.tile(&context), nullptr);
    for (optiling::TilingDef* bound : bound_tilings())
        if (bound) bound->asim_flush();
    if (data.GetDataSize() > TILING_BYTES) {
        fprintf(stderr, "SetDataSize(%zu) exceeds the capacity of %zu bytes\n", data.GetDataSize(), TILING_BYTES);
        expect_success(ge::GRAPH_FAILED, nullptr);
    }

    std::string hex;
    for (size_t at = 0; at < 2 * data.GetDataSize(); ++at)
        hex += "0123456789abcdef"[static_cast<uint8_t*>(data.GetData())[at / 2] >> (at % 2 ? 0 : 4) & 15];
    Json workspaces = Json::list();
    for (size_t at = 0; at < call.workspace_count; ++at) workspaces.add(uint64_t(call.workspaces[at]));
    return Json::list().add(hex.c_str()).add(context.GetTilingKey()).add(uint64_t(context.GetBlockDim())).add(workspaces);
}

Json serve(const std::string& request)
{
    if (request == "describe") return describe_all();
    const gert::ComputeNodeInfo node = {read_bytes(), read_ports(), read_ports(), static_cast<const gert::RuntimeAttrs*>(read_value())};
    const Functions& functions = functions_of(node.op_type);
    if (request == "tile") return tile(functions, node);

    const size_t count = node.GetOutputsNum();
    Json results = Json::list();
    if (request == "infer_shapes") {
        gert::InferShapeContext context(&node);
        expect_success(functions.infer_shapes(&context), nullptr);
        for (size_t at = 0; at < count; ++at) results.add(described(context.GetOutputShape(at)));
    } else if (request == "infer_dtypes") {
        gert::InferDataTypeContext context(&node);
        expect_success(functions.infer_dtypes(&context), nullptr);
        for (size_t at = 0; at < count; ++at) results.add(int(context.GetOutputDataType(at)));
    } else {
        auto* const ranges = call.ranges = new gert::Range<gert::Shape>[count];
        for (size_t at = 0; at < count; ++at) ranges[at] = {new gert::Shape, new gert::Shape};
        gert::InferShapeRangeContext context(&node);
        expect_success(functions.infer_ranges(&context), nullptr);
        for (size_t at = 0; at < count; ++at) results.add(described(ranges[at].GetMax()));
    }
    return results;
}

}  // namespace
}  // namespace asim::host

int main()
{
    using namespace asim::host;
    tell("ready", true);
    tell("answer", serve(read_bytes()));
    _exit(0);
}
