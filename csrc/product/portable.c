#define SIMD_BYTES 0
#define LOOPS asim_portable_product
#define READERS asim_portable_readers
#include "build.h"
