// The graph engine's element types, formats and status codes.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/c_types.h"

namespace ge {

using char_t = char;
using float32_t = float;
using float64_t = double;
using graphStatus = uint32_t;
using Status = uint32_t;

constexpr Status SUCCESS = 0, FAILED = 0xFFFFFFFF;
constexpr graphStatus GRAPH_SUCCESS = 0, GRAPH_FAILED = 0xFFFFFFFF, GRAPH_NOT_CHANGED = 1343242304;
constexpr graphStatus GRAPH_PARAM_INVALID = 50331649, GRAPH_PARAM_OUT_OF_RANGE = 50331644, GRAPH_NULL_PTR = 50331538;
constexpr graphStatus GRAPH_ADD_OVERFLOW = 50331428, GRAPH_MUL_OVERFLOW = 50331427;

constexpr int64_t SHAPE_RANGE_LOWER_LIMIT = 0, UNKNOWN_DIM = -1, UNKNOWN_DIM_NUM = -2;
inline const std::vector<int64_t> UNKNOWN_SHAPE = {UNKNOWN_DIM}, UNKNOWN_RANK = {UNKNOWN_DIM_NUM};
constexpr int32_t kDataTypeSizeBitOffset = 1000;
constexpr uint32_t kBitNumOfOneByte = 8;

#define ASIM_ENTRY(name, number, bits) DT_##name = number,
enum DataType { ASIM_GE_TYPES(ASIM_ENTRY) };
#undef ASIM_ENTRY
#define ASIM_ENTRY(name) FORMAT_##name,
enum Format { ASIM_GE_FORMATS(ASIM_ENTRY) FORMAT_MAX = 0xFF };
#undef ASIM_ENTRY
enum Placement { kPlacementHost, kPlacementDevice, kPlacementEnd };

}  // namespace ge

namespace asim {

// 0 for a type that has no size.
constexpr int bits_of_ge_type(int type)
{
#define ASIM_ENTRY(name, number, bits) type == number ? bits:
    return ASIM_GE_TYPES(ASIM_ENTRY) 0;
#undef ASIM_ENTRY
}

}  // namespace asim

namespace ge {

// In bytes; but for a type of less than a byte, its bits plus kDataTypeSizeBitOffset.
inline int GetSizeByDataType(DataType type)
{
    const int bits = asim::bits_of_ge_type(type);
    return bits >= 8 ? bits / 8 : bits ? kDataTypeSizeBitOffset + bits : -1;
}

inline int64_t GetSizeInBytes(int64_t count, DataType type)
{
    const int bits = asim::bits_of_ge_type(type);
    return bits && count >= 0 ? int64_t((__int128(count) * bits + 7) / 8) : -1;
}

// A format's lowest byte is its layout. The next two are its groups, and the next four bits 1 + log2(C0).
inline int32_t GetPrimaryFormat(int32_t format) { return format & 0xFF; }
inline int32_t GetSubFormat(int32_t format) { return format >> 8 & 0xFFFF; }
inline int32_t GetC0Format(int32_t format) { return format >> 24 & 0xF; }
inline bool HasSubFormat(int32_t format) { return GetSubFormat(format); }
inline bool HasC0Format(int32_t format) { return GetC0Format(format); }
inline int64_t GetC0Value(int32_t format) { return HasC0Format(format) ? 1 << (GetC0Format(format) - 1) : -1; }
inline int32_t GetFormatFromSub(int32_t primary, int32_t sub) { return GetPrimaryFormat(primary) | (sub & 0xFFFF) << 8; }
inline int32_t GetFormatFromC0(int32_t format, int32_t c0) { return (format & 0xFFFFFF) | (c0 & 0xF) << 24; }

inline const char* GetFormatName(Format format)
{
#define ASIM_ENTRY(name) #name,
    static const char* const names[] = {ASIM_GE_FORMATS(ASIM_ENTRY)};
#undef ASIM_ENTRY
    return GetPrimaryFormat(format) < FORMAT_END ? names[GetPrimaryFormat(format)] : "UNKNOWN";
}

}  // namespace ge
