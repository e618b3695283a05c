// The types that describe a Matmul's operands, its callbacks and its policy, and tilings that are constants.
#pragma once

#include "kernel_operator.h"
#include "asim/library/matmul_config.h"

namespace AscendC {

template <TPosition POSITION, CubeFormat FORMAT, typename TYPE, bool ISTRANS = false, LayoutMode LAYOUT = LayoutMode::NONE,
          bool IBSHARE = false, TPosition SRCPOS = TPosition::GM>
struct MatmulType {
    using T = TYPE;
    static constexpr TPosition pos = POSITION, srcPos = SRCPOS;
    static constexpr CubeFormat format = FORMAT;
    static constexpr LayoutMode layout = LAYOUT;
    static constexpr bool isTrans = ISTRANS, ibShare = IBSHARE;
};

template <TPosition POSITION, TPosition INDEX_POSITION, CubeFormat FORMAT, typename TYPE, bool ISTRANS = false,
          LayoutMode LAYOUT = LayoutMode::NONE, bool IBSHARE = false>
struct SparseMatmulType : MatmulType<POSITION, FORMAT, TYPE, ISTRANS, LAYOUT, IBSHARE> {
    static constexpr TPosition indexPosition = INDEX_POSITION;
};

template <TPosition POSITION, TPosition SCALE_POSITION, CubeFormat FORMAT, typename TYPE, bool ISTRANS = false,
          TPosition SRCPOS = TPosition::GM, CubeFormat SCALE_FORMAT = FORMAT, bool SCALE_ISTRANS = ISTRANS,
          TPosition SCALE_SRCPOS = SRCPOS>
struct MatmulTypeWithScale : MatmulType<POSITION, FORMAT, TYPE, ISTRANS, LayoutMode::NONE, false, SRCPOS> {
    static constexpr TPosition scalePosition = SCALE_POSITION, srcScalePos = SCALE_SRCPOS;
    static constexpr CubeFormat scaleFormat = SCALE_FORMAT;
    static constexpr bool isScaleTrans = SCALE_ISTRANS;
};

template <typename Type, typename = void> struct HasSparseIndex : std::false_type {};
template <typename Type> struct HasSparseIndex<Type, std::void_t<decltype(Type::indexPosition)>> : std::true_type {};
template <typename Type, typename = void> struct HasScalePosition : std::false_type {};
template <typename Type> struct HasScalePosition<Type, std::void_t<decltype(Type::scalePosition)>> : std::true_type {};

// The type of the sums in L0C.
template <typename T>
struct GetMmDstType { using Type = std::conditional_t<SupportType<T, int8_t, uint8_t, int4b_t>(), int32_t, float>; };
template <typename T> using GetDstType = GetMmDstType<T>;

struct DataCopyOutParams {
    uint8_t quantMode = 0;
    uint16_t cBurstNum = 0, burstLen = 0, srcStride = 0;
    uint32_t dstStride = 0;
    uint16_t oriNSize = 0;
    bool enUnitFlag = false;
    uint64_t quantScalar = 0;
    int curM = 0, curN = 0;
    uint64_t cbufWorkspaceAddr = 0;
};

using MatmulCopyOut = void (*)(const void*, const LocalTensor<int8_t>&, const void*, uint64_t, uint64_t);
using MatmulCopyIn = void (*)(const LocalTensor<int8_t>&, const void*, int, int, int, int, uint64_t, uint64_t);

template <MatmulCopyOut out = nullptr, MatmulCopyIn a = nullptr, MatmulCopyIn b = nullptr>
struct MatmulCallBackFunc {
    static constexpr MatmulCopyOut DataCopyOutPtr = out;
    static constexpr MatmulCopyIn CopyA1Ptr = a, CopyB1Ptr = b;
};

#define ASIM_MATMUL_POLICIES(F) \
    F(MatmulPolicy) F(TrianUpperMatmulPolicy) F(TrianLowerMatmulPolicy) F(NBuffer33MatmulPolicy) F(MatmulWithScalePolicy) \
    F(SplitMMatmulPolicy) F(SplitNMatmulPolicy)
#define MATMUL_POLICY_TEMPLATE_OF(Name) template <const auto&, typename, typename, typename, typename, typename> class Name
#define MATMUL_POLICY_DEFAULT_OF(Default) MATMUL_POLICY_TEMPLATE_OF(MATMUL_POLICY) = ::AscendC::Impl::Detail::Default

namespace Impl {

constexpr int32_t QUEUE_DEPTH = 1;

namespace Detail {
#define ASIM_POLICY(Name) template <const auto&, typename, typename, typename, typename, typename> struct Name {};
ASIM_MATMUL_POLICIES(ASIM_POLICY)
#undef ASIM_POLICY
}  // namespace Detail

}  // namespace Impl

constexpr MatmulConfig ToMatmulConfig(const MatmulConfig& config) { return config; }
constexpr MatmulConfig ToMatmulConfig(const MatmulApiStaticTiling& tiling) { return tiling.cfg; }

// The cut of L1 is ours: one base block wide, double-buffered, and as deep along k as fits. A constant cannot ask Python.
template <class A_TYPE, class B_TYPE, class C_TYPE, class BIAS_TYPE>
constexpr MatmulApiStaticTiling GetMatmulApiTiling(const MatmulConfig& config, int32_t l1Size = ASIM_L1_BYTES)
{
    MatmulApiStaticTiling t;
    t.cfg = config;
    if (!config.basicM || !config.basicN || !config.basicK) return t;
    t.baseM = config.basicM, t.baseN = config.basicN, t.baseK = config.basicK, t.isBias = config.enableSetBias;
    const int64_t a = asim::bytes_of<typename A_TYPE::T>(t.baseM * t.baseK), b = asim::bytes_of<typename B_TYPE::T>(t.baseN * t.baseK);
    t.dbL0A = 2 * a <= ASIM_L0A_BYTES ? 2 : 1, t.dbL0B = 2 * b <= ASIM_L0B_BYTES ? 2 : 1;
    if (!config.singleCoreM || !config.singleCoreN || !config.singleCoreK) return t;

    t.M = t.singleCoreM = config.singleCoreM, t.N = t.singleCoreN = config.singleCoreN;
    t.Ka = t.Kb = t.singleCoreK = config.singleCoreK;
    const bool has_scales = sizeof(typename C_TYPE::T) < 4 && asim::bits_of<typename A_TYPE::T> <= 8;
    const int64_t room = l1Size - t.baseN * (t.isBias * sizeof(typename BIAS_TYPE::T) + has_scales * sizeof(uint64_t));
    const int64_t pair = (a + b) + HasScalePosition<A_TYPE>::value * (a + b) / 16, blocks = DivCeil(t.singleCoreK, t.baseK);
    const int32_t buffers = room < 2 * pair ? 1 : 2;
    t.stepKa = t.stepKb = std::max<int64_t>(std::min(room / (buffers * pair), blocks), 1);
    t.depthA1 = t.depthB1 = buffers * t.stepKa;
    t.stepM = t.stepN = t.dbL0C = 1;
    t.iterateOrder = t.transLength = t.shareMode = t.shareUbSize = 0;
    t.shareL1Size = t.depthA1 * pair + l1Size - room, t.shareL0CSize = t.baseM * t.baseN * sizeof(float);
    return t;
}

// Kernels come to depend on these two helpers of the vendor's Matmul, 16 bits and all.
constexpr uint16_t CeilDiv(uint16_t a, uint16_t b) { return DivCeil(a, b); }
constexpr uint16_t CeilAlign(uint16_t a, uint16_t b) { return AlignUp(a, b); }

}  // namespace AscendC

namespace matmul = AscendC;
