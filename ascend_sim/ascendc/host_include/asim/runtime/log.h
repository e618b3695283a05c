// The log is the standard error, which Python keeps.
#pragma once

#include <stdlib.h>

#include "asim/host/basics.h"
#include "asim/host/slog.h"

namespace asim::host {

inline bool has_unreported_error;

inline void write_line(const char* format, va_list values)
{
    vfprintf(stderr, format, values);
    if (!*format || format[strlen(format) - 1] != '\n') fputc('\n', stderr);
}

}  // namespace asim::host

int32_t CheckLogLevel(int32_t, int32_t level)
{
    const char* const chosen = getenv("ASCEND_GLOBAL_LOG_LEVEL");
    return level == DLOG_ERROR || (level < DLOG_ERROR && chosen && *chosen && level >= atoi(chosen));
}

void DlogRecord(int32_t, int32_t level, const char* format, ...)
{
    asim::host::has_unreported_error = level == DLOG_ERROR;
    va_list values;
    va_start(values, format);
    asim::host::write_line(format, values);
    va_end(values);
}

int32_t error_message::ReportInnerErrMsg(const char* file, const char*, uint32_t line, const char*, const char* format, ...)
{
    if (std::exchange(asim::host::has_unreported_error, false)) return 0;
    fprintf(stderr, "[%s:%u]", file, line);
    va_list values;
    va_start(values, format);
    asim::host::write_line(format, values);
    va_end(values);
    return 0;
}

int32_t error_message::ReportPredefinedErrMsg(const char* code, const std::vector<const char*>& keys, const std::vector<const char*>& values)
{
    if (std::exchange(asim::host::has_unreported_error, false)) return 0;
    fputs(code, stderr);
    for (size_t at = 0; at < keys.size() && at < values.size(); ++at) fprintf(stderr, ", %s: %s", keys[at], values[at]);
    fputc('\n', stderr);
    return 0;
}
