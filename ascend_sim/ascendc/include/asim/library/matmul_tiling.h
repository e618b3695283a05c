// The host's classes that make a Matmul's tiling. They collect a request for library/_matmul/tiling.py.
#pragma once

#include <iostream>

#include "asim/library/host_helpers.h"
#include "asim/library/matmul_tiling_struct.h"
#include "tiling/platform/platform_ascendc.h"

namespace asim {

// library/_matmul/cpp.py reads these words in order.
struct MatmulRequest {
    struct Triple { int32_t m = -1, n = -1, k = -1; };
    struct Axes { int32_t b = 0, s = 0, n = 0, g = 0, d = 0; };
    Triple shape;
    struct { int32_t m = -1, n = -1, ka = -1, kb = -1; } whole;
    int32_t dim = 1, split_k = 0, first_n = 0, scales_by_column = 0, is_sparse = 0, n_buffer_33 = 0, batches = 0;
    Triple single, max_single, min_single, align, base, max_base, min_base;
    struct { int32_t l1 = -1, l0c = -1, ub = -1, bt = -1; } space;
    Axes a, b, c;
};

}  // namespace asim

namespace matmul_tiling {

#ifdef ASIM_HOST_HALF
using half = double;  // as in the vendor's header, so a tiling function's sizeof(half) is 8 on a card too
#endif
constexpr int32_t UINT8_BYTES = 1, INT8_BYTES = 1, FP16_BYTES = 2, FP32_BYTES = 4;
constexpr int32_t C0_SIZE = 16, C0_BYTE_SIZE = 32, BITS_PER_BYTE = 8;

enum class DataType : int32_t {
    DT_FLOAT, DT_FLOAT16, DT_INT8, DT_INT32, DT_UINT8, DT_INT16 = 6, DT_UINT16, DT_UINT32, DT_INT64, DT_UINT64, DT_DOUBLE,
    DT_BOOL, DT_STRING, DT_DUAL_SUB_INT8, DT_DUAL_SUB_UINT8, DT_COMPLEX64, DT_COMPLEX128, DT_QINT8, DT_QINT16, DT_QINT32,
    DT_QUINT8, DT_QUINT16, DT_RESOURCE, DT_STRING_REF, DT_DUAL, DT_VARIANT, DT_BF16, DT_UNDEFINED, DT_INT4, DT_UINT1,
    DT_INT2, DT_UINT2, DT_BFLOAT16, DT_HIFLOAT8, DT_FLOAT8_E4M3FN, DT_FLOAT8_E5M2, DT_FLOAT4_E2M1, DT_FLOAT8_E8M0,
    DT_FLOAT4_E1M2, DT_MAX
};
enum class TPosition : int32_t { GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, LCM = VECCALC, SPM, SHM = SPM, TSCM, MAX };
enum class CubeFormat : int32_t { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR, COLUMN_MAJOR, ROW_MAJOR = ND };
enum class MatrixTraverse : int32_t { NOSET, FIRSTM, FIRSTN };
enum class MatrixMadType : int32_t { NORMAL, HF32, MXMODE };
enum class DequantType : int32_t { SCALAR, TENSOR };
enum class ScheduleType : int32_t { INNER_PRODUCT, OUTER_PRODUCT, N_BUFFER_33 };

struct SysTilingTempBufSize { int32_t ubSize = 0, l1Size = 0, l0cSize = 0; };

struct PlatformInfo {
    platform_ascendc::SocVersion socVersion;
    uint64_t l1Size = 0, l0CSize = 0, ubSize = 0, l0ASize = 0, l0BSize = 0;
};

struct MatmulConfigParams {
    int32_t mmConfigType;
    bool enableL1CacheUB;
    ScheduleType scheduleType;
    MatrixTraverse traverse;
    bool enVecND2NZ;
    MatmulConfigParams(int32_t type = 1, bool cachesUb = false, ScheduleType schedule = {}, MatrixTraverse traverse = {},
                       bool byVector = false)
        : mmConfigType(type), enableL1CacheUB(cachesUb), scheduleType(schedule), traverse(traverse), enVecND2NZ(byVector) {}
};

class MatmulApiTilingBase {
public:
    MatmulApiTilingBase() = default;
    explicit MatmulApiTilingBase(const platform_ascendc::PlatformAscendC&) {}
    explicit MatmulApiTilingBase(const PlatformInfo& info)
    {
        const auto given = [](uint64_t size) { return size ? int32_t(size) : -1; };
        SetBufferSpace(given(info.l1Size), given(info.l0CSize), given(info.ubSize));
    }
    virtual ~MatmulApiTilingBase() = default;

    int32_t SetAType(TPosition at, CubeFormat format, DataType type, bool transposed = false) { return a = {at, format, type, transposed}, 0; }
    int32_t SetBType(TPosition at, CubeFormat format, DataType type, bool transposed = false) { return b = {at, format, type, transposed}, 0; }
    int32_t SetCType(TPosition at, CubeFormat format, DataType type) { return c = {at, format, type}, 0; }
    int32_t SetBiasType(TPosition at, CubeFormat format, DataType type) { return bias = {at, format, type}, 0; }
    int32_t SetScaleAType(TPosition, CubeFormat, bool = false) { return 0; }
    int32_t SetScaleBType(TPosition, CubeFormat, bool = true) { return 0; }
    int32_t SetMadType(MatrixMadType type) { return is_mx = type == MatrixMadType::MXMODE, 0; }
    int32_t SetDequantType(DequantType type) { return request.scales_by_column = type == DequantType::TENSOR, 0; }
    int32_t EnableBias(bool enable = false) { return has_bias = enable, 0; }
    int32_t SetBias(bool enable = false) { return EnableBias(enable); }
    int32_t SetSparse(bool enable = false) { return request.is_sparse = enable, 0; }

    virtual int32_t SetShape(int32_t m, int32_t n, int32_t k) { return request.shape = {m, n, k}, 0; }
    int32_t SetOrgShape(int32_t m, int32_t n, int32_t k) { return SetOrgShape(m, n, k, k); }
    int32_t SetOrgShape(int32_t m, int32_t n, int32_t ka, int32_t kb) { return request.whole = {m, n, ka, kb}, 0; }
    int32_t SetALayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) { return request.a = {b, s, n, g, d}, 0; }
    int32_t SetBLayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) { return request.b = {b, s, n, g, d}, 0; }
    int32_t SetCLayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) { return request.c = {b, s, n, g, d}, 0; }
    int32_t SetBatchNum(int32_t batches) { return request.batches = batches, 0; }
    int32_t SetBatchInfoForNormal(int32_t batchA, int32_t batchB, int32_t m, int32_t n, int32_t k)
    {
        SetBatchNum(batchA > batchB ? batchA : batchB);
        return SetALayout(batchA, m, 1, 1, k), SetBLayout(batchB, n, 1, 1, k), SetCLayout(request.batches, m, 1, 1, n);
    }

    int32_t SetFixSplit(int32_t m = -1, int32_t n = -1, int32_t k = -1)
    {
        if (!m || !n || !k || (m > 0 && m % C0_SIZE) || (n > 0 && n % C0_SIZE)) return -1;
        return request.base = {m, n, k}, 0;
    }
    int32_t SetSplitRange(int32_t maxM = -1, int32_t maxN = -1, int32_t maxK = -1, int32_t minM = -1, int32_t minN = -1, int32_t minK = -1)
    {
        return request.max_base = {maxM, maxN, maxK}, request.min_base = {minM, minN, minK}, 0;
    }
    int32_t SetBufferSpace(int32_t l1 = -1, int32_t l0c = -1, int32_t ub = -1, int32_t bt = -1)
    {
        if (l1 < -1 || l0c < -1 || ub < -1 || bt < -1) return -1;
        const auto& old = request.space;
        return request.space = {l1 < 0 ? old.l1 : l1, l0c < 0 ? old.l0c : l0c, ub < 0 ? old.ub : ub, bt < 0 ? old.bt : bt}, 0;
    }
    int32_t SetTraverse(MatrixTraverse order) { return request.first_n = order == MatrixTraverse::FIRSTN, 0; }
    int32_t SetDoubleBuffer(bool, bool, bool, bool, bool = true, bool = true) { return 0; }  // the vendor reserves it
    void SetMatmulConfigParams(const MatmulConfigParams& params)
    {
        request.n_buffer_33 = params.scheduleType == ScheduleType::N_BUFFER_33;
        if (params.traverse != MatrixTraverse::NOSET) SetTraverse(params.traverse);
    }
    void SetMatmulConfigParams(int32_t type = 1, bool cachesUb = false, ScheduleType schedule = {}, MatrixTraverse order = {},
                               bool byVector = false)
    {
        SetMatmulConfigParams(MatmulConfigParams(type, cachesUb, schedule, order, byVector));
    }
    bool EnableL1BankConflictOptimise() const { return false; }

    int64_t GetTiling(TCubeTiling& tiling, ASIM_SITE)
    {
        int32_t words[7][8] = {};  // passed by value, since a host half runs in a process of its own
        static_assert(sizeof request <= sizeof words);
        __builtin_memcpy(words, &request, sizeof request);
        const auto row = [&](int at) { return asim::Dims(std::vector<int32_t>(words[at], words[at] + 8)); };
        struct { TCubeTiling made; char why[256]; } answer;
        asim::helper(site, "_matmul_cpp.tiling", twin(a), twin(b), twin(c), has_bias ? twin(bias) : asim_value{}, row(0), row(1),
                     row(2), row(3), row(4), row(5), row(6))
            .into(answer);
        tiling_ = answer.made;
        if (!tiling_.usedCoreNum) return std::cerr << "GetTiling fails: " << answer.why << std::endl, -1;
        return tiling = tiling_, 0;
    }
    int32_t GetBaseM() const { return tiling_.baseM; }
    int32_t GetBaseN() const { return tiling_.baseN; }
    int32_t GetBaseK() const { return tiling_.baseK; }

    TCubeTiling tiling_{};

protected:
    asim::MatmulRequest request;

private:
    struct Matrix { TPosition at{}; CubeFormat format{}; DataType type{}; bool transposed = false; };
    asim_value twin(const Matrix& of) const
    {
        return asim::record("library._matmul_cpp.host_matrix", of.at, of.format, of.type, of.transposed, is_mx);
    }

    Matrix a, b, c, bias;
    bool has_bias = false, is_mx = false;
};

class MatmulApiTiling : public MatmulApiTilingBase {
public:
    using MatmulApiTilingBase::MatmulApiTilingBase;
};

class MultiCoreMatmulTiling : public MatmulApiTilingBase {
public:
    template <typename... Platform>
    explicit MultiCoreMatmulTiling(const Platform&... platform) : MatmulApiTilingBase(platform...) { request.dim = -1; }

    int32_t SetDim(int32_t dim) { return dim < 1 ? -1 : (request.dim = dim, 0); }
    int32_t SetSingleShape(int32_t m = -1, int32_t n = -1, int32_t k = -1) { return request.single = {m, n, k}, 0; }
    int32_t SetSingleRange(int32_t maxM = -1, int32_t maxN = -1, int32_t maxK = -1, int32_t minM = -1, int32_t minN = -1, int32_t minK = -1)
    {
        return request.max_single = {maxM, maxN, maxK}, request.min_single = {minM, minN, minK}, 0;
    }
    int32_t SetAlignSplit(int32_t m, int32_t n, int32_t k) { return request.align = {m, n, k}, 0; }
    void EnableMultiCoreSplitK(bool enable) { request.split_k = enable; }
    void SetSplitK(bool enable) { EnableMultiCoreSplitK(enable); }
    int32_t GetSingleShape(int32_t& m, int32_t& n, int32_t& k) const
    {
        return m = tiling_.singleCoreM, n = tiling_.singleCoreN, k = tiling_.singleCoreK, 0;
    }
    int32_t GetCoreNum(int32_t& dim, int32_t& mDim, int32_t& nDim) const
    {
        if (!(dim = tiling_.usedCoreNum)) return -1;
        const auto parts = [](int32_t given, int32_t whole, int32_t single) { return ((given > 0 ? given : whole) + single - 1) / single; };
        return mDim = parts(request.shape.m, tiling_.M, tiling_.singleCoreM), nDim = parts(request.shape.n, tiling_.N, tiling_.singleCoreN), 0;
    }
};

class BatchMatmulTiling : public MatmulApiTilingBase {
public:
    using MatmulApiTilingBase::MatmulApiTilingBase;
    int32_t GetCoreNum(int32_t& dim, int32_t& mDim, int32_t& nDim, int32_t& batchCoreM, int32_t& batchCoreN) const
    {
        return dim = mDim = nDim = batchCoreM = batchCoreN = 1, 0;
    }
};

}  // namespace matmul_tiling

#define ASIM_TMP_BUF_SIZE(Name) \
    inline int32_t Name(const TCubeTiling& tiling, matmul_tiling::SysTilingTempBufSize& sizes) \
    { return sizes = {tiling.shareUbSize, tiling.shareL1Size, tiling.shareL0CSize}, 0; }
ASIM_TMP_BUF_SIZE(MatmulGetTmpBufSize) ASIM_TMP_BUF_SIZE(MatmulGetTmpBufSizeV2)
ASIM_TMP_BUF_SIZE(MultiCoreMatmulGetTmpBufSize) ASIM_TMP_BUF_SIZE(MultiCoreMatmulGetTmpBufSizeV2)
ASIM_TMP_BUF_SIZE(BatchMatmulGetTmpBufSize) ASIM_TMP_BUF_SIZE(BatchMatmulGetTmpBufSizeV2)
#undef ASIM_TMP_BUF_SIZE
