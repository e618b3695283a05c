// The further names for logging and checking that the vendor's repositories define, for a folder copied out of one.
#pragma once

#include "asim/host/graph.h"
#include "log/log.h"

#define OPS_LOG_D OP_LOGD
#define OPS_LOG_I OP_LOGI
#define OPS_LOG_W OP_LOGW
#define OPS_LOG_E OP_LOGE
#define CUBE_INNER_ERR_REPORT OP_LOGE
#define VECTOR_INNER_ERR_REPORT_TILIING OP_LOGE
#define OPS_REPORT_CUBE_INNER_ERR OP_LOGE
#define OPS_REPORT_VECTOR_INNER_ERR OP_LOGE
#define OPS_CHECK_NULL_WITH_CONTEXT OP_CHECK_NULL_WITH_CONTEXT
#define OP_TILING_CHECK OP_CHECK_IF
#define OPS_CHECK OP_CHECK_IF
#define OPS_ERR_IF(condition, log, leave) if (condition) { log; leave; }
#define OP_LOGE_IF(condition, result, ...) OP_CHECK_IF(condition, OP_LOGE(__VA_ARGS__), return result)
#define OP_LOGW_IF(condition, ...) OP_CHECK_IF(condition, OP_LOGW(__VA_ARGS__), )
#define OPS_LOG_E_IF(condition, op, leave, ...) OP_CHECK_IF(condition, OP_LOGE(op, __VA_ARGS__), leave)
#define OPS_LOG_E_IF_NULL(op, pointer, leave) OPS_ERR_IF((pointer) == nullptr, OP_LOGE(op, "%s is null", #pointer), leave)

template <typename Shape>
std::string Shape2String(const Shape& shape) { return Ops::Base::ToString(shape); }
