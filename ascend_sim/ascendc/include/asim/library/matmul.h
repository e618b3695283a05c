// Matmul. Each call forwards to ascend_sim.library.Matmul.
#pragma once

#include "asim/library/matmul_types.h"
