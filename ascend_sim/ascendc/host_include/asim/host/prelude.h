// Every source of a host half starts with this file, which is precompiled. The vendor's headers bring in much of the
// standard library, and users' code relies on that.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cinttypes>
#include <climits>
#include <cmath>
#include <csignal>
#include <cstdarg>
#include <cstring>
#include <functional>
#include <iostream>
#include <limits>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <set>
#include <sstream>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "asim/host/basics.h"
#include "asim/host/registry.h"
#include "asim/host/platform.h"
#include "asim/host/type_utils.h"
#include "register/tilingdata_base.h"

// What the vendor's CMake files define.
#define OPS_UTILS_LOG_SUB_MOD_NAME "OP_TILING"
#define OPS_UTILS_LOG_PACKAGE_TYPE ""
#define DISABLE_COMPILE_V1

// Nearly every source needs these, so they are instantiated once, here.
namespace asim::host {
constexpr size_t instantiated = sizeof(std::vector<std::string>) + sizeof(std::vector<const char*>) +
                                sizeof(std::vector<ge::DataType>) + sizeof(std::vector<ge::Format>);
inline std::string instantiated_text(const std::string& text) { return "" + text + std::to_string(1) + "" + text; }
}
