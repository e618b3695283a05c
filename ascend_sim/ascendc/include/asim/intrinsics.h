// The vendor compiler's lower-case built-ins, which take pointers. Each is one of the calls of the basic API.
#pragma once

#include "asim/intrinsics/scalar.h"
#include "asim/intrinsics/copies.h"
#include "asim/intrinsics/vector.h"
#include "asim/intrinsics/matrix.h"
#include "asim/intrinsics/registers.h"
