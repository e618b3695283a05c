// The functions that the host's headers only declare, so that users' sources compile faster.
#pragma once

#include "asim/host/platform.h"
#include "asim/host/registry.h"
#include "asim/host/type_utils.h"
#include "asim/runtime/channel.h"

namespace asim::host {

inline Json& notes()
{
    static Json all = Json::list();
    return all;
}

inline int noted_count;

Noted::Noted() : asim_id(noted_count++) {}
Noted::Noted(const Noted& original) : Noted() { *this = original; }
Noted& Noted::operator=(const Noted& original) { return note("copy", original.asim_id), *this; }
void Noted::note(const char* key, const Json& value) const { notes().add(Json::list().add(asim_id).add(key).add(value)); }

void Noted::note_part(const char* kind, const char* name, const Noted& part) const
{
    note("part", Json::list().add(kind).add(name).add(part.asim_id));
}

struct Registered {
    const char* op_type;
    Registered* earlier;
    Functions functions;
    static inline Registered* last;
};

Functions& functions_of(const char* op_type)
{
    for (Registered* each = Registered::last; each; each = each->earlier)
        if (!strcmp(each->op_type, op_type)) return each->functions;
    return (Registered::last = new Registered{strdup(op_type), Registered::last, {}})->functions;
}

}  // namespace asim::host

namespace gert {

Shape::Shape(const std::initializer_list<int64_t>& given)
{
    if (given.size() <= kMaxDimNum)
        for (const int64_t dim : given) AppendDim(dim);
}

// As in the vendor's class, the rank grows only to `axis`, which leaves that axis out.
void Shape::SetDim(size_t axis, int64_t dim)
{
    if (axis < kMaxDimNum) dims[axis] = dim, rank = axis > rank ? axis : rank;
}

Shape& Shape::AppendDim(int64_t dim)
{
    if (rank < kMaxDimNum) dims[rank++] = dim;
    return *this;
}

int64_t Shape::GetShapeSize() const
{
    int64_t size = 1;
    for (size_t axis = 0; axis < rank; ++axis)
        if (__builtin_mul_overflow(size, GetDim(axis), &size)) return kInvalidDimValue;
    return size;
}

bool Shape::operator==(const Shape& other) const { return rank == other.rank && !memcmp(dims, other.dims, rank * sizeof *dims); }

OpImplRegisterV2::OpImplRegisterV2(const char* op_type) : op_type(strdup(op_type)) {}

#define ASIM_REGISTERS(call, field) \
    OpImplRegisterV2& OpImplRegisterV2::call \
    { \
        auto& kept = asim::host::functions_of(op_type).field; \
        if (function && !kept) kept = function, noted(#field, {}); \
        return *this; \
    }
ASIM_REGISTERS(InferShape(InferShapeKernelFunc function), infer_shapes)
ASIM_REGISTERS(InferShapeRange(InferShapeRangeKernelFunc function), infer_ranges)
ASIM_REGISTERS(InferDataType(InferDataTypeKernelFunc function), infer_dtypes)
ASIM_REGISTERS(Tiling(TilingKernelFunc function, size_t), tile)
#undef ASIM_REGISTERS

OpImplRegisterV2& OpImplRegisterV2::InferOutDataTypeSameWithFirstInput()
{
    return InferDataType([](InferDataTypeContext* context) {
        for (size_t at = 0; at < context->GetComputeNodeOutputNum(); ++at) context->SetOutputDataType(at, context->GetInputDataType(0));
        return ge::GRAPH_SUCCESS;
    });
}

OpImplRegisterV2& OpImplRegisterV2::parse_with(TilingParseFunc function, void* (*create)())
{
    asim::host::Functions& kept = asim::host::functions_of(op_type);
    if (!kept.create_compile_info) kept.parse = function, kept.create_compile_info = create;
    return *this;
}

OpImplRegisterV2& OpImplRegisterV2::noted(const char* key, Indices indices)
{
    return note("register", Json::list().add(op_type).add(key).add(Json::list_of(indices))), *this;
}

OpImplRegisterV2& OpImplRegisterV2::hidden(const char* name, const char* kind, const Json& value)
{
    const Json attributes = Json::list().add(Json::list().add(name).add(kind).add(value));
    return note("register", Json::list().add(op_type).add("private_attributes").add(attributes)), *this;
}

}  // namespace gert

namespace ge {

std::string TypeUtils::DataTypeToSerialString(DataType type)
{
    if (type == DT_BF16) return "DT_BFLOAT16";
#define ASIM_ENTRY(name, number, bits) type == number ? "DT_" #name:
    return ASIM_GE_TYPES(ASIM_ENTRY) "UNDEFINED";
#undef ASIM_ENTRY
}

DataType TypeUtils::SerialStringToDataType(const std::string& name)
{
    for (int type = 0; type < DT_MAX; ++type)
        if (DataTypeToSerialString(DataType(type)) == name) return DataType(type);
    return name == "DT_BF16" ? DT_BF16 : DT_UNDEFINED;
}

std::string TypeUtils::FormatToSerialString(Format format) { return GetFormatName(format); }

Format TypeUtils::SerialStringToFormat(const std::string& name)
{
    for (int format = 0; format < FORMAT_END; ++format)
        if (name == GetFormatName(Format(format))) return Format(format);
    return FORMAT_RESERVED;
}

}  // namespace ge

namespace fe {

bool PlatFormInfos::GetPlatformRes(const std::string& section, const std::string& key, std::string& value) const
{
    asim::host::tell("platform", asim::host::Json::list().add(section.c_str()).add(key.c_str()));
    const char* const found = asim::host::read_bytes();
    if (found) value = found;
    return found;
}

PlatformInfoManager& PlatformInfoManager::Instance()
{
    static PlatformInfoManager manager;
    return manager;
}

uint32_t PlatformInfoManager::GetPlatformInfoWithOutSocVersion(PlatformInfo& platform, OptionalInfo& optional)
{
    const PlatFormInfos chip;
    const auto bytes = [](LocalMemType memory) { return asim::chip_memory_bytes(unsigned(memory)); };
    chip.GetPlatformRes("version", "Short_SoC_version", platform.str_info.short_soc_version);
    chip.GetPlatformRes("version", "SoC_version", optional.soc_version);
    platform.soc_info = {chip.GetCoreNumByType("AiCore"), chip.GetCoreNum(), bytes(LocalMemType::L2)};
    platform.ai_core_spec = {bytes(LocalMemType::UB), bytes(LocalMemType::L1), bytes(LocalMemType::L0_A),
                             bytes(LocalMemType::L0_B), bytes(LocalMemType::L0_C)};
    return 0;
}

}  // namespace fe
