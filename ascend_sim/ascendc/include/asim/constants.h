// The vendor's named constants. Values are those of impl/basic_api/utils/kernel_utils_constants.h in asc-devkit.
#pragma once

// These depend on the chip or on the kind of core. They are macros, so only a program that uses one is built for each.
template <typename T, T value> inline constexpr T asim_known = value;
#define g_coreType asim_known<int32_t, ASIM_CORE_TYPE>
#define ASCEND_IS_AIV constexpr(ASIM_CORE_TYPE == 2)
#define ASCEND_IS_AIC constexpr(ASIM_CORE_TYPE == 1)
#define ASCEND_IS_NOT_AIV constexpr(ASIM_CORE_TYPE != 2)
#define ASCEND_IS_NOT_AIC constexpr(ASIM_CORE_TYPE != 1)
#define ASC_UB_SIZE asim_known<uint64_t, ASIM_UB_BYTES>
#define ASC_L1_SIZE asim_known<uint64_t, ASIM_L1_BYTES>
#define ASC_L0A_SIZE asim_known<uint64_t, ASIM_L0A_BYTES>
#define ASC_L0B_SIZE asim_known<uint64_t, ASIM_L0B_BYTES>
#define ASC_L0C_SIZE asim_known<uint64_t, ASIM_L0C_BYTES>
#define ASC_BT_SIZE asim_known<uint64_t, ASIM_BT_BYTES>

namespace AscendC {

using ::asim_known;

constexpr int32_t MIX = 0, AIC = 1, AIV = 2;

// Blocks and repeats
constexpr uint16_t ONE_BLK_SIZE = 32;
constexpr int32_t DEFAULT_C0_SIZE = 32, ONE_REPEAT_BYTE_SIZE = 256, DEFAULT_BLOCK_SIZE = 256;
constexpr int32_t DEFAULT_BLK_NUM = 8, DEFAULT_BLK_STRIDE = 1, MAX_REPEAT_TIMES = 255, HALF_FACTOR = 2;
constexpr uint8_t DEFAULT_REPEAT_STRIDE = 8, HALF_DEFAULT_REPEAT_STRIDE = 4, ONE_FOURTH_DEFAULT_REPEAT_STRIDE = 2;
constexpr uint8_t DEFAULT_DATA_COPY_NBURST = 1, DEFAULT_DATA_COPY_STRIDE = 0;
constexpr uint32_t BRCB_BROADCAST_NUMBER = 8;

// Elements
constexpr int32_t ONE_BYTE_BIT_SIZE = 8;
constexpr uint8_t B8_BYTE_SIZE = 1, B16_BYTE_SIZE = 2, B32_BYTE_SIZE = 4, B64_BYTE_SIZE = 8;
constexpr uint8_t B16_DATA_NUM_PER_BLOCK = 16, B32_DATA_NUM_PER_BLOCK = 8;
constexpr int32_t B16_DATA_NUM_PER_REPEAT = 128, B32_DATA_NUM_PER_REPEAT = 64;
constexpr uint32_t ONE_BLK_HALF_NUM = 16, ONE_BLK_FLOAT_NUM = 8, ONE_REPEAT_HALF_SIZE = 128, ONE_REPEAT_FLOAT_SIZE = 64;
constexpr uint32_t HALF_REPEAT_SIZE = 128, FLOAT_REPEAT_SIZE = 64, INT4_TWO = 2;
constexpr uint32_t MAX_REPEAT_HALF_SIZE = 128 * 255, MAX_REPEAT_FLOAT_SIZE = 64 * 255;
constexpr uint32_t F32_INF = 0x7F800000, F32_NEG_INF = 0xFF800000, F32_NAN = 0x7FC00000;

// Masks
constexpr uint64_t MASK_PLACEHOLDER = 0, MASK_PLACEHOLDER_LIST[2] = {0, 0}, FULL_MASK = ~0ULL;
constexpr int32_t FULL_MASK_LEN = 128, HALF_MASK_LEN = 64;

constexpr int32_t BLOCK_CUBE = 16, CUBE_MAX_SIZE = 256, BYTE_PER_FRACTAL = 512;
constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = 16, MRG_SORT_ELEMENT_LEN = 4, K_MAX_DIM = 8;
constexpr uint16_t SYNC_AIC_FLAG = 11, SYNC_AIV_FLAG = 12, SYNC_AIC_AIV_FLAG = 13, SYNC_AIV_ONLY_ALL = 14;

// Memories. The library's scratch space is the top of UB, or on a 950 lies above what a TPipe gives out.
constexpr uint32_t TMP_UB_SIZE = 8 * 1024, CACHE_LINE_SIZE = 64;
constexpr uint32_t TOTAL_UB_SIZE = ASIM_UB_BYTES, TMP_UB_OFFSET = ASIM_UB_BYTES - ASIM_LIBRARY_SCRATCH_BYTES;
constexpr uint32_t TOTAL_L1_SIZE = ASIM_L1_BYTES, TOTAL_L0A_SIZE = ASIM_L0A_BYTES, TOTAL_L0B_SIZE = ASIM_L0B_BYTES;
constexpr uint32_t TOTAL_L0C_SIZE = ASIM_L0C_BYTES;
constexpr size_t RESERVED_WORKSPACE = ASIM_WORKSPACE_BYTES;

constexpr uint32_t VECTOR_REG_WIDTH = 256, VECTOR_REG_WIDTH_2XVL = 512;
#if __NPU_ARCH__ == 3510  // kernels for other chips have their own
constexpr uint32_t ONE_BLOCK_SIZE = 32;
#endif

}  // namespace AscendC
