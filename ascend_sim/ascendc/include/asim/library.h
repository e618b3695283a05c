// The high-level library. Each call forwards to ascend_sim.library; docs/library.md lists them.
#pragma once

#include "kernel_tiling/kernel_tiling.h"
#include "asim/library/math.h"
#include "asim/library/logic.h"
