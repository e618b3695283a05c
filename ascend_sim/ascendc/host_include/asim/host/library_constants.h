// The few of the kernel's constants that the vendor's tiling_api.h gives the host.
#pragma once

namespace AscendC {
constexpr uint32_t BLOCK_CUBE = 16, ONE_BLK_SIZE = 32;
constexpr int32_t CUBE_MAX_SIZE = 256;
}
