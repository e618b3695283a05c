// The high-level library. Each call forwards to ascend_sim.library; docs/library.md lists them.
#pragma once

#include "kernel_tiling/kernel_tiling.h"
#include "asim/library/math.h"
#include "asim/library/logic.h"
#include "asim/library/softmax.h"
#include "asim/library/norms.h"
#include "asim/library/movement.h"
#include "asim/library/quantisation.h"
#include "asim/library/reductions.h"
#include "asim/library/sorting.h"
