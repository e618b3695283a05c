// The structs that the library's tiling helpers fill in for its calls.
#pragma once

#include "asim/tiling_structs.h"
#include "asim/library/matmul_tiling_struct.h"
#include "asim/library/data_structs.h"
#include "asim/library/rows_tiling_structs.h"
