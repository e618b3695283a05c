// Matmul's tiling. library/_matmul/records.py has the same fields, in the same order.
#pragma once

#include "asim/tiling_structs.h"

#define ASIM_CUBE_TILING_FIELDS(F) \
    F(usedCoreNum) F(M) F(N) F(Ka) F(Kb) F(singleCoreM) F(singleCoreN) F(singleCoreK) F(baseM) F(baseN) F(baseK) \
    F(depthA1) F(depthB1) F(stepM) F(stepN) F(isBias) F(transLength) F(iterateOrder) F(shareMode) F(shareL1Size) \
    F(shareL0CSize) F(shareUbSize) F(batchM) F(batchN) F(singleBatchM) F(singleBatchN) F(stepKa) F(stepKb) \
    F(depthAL1CacheUB) F(depthBL1CacheUB) F(dbL0A) F(dbL0B) F(dbL0C) F(ALayoutInfoB) F(ALayoutInfoS) F(ALayoutInfoN) \
    F(ALayoutInfoG) F(ALayoutInfoD) F(BLayoutInfoB) F(BLayoutInfoS) F(BLayoutInfoN) F(BLayoutInfoG) F(BLayoutInfoD) \
    F(CLayoutInfoB) F(CLayoutInfoS1) F(CLayoutInfoN) F(CLayoutInfoG) F(CLayoutInfoS2) F(BatchNum) F(mxTypePara)

namespace AscendC::tiling {

struct TCubeTiling {
#define ASIM_FIELD(name) ASIM_TILING_FIELD(int32_t, name)
    ASIM_CUBE_TILING_FIELDS(ASIM_FIELD)
#undef ASIM_FIELD
    ASIM_TILING_METHODS(TCubeTiling)
};

}  // namespace AscendC::tiling

using AscendC::tiling::TCubeTiling;
namespace optiling { using AscendC::tiling::TCubeTiling; }
