// The library's host helpers: the sizes of its calls' scratch space, and their tilings.
#pragma once

#if __has_include("graph/tensor.h")
#include "graph/tensor.h"
#endif
#include "asim/library/host_helpers.h"
#include "kernel_tiling/kernel_tiling.h"
#include "register/tilingdata_base.h"
#include "tiling/platform/platform_ascendc.h"
#ifdef ASIM_HOST_HALF
#include "asim/host/library_constants.h"
#endif
#include "asim/library/math_tiling.h"
#include "asim/library/data_tiling.h"
#include "asim/library/rows_tiling.h"
#include "asim/library/matmul_tiling.h"
