// opbase's logging and checking macros, for an operator that is loaded without opbase.
#pragma once

#include "asim/host/slog.h"
#include "asim/host/tensors.h"
#include "asim/host/type_utils.h"

constexpr int32_t OP_MODULE_ID = 63;

namespace Ops::Base {

inline const char* GetSafeStr(const char* text) { return text; }
inline const char* GetSafeStr(const std::string& text) { return text.c_str(); }

// The name of an operator, from itself or from a context.
template <typename T>
std::string GetOpInfo(const T& source)
{
    if constexpr (std::is_convertible_v<T, const char*>) return source ? source : "nil";
    else if constexpr (std::is_convertible_v<T, std::string>) return source;
    else return source ? source->GetNodeType() : "nil";
}

inline std::string ToString(ge::DataType type) { return ge::TypeUtils::DataTypeToSerialString(type); }
inline std::string ToString(ge::Format format) { return ge::TypeUtils::FormatToSerialString(format); }

inline std::string ToString(const gert::Shape& shape)
{
    std::string text;
    for (size_t axis = 0; axis < shape.GetDimNum(); ++axis) text += (axis ? ", " : "") + std::to_string(shape[axis]);
    return "[" + text + "]";
}

inline std::string ToString(const std::vector<const gert::Shape*>& shapes)
{
    std::string text;
    for (const gert::Shape* shape : shapes) text += (text.empty() ? "" : ", ") + ToString(*shape);
    return "[" + text + "]";
}

}  // namespace Ops::Base

namespace asim::host {

template <typename T>
std::string worded(const T& value)
{
    if constexpr (std::is_arithmetic_v<T>) return std::to_string(value);
    else return std::string(value);
}

}  // namespace asim::host

#define unlikely(condition) __builtin_expect(bool(condition), 0)
#define likely(condition) __builtin_expect(bool(condition), 1)

#define OpLogSub(module, level, op, ...) Dlog(module, level, __VA_ARGS__)
#define OpLogErrSub OpLogSub
#define OP_LOGD(op, ...) dlog_debug(OP_MODULE_ID, __VA_ARGS__)
#define OP_LOGI(op, ...) dlog_info(OP_MODULE_ID, __VA_ARGS__)
#define OP_LOGW(op, ...) dlog_warn(OP_MODULE_ID, __VA_ARGS__)
#define OP_LOGE(op, ...) dlog_error(OP_MODULE_ID, __VA_ARGS__)
#define OP_LOGE_WITHOUT_REPORT OP_LOGE
#define OP_LOGE_LIBOPAPI_REPORT OP_LOGE
#define D_OP_LOGD OP_LOGD
#define D_OP_LOGI OP_LOGI
#define D_OP_LOGW OP_LOGW
#define D_OP_LOGE OP_LOGE

#define OP_CHECK_IF(condition, log, leave) \
    do { \
        if (condition) { log; leave; } \
    } while (0)
#define OP_CHECK_NULL_WITH_CONTEXT(context, pointer) \
    OP_CHECK_IF((pointer) == nullptr, OP_LOGE(context, "%s is null", #pointer), return ge::GRAPH_FAILED)

#define ASIM_WORDED(value) ::asim::host::worded(value).c_str()
#define ASIM_EXPECTED(what, op, name, found, expected) \
    OP_LOGE(op, "%s has the " what " %s, and should have %s", ASIM_WORDED(name), ASIM_WORDED(found), ASIM_WORDED(expected))
#define ASIM_BECAUSE(what, op, name, found, reason) \
    OP_LOGE(op, "%s: invalid " what " %s. %s", ASIM_WORDED(name), ASIM_WORDED(found), ASIM_WORDED(reason))

#define OP_LOGE_WITH_INVALID_INPUT(op, name) OP_LOGE(op, "%s is required", ASIM_WORDED(name))
#define OP_LOGE_FOR_INVALID_ARGUMENT_WITH_REASON(op, name, reason) OP_LOGE(op, "%s is invalid. %s", ASIM_WORDED(name), ASIM_WORDED(reason))
#define OP_LOGE_WITH_INVALID_INPUT_SHAPE(...) ASIM_EXPECTED("shape", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT_SHAPESIZE(...) ASIM_EXPECTED("size", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT_FORMAT(...) ASIM_EXPECTED("format", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT_DTYPE(...) ASIM_EXPECTED("dtype", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_ATTR(...) ASIM_EXPECTED("value", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_ATTR_SIZE(...) ASIM_EXPECTED("length", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPE(...) ASIM_EXPECTED("shape", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIM(...) ASIM_EXPECTED("rank", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZE(...) ASIM_EXPECTED("size", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMAT(...) ASIM_EXPECTED("format", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPE(...) ASIM_EXPECTED("dtype", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_TENSORNUM(...) ASIM_EXPECTED("tensor count", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUE(...) ASIM_EXPECTED("value", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_LISTSIZE(...) ASIM_EXPECTED("length", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_STRIDE(...) ASIM_EXPECTED("stride", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPE_WITH_REASON(...) ASIM_BECAUSE("shape", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPES_WITH_REASON(...) ASIM_BECAUSE("shapes", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIM_WITH_REASON(...) ASIM_BECAUSE("rank", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIMS_WITH_REASON(...) ASIM_BECAUSE("ranks", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZE_WITH_REASON(...) ASIM_BECAUSE("size", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZES_WITH_REASON(...) ASIM_BECAUSE("sizes", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMAT_WITH_REASON(...) ASIM_BECAUSE("format", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMATS_WITH_REASON(...) ASIM_BECAUSE("formats", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPE_WITH_REASON(...) ASIM_BECAUSE("dtype", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPES_WITH_REASON(...) ASIM_BECAUSE("dtypes", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_TENSORNUMS_WITH_REASON(...) ASIM_BECAUSE("tensor counts", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUE_WITH_REASON(...) ASIM_BECAUSE("value", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUES_WITH_REASON(...) ASIM_BECAUSE("values", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_LISTSIZE_WITH_REASON(...) ASIM_BECAUSE("length", __VA_ARGS__)
