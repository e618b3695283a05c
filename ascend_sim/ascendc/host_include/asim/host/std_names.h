// The vendor's platform headers put these in the global namespace, and users' code relies on that.
#pragma once

#include "asim/host/platform.h"

using std::map, std::string, std::vector;
