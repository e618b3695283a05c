#pragma once

#include <cstdint>

namespace shared {
int64_t RoundUp(int64_t value, int64_t step);
int64_t NeverDefined(int64_t value);
extern const int64_t NEVER_GIVEN;
}
