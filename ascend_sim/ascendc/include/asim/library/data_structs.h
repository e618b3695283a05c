// The options and tilings of the calls that move, sort and reduce. Kernels and the host share them.
#pragma once

#include "asim/tiling_structs.h"

namespace AscendC {

enum class ReducePattern : uint32_t {
    AR, RA, R, ARA, ARAR, ARARA, ARARAR, ARARARA, ARARARAR, ARARARARA, RAR, RARA, RARAR, RARARA, RARARAR, RARARARA
};

enum class SortType { RADIX_SORT, MERGE_SORT };
struct SortConfig {
    SortType type = SortType::RADIX_SORT;
    bool isDescend = false, hasSrcIndex = false, hasDstIndex = false;  // only the host reads the last two
};

enum class TopKMode { TOPK_NORMAL, TOPK_NSMALL };
enum class TopKAlgo { RADIX_SELECT, MERGE_SORT };
enum class TopKOrder { UNSET, LARGEST, SMALLEST };
struct TopKConfig {
    TopKAlgo algo = TopKAlgo::MERGE_SORT;
    TopKOrder order = TopKOrder::UNSET;
    bool sorted = true;
};

#ifdef ASIM_HOST_HALF
enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC, NCDHW, NDC1HWC0, FRACTAL_Z_3D };
#else
enum class DataFormat : uint8_t;
#endif
struct TransDataConfig {
    DataFormat srcFormat, dstFormat;
};

namespace tiling {

#define ASIM_UNSIGNED(name) ASIM_TILING_FIELD(uint32_t, name)
#define ASIM_SIGNED(name) ASIM_TILING_FIELD(int32_t, name)
#define ASIM_HALF_MASK(number) ASIM_TILING_FIELD(uint16_t, vreducehalfValMask##number)

struct TopkTiling {
    ASIM_SIGNED(tmpLocalSize) ASIM_SIGNED(allDataSize) ASIM_SIGNED(innerDataSize) ASIM_UNSIGNED(sortRepeat)
    ASIM_SIGNED(mrgSortRepeat) ASIM_SIGNED(kAlignFourBytes) ASIM_SIGNED(kAlignTwoBytes) ASIM_SIGNED(maskOffset)
    ASIM_SIGNED(maskVreducev2FourBytes) ASIM_SIGNED(maskVreducev2TwoBytes)
    ASIM_SIGNED(mrgSortSrc1offset) ASIM_SIGNED(mrgSortSrc2offset) ASIM_SIGNED(mrgSortSrc3offset)
    ASIM_SIGNED(mrgSortTwoQueueSrc1Offset) ASIM_SIGNED(mrgFourQueueTailPara1) ASIM_SIGNED(mrgFourQueueTailPara2)
    ASIM_SIGNED(srcIndexOffset) ASIM_UNSIGNED(copyUbToUbBlockCount) ASIM_SIGNED(topkMrgSrc1MaskSizeOffset)
    ASIM_SIGNED(topkNSmallSrcIndexOffset)
    ASIM_UNSIGNED(vreduceValMask0) ASIM_UNSIGNED(vreduceValMask1) ASIM_UNSIGNED(vreduceIdxMask0) ASIM_UNSIGNED(vreduceIdxMask1)
    ASIM_HALF_MASK(0) ASIM_HALF_MASK(1) ASIM_HALF_MASK(2) ASIM_HALF_MASK(3)
    ASIM_HALF_MASK(4) ASIM_HALF_MASK(5) ASIM_HALF_MASK(6) ASIM_HALF_MASK(7)
    ASIM_TILING_METHODS(TopkTiling)
};

struct PadTiling {
    ASIM_UNSIGNED(srcHeight) ASIM_UNSIGNED(srcWidth) ASIM_UNSIGNED(srcOriWidth) ASIM_UNSIGNED(widthWithoutLastBlock)
    ASIM_UNSIGNED(blocksPerRow) ASIM_UNSIGNED(heightTiling) ASIM_UNSIGNED(heightFractal) ASIM_UNSIGNED(heightFractalTail)
    ASIM_UNSIGNED(mainLoopOffset) ASIM_UNSIGNED(tailBlockOffset) ASIM_UNSIGNED(tmpBuffer1BlockNum) ASIM_UNSIGNED(tmpBuffer1RowNum)
    ASIM_UNSIGNED(tmpBuffer2Offset) ASIM_UNSIGNED(widthTiling) ASIM_UNSIGNED(widthFractal) ASIM_UNSIGNED(widthFractalTail)
    ASIM_UNSIGNED(widthFractalTailAlingned) ASIM_UNSIGNED(brcbTiling) ASIM_UNSIGNED(brcbFractal) ASIM_UNSIGNED(brcbFractalTail)
    ASIM_UNSIGNED(maxRepeatTimes) ASIM_UNSIGNED(brcbTilingRepeatTimes) ASIM_UNSIGNED(brcbTilingRepeatTimesTail)
    ASIM_UNSIGNED(brcbFractalTailRepeatTimes) ASIM_UNSIGNED(brcbFractalTailRepeatTimesTail) ASIM_UNSIGNED(reserved)
    ASIM_TILING_METHODS(PadTiling)
};

struct UnPadTiling {
    ASIM_UNSIGNED(srcHeight) ASIM_UNSIGNED(srcWidth) ASIM_UNSIGNED(tmpBuffer1BlockNum) ASIM_UNSIGNED(tmpBuffer1RowNum)
    ASIM_UNSIGNED(tmpBuffer2Offset) ASIM_UNSIGNED(widthTiling) ASIM_UNSIGNED(widthFractal) ASIM_UNSIGNED(widthFractalTail)
    ASIM_TILING_METHODS(UnPadTiling)
};

struct ConfusionTransposeTiling {
    ASIM_UNSIGNED(param0) ASIM_UNSIGNED(param1) ASIM_UNSIGNED(param2) ASIM_UNSIGNED(param3) ASIM_UNSIGNED(param4) ASIM_UNSIGNED(param5)
    ASIM_UNSIGNED(param6) ASIM_UNSIGNED(param7) ASIM_UNSIGNED(param8) ASIM_UNSIGNED(param9) ASIM_UNSIGNED(param10) ASIM_UNSIGNED(param11)
    ASIM_UNSIGNED(param12) ASIM_UNSIGNED(param13) ASIM_UNSIGNED(param14) ASIM_UNSIGNED(param15) ASIM_UNSIGNED(param16) ASIM_UNSIGNED(param17)
    ASIM_TILING_METHODS(ConfusionTransposeTiling)
};

#undef ASIM_UNSIGNED
#undef ASIM_SIGNED
#undef ASIM_HALF_MASK

}  // namespace tiling
}  // namespace AscendC

using AscendC::tiling::ConfusionTransposeTiling;
using AscendC::tiling::PadTiling;
using AscendC::tiling::TopkTiling;
using AscendC::tiling::UnPadTiling;

namespace asim {

// Programs pass a format or a transpose type to the host as a number.
inline const char* format_name(AscendC::DataFormat format)
{
    constexpr const char* names[] = {"ND", "NZ", "NCHW", "NC1HWC0", "NHWC", "NCDHW", "NDC1HWC0", "FRACTAL_Z_3D"};
    return names[uint8_t(format) % 8];
}

enum : uint32_t { LAST_SWAP = 2, SPLIT_TO_NZ = 3, LAST_FROM_NZ = 6, MATRIX_TRANSPOSE = 7 };

}  // namespace asim
