#include "../../shared/base.h"
static_assert(FROM_SHARED == 2 && WIDE == 4);
