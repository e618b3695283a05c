// Shared enumerations and helpers.
#pragma once

#include "asim/constants.h"
#include "asim/traits.h"
#ifdef ASIM_OPERATOR_BUILD
#include "asim/type_numbers.h"
#endif

#define KERNEL_TASK_TYPE_DEFAULT(type) __asim_task_type__(type)
#define KERNEL_TASK_TYPE(key, type) __asim_task_type__(type, TILING_KEY_VAR == (key))
#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif

#define UB_ADDR uint8_t*
#define ASCENDC_HOST_AICORE __host_aicore__
#ifndef K_MAX_SHAPE_DIM
#define K_MAX_SHAPE_DIM 8
#endif

namespace AscendC {

ASIM_ENUM(TPosition, GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, SPM, TSCM, C2PIPE2GM,
          C2PIPE2LOCAL, MAX, LCM = 11, SHM = 12)
ASIM_ENUM(RoundMode, CAST_NONE, CAST_RINT, CAST_FLOOR, CAST_CEIL, CAST_ROUND, CAST_TRUNC, CAST_ODD, CAST_HYBRID,
          UNKNOWN = 255)
ASIM_ENUM(CMPMODE, LT, GT, EQ, LE, GE, NE)
ASIM_ENUM(ReduceType, NONE = -1, SUM, MAX, MIN)
ASIM_ENUM(HardEvent, MTE2_MTE1, MTE1_MTE2, MTE1_M, M_MTE1, MTE2_V, V_MTE2, MTE3_V, V_MTE3, M_V, V_M, V_V, MTE3_MTE1,
          MTE1_MTE3, MTE1_V, MTE2_M, M_MTE2, V_MTE1, M_FIX, FIX_M, MTE3_MTE2, MTE2_MTE3, S_V, V_S, S_MTE2, MTE2_S, S_MTE3,
          MTE3_S, MTE2_FIX, FIX_MTE2, FIX_S, M_S, FIX_MTE3, MTE1_FIX, FIX_MTE1, FIX_FIX, FIX_V, V_FIX, MAX)
ASIM_ENUM(ExpAlgo, INTRINSIC, PRECISION_1ULP_FTZ_TRUE, PRECISION_1ULP_FTZ_FALSE)
ASIM_ENUM(DivAlgo, INTRINSIC, DIFF_COMPENSATION, PRECISION_1ULP_FTZ_TRUE, PRECISION_0ULP_FTZ_TRUE,
          PRECISION_0ULP_FTZ_FALSE, PRECISION_1ULP_FTZ_FALSE)
ASIM_ENUM(SqrtAlgo, INTRINSIC, FAST_INVERSE, PRECISION_1ULP_FTZ_TRUE, PRECISION_0ULP_FTZ_FALSE,
          PRECISION_1ULP_FTZ_FALSE)
using LnAlgo = ExpAlgo;
using LogAlgo = ExpAlgo;
using Log2Algo = ExpAlgo;
using Log10Algo = ExpAlgo;
using ReciprocalAlgo = ExpAlgo;
using RsqrtAlgo = SqrtAlgo;
using QuePosition = TPosition;
using TEventID = int8_t;
enum class Hardware { GM, UB, L1, L0A, L0B, L0C, BIAS, FIXBUF, MAX };
enum class SpecialPurposeReg { AR };

constexpr Hardware GetPhyType(TPosition position)
{
    using H = Hardware;
    const bool is_older = __NPU_ARCH__ < 2201;
    const H memories[] = {H::GM, H::L1, H::L0A, H::L1, H::L0B, is_older ? H::UB : H::L1, is_older ? H::L0C : H::BIAS,
                          H::L0C, is_older ? H::UB : H::GM, H::UB, H::UB, H::UB, H::L1, H::L1, H::FIXBUF, H::UB, H::MAX};
    return memories[int(position)];
}

constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b ? (a + b - 1) / b : 0; }
constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return b ? (a + b - 1) / b : 0; }
constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t ConstCeil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return DivCeil(a, b) * b; }

}  // namespace AscendC
