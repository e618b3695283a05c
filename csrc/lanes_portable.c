#define SIMD_BYTES 0
#define LOOP_TABLE asim_portable_loops
#include "lanes/build.h"
