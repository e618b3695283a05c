#pragma once
#include "asim/library/matmul.h"
