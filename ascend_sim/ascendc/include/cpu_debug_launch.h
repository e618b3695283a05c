// With this header, the vendor's CPU debugging takes `<<<...>>>`.
#include "tikicpulib.h"
