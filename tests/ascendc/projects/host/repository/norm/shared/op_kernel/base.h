#include "../inc/platform.h"
constexpr int FROM_SHARED = FROM_INC + 1;
