// The vendor's log. ASCEND_GLOBAL_LOG_LEVEL sets its level, as on a card.
#pragma once

#include <cstdint>

#define LOG_TYPES_H_
#define DLOG_PUB_H_
#define DLOG_DEBUG 0
#define DLOG_INFO 1
#define DLOG_WARN 2
#define DLOG_ERROR 3
#define DLOG_NULL 4
#define DLOG_EVENT 16
#define MSG_LENGTH 1024

#include "asim/host/reports.h"

enum { DLOG_TYPE_DEBUG };

extern "C" {
int32_t CheckLogLevel(int32_t module, int32_t level);
void DlogRecord(int32_t module, int32_t level, const char* format, ...);
}

#define AlogCheckDebugLevel CheckLogLevel
#define AlogRecord(module, type, level, ...) DlogRecord(module, level, __VA_ARGS__)
#define Dlog(module, level, format, ...) \
    (CheckLogLevel(module, level) ? DlogRecord(module, level, "[%s:%d]" format, __FILE__, __LINE__, ##__VA_ARGS__) : void())
#define DlogSub(module, part, level, ...) Dlog(module, level, __VA_ARGS__)
#define dlog_debug(module, ...) Dlog(module, DLOG_DEBUG, __VA_ARGS__)
#define dlog_info(module, ...) Dlog(module, DLOG_INFO, __VA_ARGS__)
#define dlog_warn(module, ...) Dlog(module, DLOG_WARN, __VA_ARGS__)
#define dlog_error(module, ...) Dlog(module, DLOG_ERROR, __VA_ARGS__)
