#include "op_host/rounding.h"

int64_t shared::RoundUp(int64_t value, int64_t step) { return (value + step - 1) / step * step; }
