// The vendor's error reports. A report goes to the log, unless the error has just been logged.
#pragma once

#include <cstdint>
#include <vector>

enum { ASCENDCKERNEL = 57, OP = 63 };  // the modules that log and report

namespace error_message {

int32_t ReportInnerErrMsg(const char* file, const char* function, uint32_t line, const char* code, const char* format, ...);
int32_t ReportPredefinedErrMsg(const char* code, const std::vector<const char*>& keys = {}, const std::vector<const char*>& values = {});

}  // namespace error_message

#define REPORT_INNER_ERR_MSG(code, ...) (void)::error_message::ReportInnerErrMsg(__FILE__, __func__, __LINE__, code, __VA_ARGS__)
#define REPORT_INNER_ERROR REPORT_INNER_ERR_MSG
#define REPORT_CALL_ERROR REPORT_INNER_ERR_MSG
#define REPORT_PREDEFINED_ERR_MSG(...) ::error_message::ReportPredefinedErrMsg(__VA_ARGS__)
// It would give the wording of a predefined report.
#define REG_FORMAT_ERROR_MSG(...) static_assert(true)
