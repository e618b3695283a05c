// The tilings of the softmax calls and the norms. Our routines read only the fields that give a shape.
#pragma once

#include "asim/tiling_structs.h"

#define ASIM_U32(name) ASIM_TILING_FIELD(uint32_t, name)
#define ASIM_SOFTMAX \
    ASIM_U32(srcM) ASIM_U32(srcK) ASIM_U32(srcSize) ASIM_U32(outMaxM) ASIM_U32(outMaxK) ASIM_U32(outMaxSize) \
    ASIM_U32(splitM) \
    ASIM_U32(splitK) ASIM_U32(splitSize) ASIM_U32(reduceM) ASIM_U32(reduceK) ASIM_U32(reduceSize) ASIM_U32(rangeM) \
    ASIM_U32(tailM) \
    ASIM_U32(tailSplitSize) ASIM_U32(tailReduceSize)
#define ASIM_STATISTICS \
    ASIM_U32(inputXSize) ASIM_U32(meanVarSize) ASIM_U32(numberOfTmpBuf) ASIM_U32(meanTmpTensorPos) \
    ASIM_U32(meanTmpTensorSize) \
    ASIM_U32(varianceTmpTensorPos) ASIM_U32(varianceTmpTensorSize)
#define ASIM_ROUNDS \
    ASIM_U32(tmpBufSize) ASIM_U32(oneTmpSize) ASIM_U32(firstTmpStartPos) ASIM_U32(secondTmpStartPos) \
    ASIM_U32(thirdTmpStartPos) \
    ASIM_U32(loopRound) ASIM_U32(inputRoundSize) ASIM_U32(inputTailSize) ASIM_U32(inputTailPos) \
    ASIM_U32(meanVarRoundSize) \
    ASIM_U32(meanVarTailSize) ASIM_U32(meanVarTailPos)

namespace AscendC::tiling {

struct SoftMaxTiling {
    ASIM_SOFTMAX
    ASIM_TILING_METHODS(SoftMaxTiling)
};

struct LogSoftMaxTiling {
    ASIM_SOFTMAX
    ASIM_TILING_METHODS(LogSoftMaxTiling)
};

struct LayerNormTiling {
    ASIM_U32(bLength) ASIM_U32(sLength) ASIM_U32(hLength) ASIM_U32(originalHLength) ASIM_STATISTICS ASIM_ROUNDS
    ASIM_U32(bshCurLength) ASIM_U32(bsCurLength) ASIM_TILING_FIELD(float, lastDimValueBack)
    ASIM_TILING_METHODS(LayerNormTiling)
};

struct DeepNormTiling {
    ASIM_U32(bLength) ASIM_U32(sLength) ASIM_U32(hLength) ASIM_U32(originalHLength) ASIM_STATISTICS ASIM_ROUNDS
    ASIM_U32(bshCurLength) ASIM_U32(bsCurLength) ASIM_TILING_FIELD(float, lastDimValueBack)
    ASIM_TILING_METHODS(DeepNormTiling)
};

struct LayerNormSeparateTiling {
    ASIM_U32(aLength) ASIM_U32(rLength) ASIM_U32(halfAddRepeatTimes) ASIM_U32(rHeadLength)
    ASIM_TILING_FIELD(float, k2Rec)
    ASIM_TILING_FIELD(float, k2RRec) ASIM_U32(inputXSize) ASIM_U32(meanVarSize) ASIM_U32(numberOfTmpBuf)
    ASIM_U32(varianceTmpTensorPos) ASIM_U32(varianceTmpTensorSize) ASIM_ROUNDS ASIM_U32(arCurLength)
    ASIM_U32(aCurLength)
    ASIM_TILING_FIELD(float, rValueBack)
    ASIM_TILING_METHODS(LayerNormSeparateTiling)
};

struct GroupNormTiling {
    ASIM_U32(n) ASIM_U32(c) ASIM_U32(hw) ASIM_U32(g) ASIM_U32(d) ASIM_U32(hwAlignSize) ASIM_U32(dhwAlignSize) ASIM_STATISTICS ASIM_ROUNDS
    ASIM_U32(bshCurLength) ASIM_U32(bsCurLength) ASIM_TILING_FIELD(float, factor) ASIM_TILING_FIELD(bool, smallShape)
    ASIM_TILING_METHODS(GroupNormTiling)
};

struct RmsNormTiling {
    ASIM_U32(bLength) ASIM_U32(sLength) ASIM_U32(hLength) ASIM_U32(originalHLength)
    ASIM_TILING_FIELD(float, reciprocalOfHLength)
    ASIM_U32(mainBshLength) ASIM_U32(mainBsLength) ASIM_U32(mainBsLengthAlign) ASIM_U32(loopRound)
    ASIM_U32(inputTailPos)
    ASIM_U32(tailBshLength) ASIM_U32(tailBsLength)
    ASIM_TILING_METHODS(RmsNormTiling)
};

struct BatchNormTiling {
    ASIM_U32(originalBLength) ASIM_U32(meanVarSize) ASIM_U32(meanTmpTensorPos) ASIM_U32(varianceTmpTensorPos)
    ASIM_U32(tmpBufSize)
    ASIM_U32(oneTmpSize) ASIM_U32(firstTmpStartPos) ASIM_U32(secondTmpStartPos) ASIM_U32(thirdTmpStartPos)
    ASIM_U32(loopRound)
    ASIM_U32(inputTailSize) ASIM_U32(inputTailPos) ASIM_U32(meanVarTailSize) ASIM_U32(meanVarTailPos)
    ASIM_U32(bshCurLength)
    ASIM_U32(shCurLength) ASIM_TILING_FIELD(float, firstDimValueBack) ASIM_U32(castHalfRepStride)
    ASIM_U32(shCurLengthBlockNum)
    ASIM_U32(castHalfOutRepStride)
    ASIM_TILING_METHODS(BatchNormTiling)
};

struct LayerNormGradTiling {
    ASIM_U32(stackBufferSize) ASIM_U32(bLength) ASIM_U32(sLength) ASIM_U32(hLength) ASIM_U32(originalHLength)
    ASIM_U32(oneCalSize)
    ASIM_U32(nohCalSize) ASIM_U32(loopNum) ASIM_U32(tailSize) ASIM_U32(nohTailSize) ASIM_U32(tmpTensorBSHPos)
    ASIM_U32(tmpTensorBSHSize)
    ASIM_U32(pdVarTensorPos) ASIM_U32(pdVarTensorSize) ASIM_U32(pdMeanTensorPos) ASIM_U32(pdMeanTensorSize)
    ASIM_U32(x1TensorPos)
    ASIM_U32(x1TensorSize) ASIM_U32(x2TensorPos) ASIM_U32(x2TensorSize) ASIM_U32(x3TensorPos) ASIM_U32(x3TensorSize)
    ASIM_U32(tmpTensorPos) ASIM_U32(tmpTensorSize) ASIM_U32(tmpTensor1Pos) ASIM_U32(tmpTensor1Size)
    ASIM_U32(tmpTensor2Pos)
    ASIM_U32(tmpTensor2Size) ASIM_U32(lastDimValueBack) ASIM_U32(lastDimValueBackMulTwo)
    ASIM_TILING_METHODS(LayerNormGradTiling)
};

struct LayerNormGradBetaTiling {
    ASIM_U32(stackBufferSize) ASIM_U32(bLength) ASIM_U32(sLength) ASIM_U32(hLength) ASIM_U32(originalHLength)
    ASIM_U32(bshLength)
    ASIM_U32(bsLength) ASIM_U32(oneCalSize) ASIM_U32(numberOfTmpBuf) ASIM_U32(loopRound) ASIM_U32(inputTailSize)
    ASIM_U32(inputTailPos)
    ASIM_U32(bsTailSize) ASIM_U32(bshCurLength) ASIM_U32(bsCurLength) ASIM_U32(gammaTempTensorPos)
    ASIM_U32(betaTempTensorPos)
    ASIM_U32(inputDyTmpTensorPos) ASIM_U32(resForGammaTmpTensorPos) ASIM_U32(reserved)
    ASIM_TILING_METHODS(LayerNormGradBetaTiling)
};

}  // namespace AscendC::tiling

#undef ASIM_U32
#undef ASIM_SOFTMAX
#undef ASIM_STATISTICS
#undef ASIM_ROUNDS

#define ASIM_ROW_TILINGS \
    using AscendC::tiling::SoftMaxTiling; using AscendC::tiling::LogSoftMaxTiling; \
    using AscendC::tiling::LayerNormTiling; using AscendC::tiling::DeepNormTiling; \
    using AscendC::tiling::LayerNormSeparateTiling; using AscendC::tiling::GroupNormTiling; \
    using AscendC::tiling::RmsNormTiling; using AscendC::tiling::BatchNormTiling; \
    using AscendC::tiling::LayerNormGradTiling; using AscendC::tiling::LayerNormGradBetaTiling;
ASIM_ROW_TILINGS
namespace optiling { ASIM_ROW_TILINGS }
#undef ASIM_ROW_TILINGS

namespace asim {

// A softmax of `rows` by `length`, `atOnce` rows at a time.
template <typename Tiling>
constexpr Tiling softmax_tiling(uint32_t rows, uint32_t length, uint32_t statisticSize, uint32_t atOnce)
{
    const uint32_t block = statisticSize ? 32 / statisticSize : 0, rest = atOnce ? rows % atOnce : 0;
    return {rows, length, rows * length, rows, block, rows * block, atOnce, length, atOnce * length,
            atOnce, block, atOnce * block, atOnce ? rows / atOnce : 0, rest, rest * length, rest * block};
}

}  // namespace asim
