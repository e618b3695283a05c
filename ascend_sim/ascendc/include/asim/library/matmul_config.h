// What a Matmul object is told at compile time. The names, orders and defaults are those of the vendor's manual.
#pragma once

#include "asim/library/matmul_tiling_struct.h"

constexpr uint32_t SHARED_CO1_BUFFER_SIZE = 64 * 1024;

ASIM_ENUM(CubeFormat, ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR, COLUMN_MAJOR, ROW_MAJOR = 0)
ASIM_ENUM(LayoutMode, NONE, BSNGD, SBNGD, BNGS1S2, NORMAL)
enum class BatchMode { NONE, BATCH_LESS_THAN_L1, BATCH_LARGE_THAN_L1, SINGLE_LARGE_THAN_L1 };
enum BatchOutMode { SINGLE_BATCH, MULTI_BATCH, DYNAMIC };
enum class IterateOrder { ORDER_M, ORDER_N, UNDEF };
enum class ScheduleType { INNER_PRODUCT, OUTER_PRODUCT };
enum IterateMode : uint8_t {
    ITERATE_MODE_NORMAL = 1, ITERATE_MODE_ALL = 2, ITERATE_MODE_BATCH = 4, ITERATE_MODE_N_BATCH = 8, ITERATE_MODE_DEFAULT = 255
};
enum class DecompressionMode {
    DECOMP_NONE, DECOMP_2bitTo8bit, DECOMP_3bitTo8bit, DECOMP_4bitTo8bit, DECOMP_16bitTo64bit, DECOMP_1bitTo8bit,
    DECOMP_1bitTo4bit, DECOMP_2bitTo4bit, DECOMP_3bitTo4bit
};
enum class MatmulConfigMode { CONFIG_NORM, CONFIG_MDL, CONFIG_SPECIALMDL, CONFIG_IBSHARE };

struct MatmulConfig {
    bool doNorm{}, doBasicBlock{}, doMultiDataLoad{};
    uint32_t basicM{}, basicN{}, basicK{};
    bool intrinsicsCheck{}, isNBatch{}, enVecND2NZ{}, doSpecialBasicBlock{};
    uint32_t doMTE2Preload{}, singleCoreM{}, singleCoreN{}, singleCoreK{}, stepM{}, stepN{}, baseMN{}, singleCoreMN{};
    bool enUnitFlag = true, isPerTensor{}, hasAntiQuantOffset{}, doIBShareNorm{}, doSpecialMDL{}, enableInit = true;
    BatchMode batchMode{};
    bool enableEnd = true, enableGetTensorC = true, enableSetOrgShape = true, enableSetBias = true, enableSetTail = true;
    bool enableQuantVector = true, enableSetDefineData = true;
    uint8_t iterateMode = ITERATE_MODE_DEFAULT;
    bool enableReuse = true, enableUBReuse{}, enableL1CacheUB{}, intraBlockPartSum{};
    IterateOrder iterateOrder = IterateOrder::UNDEF;
    ScheduleType scheduleType{};
    bool enableDoubleCache{}, isBiasBatch = true, enableStaticPadZeros{}, isPartialOutput{}, enableMixDualMaster{};
    bool isA2B2Shared{}, isEnableChannelSplit{}, enableKdimReorderLoad{}, isCO1Shared{};
    uint32_t sharedCO1BufferSize = SHARED_CO1_BUFFER_SIZE;
    BatchOutMode bmmOutMode{};
    bool enableL1BankConflictOptimise{}, enableRelu{};
    DecompressionMode decompMode{};
};

// The groups of options that GetMMConfig takes.
struct MatmulShapeParams {
    uint32_t singleCoreM, singleCoreN, singleCoreK, basicM, basicN, basicK;
    constexpr void asim_apply(MatmulConfig& to) const
    {
        to.singleCoreM = singleCoreM, to.singleCoreN = singleCoreN, to.singleCoreK = singleCoreK;
        to.basicM = basicM, to.basicN = basicN, to.basicK = basicK;
    }
};

struct MatmulQuantParams {
    bool isPerTensor, hasAntiQuantOffset;
    constexpr void asim_apply(MatmulConfig& to) const { to.isPerTensor = isPerTensor, to.hasAntiQuantOffset = hasAntiQuantOffset; }
};

struct MatmulBatchParams {
    bool isNBatch;
    BatchMode batchMode;
    bool isBiasBatch = true;
    BatchOutMode bmmOutMode{};
    constexpr void asim_apply(MatmulConfig& to) const
    {
        to.isNBatch = isNBatch, to.batchMode = batchMode, to.isBiasBatch = isBiasBatch, to.bmmOutMode = bmmOutMode;
    }
};

#define ASIM_MATMUL_FUNCTIONS(F) \
    F(intrinsicsCheck) F(enVecND2NZ) F(enableDoubleCache) F(enableL1CacheUB) F(doMTE2Preload) F(iterateOrder) F(scheduleType) \
    F(enableReuse) F(enableUBReuse) F(isPartialOutput) F(isA2B2Shared) F(isEnableChannelSplit) F(enableKdimReorderLoad) \
    F(enableL1BankConflictOptimise) F(enableRelu) F(decompMode)

struct MatmulFuncParams {
    bool intrinsicsCheck{}, enVecND2NZ{}, enableDoubleCache{}, enableL1CacheUB{};
    uint32_t doMTE2Preload{};
    IterateOrder iterateOrder{};
    ScheduleType scheduleType{};
    bool enableReuse = true, enableUBReuse{}, isPartialOutput{}, isA2B2Shared{}, isEnableChannelSplit{};
    bool enableKdimReorderLoad{}, enableL1BankConflictOptimise{}, enableRelu{};
    DecompressionMode decompMode{};
#define ASIM_FIELD(name) to.name = name;
    constexpr void asim_apply(MatmulConfig& to) const { ASIM_MATMUL_FUNCTIONS(ASIM_FIELD) }
#undef ASIM_FIELD
};

struct MatmulBiasParams {
    bool enableSetBias = true;
    constexpr void asim_apply(MatmulConfig& to) const { to.enableSetBias = enableSetBias; }
};

struct MatrixOffset { int32_t offset, row, col, height, width; };

namespace asim {

// What every template's maker takes. `kind` is the member that selects the template.
constexpr MatmulConfig matmul_config(bool MatmulConfig::*kind, bool loops, bool batches, bool by_vector, bool unit_flag)
{
    MatmulConfig made;
    made.*kind = true, made.enableUBReuse = true;
    made.intrinsicsCheck = loops, made.isNBatch = batches, made.enVecND2NZ = by_vector, made.enUnitFlag = unit_flag;
    return made;
}

}  // namespace asim

constexpr MatmulConfig GetNormalConfig(bool loops = false, bool batches = false, bool byVector = false,
                                       BatchMode batchMode = BatchMode::BATCH_LESS_THAN_L1, bool reuse = true,
                                       IterateOrder order = IterateOrder::UNDEF, ScheduleType schedule = {},
                                       bool unitFlag = true, bool dualMaster = false, BatchOutMode outMode = {})
{
    MatmulConfig made = asim::matmul_config(&MatmulConfig::doNorm, loops, batches, byVector, unitFlag);
    made.batchMode = batchMode, made.enableReuse = reuse, made.iterateOrder = order, made.scheduleType = schedule;
    made.enableMixDualMaster = dualMaster, made.bmmOutMode = outMode;
    return made;
}

constexpr MatmulConfig GetMDLConfig(bool loops = false, bool batches = false, uint32_t preload = 0, bool byVector = false,
                                    bool perTensor = false, bool hasOffset = false, bool unitFlag = false, bool reuse = true,
                                    bool reusesUb = true, bool cachesUb = false, bool dualMaster = false,
                                    bool staggersK = false, bool avoidsBanks = false)
{
    MatmulConfig made = asim::matmul_config(&MatmulConfig::doMultiDataLoad, loops, batches, byVector, unitFlag);
    MatmulQuantParams{perTensor, hasOffset}.asim_apply(made);
    made.doMTE2Preload = preload, made.enableReuse = reuse, made.enableUBReuse = reusesUb, made.enableL1CacheUB = cachesUb;
    made.enableMixDualMaster = dualMaster, made.enableKdimReorderLoad = staggersK, made.enableL1BankConflictOptimise = avoidsBanks;
    return made;
}

constexpr MatmulConfig GetSpecialMDLConfig(bool loops = false, bool batches = false, uint32_t preload = 0,
                                           bool byVector = false, bool perTensor = false, bool hasOffset = false)
{
    MatmulConfig made = GetMDLConfig(loops, batches, preload, byVector, perTensor, hasOffset);
    made.doMultiDataLoad = false, made.doSpecialMDL = true;
    return made;
}

constexpr MatmulConfig GetBasicConfig(uint32_t m, uint32_t n, uint32_t k, bool loops = false, bool batches = false,
                                      BatchMode batchMode = BatchMode::BATCH_LESS_THAN_L1)
{
    MatmulConfig made = asim::matmul_config(&MatmulConfig::doBasicBlock, loops, batches, false, false);
    MatmulShapeParams{0, 0, 0, m, n, k}.asim_apply(made);
    return made.batchMode = batchMode, made;
}

constexpr MatmulConfig GetIBShareNormConfig(bool loops = false, bool batches = false, bool byVector = false,
                                            BatchMode batchMode = BatchMode::BATCH_LESS_THAN_L1, bool cachesTwo = false,
                                            bool unitFlag = true)
{
    MatmulConfig made = asim::matmul_config(&MatmulConfig::doIBShareNorm, loops, batches, byVector, unitFlag);
    return made.batchMode = batchMode, made.enableDoubleCache = cachesTwo, made;
}

constexpr MatmulConfig CFG_NORM = GetNormalConfig();
constexpr MatmulConfig CFG_MDL = GetMDLConfig();
constexpr MatmulConfig MM_CFG_BB = GetBasicConfig(128, 128, 128);
constexpr MatmulConfig CFG_IBSHARE_NORM = GetIBShareNormConfig();

template <MatmulConfigMode mode, typename... Groups>
constexpr MatmulConfig GetMMConfig(const Groups&... groups)
{
    const MatmulConfig templates[] = {CFG_NORM, CFG_MDL, GetSpecialMDLConfig(), CFG_IBSHARE_NORM};
    MatmulConfig made = templates[int(mode)];
    (groups.asim_apply(made), ...);
    return made;
}

// A tiling that is known at compile time. A field of -1 is taken from the tiling that the kernel is given.
struct MatmulApiStaticTiling {
#define ASIM_FIELD(name) int32_t name = -1;
    ASIM_CUBE_TILING_FIELDS(ASIM_FIELD)
#undef ASIM_FIELD
    MatmulConfig cfg = CFG_NORM;
};
