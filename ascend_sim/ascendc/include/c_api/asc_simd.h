// The C API: the compiler's built-ins under other names, with forms that take a count and forms that wait.
#pragma once

#include "kernel_operator.h"
#include "asim/intrinsics/arrays.h"

namespace asim::c_api {

// The `_sync` form of a call waits for all pipes after it.
struct Call {
    bool waits;
    void finish(const Site& site) const { if (waits) pipe_barrier(PIPE_ALL, site); }
};

}  // namespace asim::c_api

#define ASIM_C_CALL(name, Kind, ...)                                        \
    inline constexpr asim::c_api::Kind asc_##name{false, __VA_ARGS__};      \
    inline constexpr asim::c_api::Kind asc_##name##_sync{true, __VA_ARGS__};

#include "c_api/system.h"
#include "c_api/copies.h"
#include "c_api/vector.h"
#include "c_api/registers.h"
#include "c_api/matrix.h"
