// The library's Matmul. Each call forwards to library/_matmul/; docs/matmul.md is the reference.
#pragma once

#include "asim/library/matmul_types.h"

namespace asim {

template <typename Type>
asim_value matrix_type()
{
    int scales = -1;
    if constexpr (AscendC::HasScalePosition<Type>::value) scales = int(Type::scaleFormat);
    return record("library._matmul_cpp.matrix", element_code<typename Type::T>(), Type::format, Type::layout, Type::ibShare, scales);
}

template <MATMUL_POLICY_TEMPLATE_OF(Policy)> inline constexpr const char* policy_name = nullptr;
#define ASIM_POLICY(Policy, name) template <> inline constexpr const char* policy_name<AscendC::Impl::Detail::Policy> = name;
ASIM_POLICY(MatmulPolicy, "PLAIN") ASIM_POLICY(NBuffer33MatmulPolicy, "PLAIN") ASIM_POLICY(MatmulWithScalePolicy, "PLAIN")
ASIM_POLICY(TrianUpperMatmulPolicy, "TRIAN_UPPER") ASIM_POLICY(TrianLowerMatmulPolicy, "TRIAN_LOWER")
ASIM_POLICY(SplitMMatmulPolicy, "SPLIT_M") ASIM_POLICY(SplitNMatmulPolicy, "SPLIT_N")
#undef ASIM_POLICY

// Python calls a callback through this, on the cube core. A fault must not jump over Python's frames.
[[gnu::noinline]] inline __attribute__((no_sanitize("thread"))) int call_matmul_back(const int64_t* words)
{
    const AscendC::LocalTensor<int8_t> local({words[4], words[5], words[6], words[7]},
                                             words[1] ? AscendC::TPosition::CO1 : AscendC::TPosition::A1);
    AscendC::DataCopyOutParams out;
    if (words[1]) {
        out.cBurstNum = words[9], out.burstLen = words[10], out.srcStride = words[11], out.dstStride = words[12];
        out.oriNSize = words[13], out.curM = words[14], out.curN = words[15];
    }
    const Running outer = *running;
    const bool has_failed = _setjmp(running->stop);
    if (!has_failed && words[1]) ((AscendC::MatmulCopyOut)words[0])((void*)words[8], local, &out, words[2], words[3]);
    else if (!has_failed)
        ((AscendC::MatmulCopyIn)words[0])(local, (void*)words[8], words[9], words[10], words[11], words[12], words[2], words[3]);
    running->stop[0] = outer.stop[0];
    return has_failed;
}

constexpr TCubeTiling merged(const MatmulConfig&, const TCubeTiling& given) { return given; }
constexpr TCubeTiling merged(const MatmulApiStaticTiling& fixed, TCubeTiling given)
{
#define ASIM_FIELD(name) if (fixed.name != -1) given.name = fixed.name;
    ASIM_CUBE_TILING_FIELDS(ASIM_FIELD)
#undef ASIM_FIELD
    return given;
}

}  // namespace asim

namespace AscendC {

#define ASIM_MATMUL_PARAMETERS \
    class A_TYPE, class B_TYPE, class C_TYPE, class BIAS_TYPE = C_TYPE, const auto& MM_CFG = CFG_NORM, \
    class MM_CB = MatmulCallBackFunc<>, MATMUL_POLICY_DEFAULT_OF(MatmulPolicy)
#define ASIM_MATMUL_ARGUMENTS A_TYPE, B_TYPE, C_TYPE, BIAS_TYPE, MM_CFG, MM_CB, MATMUL_POLICY

template <class A_TYPE, class B_TYPE, class C_TYPE, class BIAS_TYPE, const auto& MM_CFG>
struct MatmulApiConfig {
    using AType = A_TYPE;
    using BType = B_TYPE;
    using CType = C_TYPE;
    using BiasType = BIAS_TYPE;
    static constexpr MatmulConfig Config = ToMatmulConfig(MM_CFG);
};

template <ASIM_MATMUL_PARAMETERS>
class MatmulImpl : public MatmulApiConfig<A_TYPE, B_TYPE, C_TYPE, BIAS_TYPE, MM_CFG> {
protected:
    using A = typename A_TYPE::T;
    using B = typename B_TYPE::T;
    using C = typename C_TYPE::T;

public:
    using CallBack = MM_CB;

    void Init(const TCubeTiling* tiling, TPipe* = nullptr, ASIM_SITE)
    {
        const TCubeTiling whole = asim::merged(MM_CFG, tiling ? *tiling : TCubeTiling{});
        call(site, "method.init_from", int64_t(&whole));
    }
    void SetOrgShape(int m, int n, int k, ASIM_SITE) { SetOrgShape(m, n, k, k, 0, site); }
    void SetOrgShape(int m, int n, int ka, int kb, int kc = 0, ASIM_SITE) { call(site, "method.set_org_shape", m, n, ka, kb, kc); }
    void SetSingleShape(int m, int n, int k, ASIM_SITE) { SetTail(m, n, k, site); }
    void SetTail(int m = -1, int n = -1, int k = -1, ASIM_SITE) { call(site, "method.set_tail", m, n, k); }

#define ASIM_OPERANDS(Tensor) \
    void SetTensorA(const Tensor<A>& a, bool transposed = false, ASIM_SITE) \
    { call(site, "method.set_tensor_a", a, declared<A_TYPE>(site, transposed)); } \
    void SetTensorB(const Tensor<B>& b, bool transposed = false, ASIM_SITE) \
    { call(site, "method.set_tensor_b", b, declared<B_TYPE>(site, transposed)); } \
    void SetBias(const Tensor<typename BIAS_TYPE::T>& bias, ASIM_SITE) { call(site, "method.set_bias", bias); } \
    void SetQuantVector(const Tensor<uint64_t>& scales, ASIM_SITE) { call(site, "method.set_quant_vector", scales); } \
    template <typename T> void SetTensorScaleA(const Tensor<T>& scales, bool transposed = false, ASIM_SITE) \
    { call(site, "method.set_tensor_scale_a", scales, transposed); } \
    template <typename T> void SetTensorScaleB(const Tensor<T>& scales, bool transposed = true, ASIM_SITE) \
    { call(site, "method.set_tensor_scale_b", scales, transposed); } \
    template <bool sync = true> void IterateAll(const Tensor<C>& c, uint8_t atomic = 0, bool sequential = false, \
                                                bool wait = false, bool isFake = false, ASIM_SITE) \
    { isFake ? call(site, "method.skip", sync, wait) : call(site, "method.put_all", c, atomic, sequential, sync, wait); } \
    void IterateBatch(const Tensor<C>& c, bool partial, uint8_t atomic, bool, uint32_t strideA = 0, uint32_t strideB = 0, \
                      uint32_t = 0, ASIM_SITE) \
    { call(site, "method.put_batch", c, asim::record(nullptr, batchA, batchB, strideA, strideB, atomic), partial, true, false); }
    ASIM_OPERANDS(GlobalTensor)
    ASIM_OPERANDS(LocalTensor)
#undef ASIM_OPERANDS

    void SetSparseIndex(const GlobalTensor<uint8_t>& index, ASIM_SITE) { call(site, "method.set_sparse_index", index); }
    void SetQuantScalar(uint64_t word, ASIM_SITE) { call(site, "method.set_quant_scalar", word); }
    void DisableBias(ASIM_SITE) { call(site, "method.disable_bias"); }
    void ClearBias(ASIM_SITE) { DisableBias(site); }
    void SetHF32(bool enable = false, int32_t mode = 0, ASIM_SITE) { call(site, "method.set_hf32", enable, mode); }
    void SetBatchNum(int32_t a, int32_t b) { batchA = a, batchB = b; }
    void SetSubBlockIdx(uint8_t index, ASIM_SITE) { subBlock = index, call(site, "method.set_sub_block_idx", index); }
    uint8_t GetSubBlockIdx() const { return subBlock; }
    template <typename T> void SetWorkspace(const GlobalTensor<T>& space, ASIM_SITE) { call(site, "method.set_workspace", space); }
    template <typename T>
    void SetWorkspace(const T* space, int, ASIM_SITE) { call(site, "method.set_workspace", asim::in_global_memory((uint8_t*)space)); }
    void SetLocalWorkspace(const LocalTensor<uint8_t>& space, ASIM_SITE)
    {
        if (describe(space).fields[0] >= 0) call(site, "method.set_local_workspace", asim::size_of(space), space);
    }
    void SetUserDefInfo(uint64_t word, ASIM_SITE) { info = word, name_callbacks(site); }
    template <typename T>
    void SetSelfDefineData(T value, ASIM_SITE)
    {
        if constexpr (std::is_class_v<T>) lacks(site, "SetSelfDefineData of a struct");
        else data = uint64_t(value), name_callbacks(site);
    }

    template <bool sync = true> bool Iterate(bool partial = false, ASIM_SITE) { return call(site, "method.step", partial, sync); }
    template <bool sync = true, typename T>
    bool Iterate(bool partial, const LocalTensor<T>& sums, ASIM_SITE) { return call(site, "method.step", partial, sync, sums); }
    void WaitIterateAll(ASIM_SITE) { call(site, "method.wait_iterate_all"); }
    void WaitIterateBatch(ASIM_SITE) { WaitIterateAll(site); }
    void End(ASIM_SITE) { call(site, "method.end"); }

    template <bool sync = true>
    void GetTensorC(const GlobalTensor<C>& c, uint8_t atomic = 0, bool sequential = false, ASIM_SITE)
    {
        call(site, "method.put", c, atomic, sequential);
    }
    // The deprecated height, width and gaps matter only with doPad.
    template <bool sync = true, bool doPad = false>
    void GetTensorC(const LocalTensor<C>& c, uint8_t atomic = 0, bool sequential = false, uint32_t = 0, uint32_t = 0,
                    uint32_t = 0, uint32_t = 0, ASIM_SITE)
    {
        if (doPad) lacks(site, "GetTensorC with doPad");
        call(site, "method.put", c, atomic, sequential);
    }
    template <bool sync = true>
    void GetTensorC(const GlobalTensor<C>&, const LocalTensor<C>&, uint8_t = 0, bool = false, ASIM_SITE)
    {
        lacks(site, "GetTensorC to both global memory and UB");
    }
    void SetTensorA(A, ASIM_SITE) { lacks(site, "operand that is a scalar"); }
    void SetTensorB(B, ASIM_SITE) { lacks(site, "operand that is a scalar"); }
    void SetAntiQuantScalar(A, A, ASIM_SITE) { lacks(site, "SetAntiQuantScalar"); }
    void SetAntiQuantVector(const LocalTensor<A>&, const LocalTensor<A>&, ASIM_SITE) { lacks(site, "SetAntiQuantVector"); }

    asim_value asim_twin(const asim::Site& site) const
    {
        constexpr MatmulConfig config = ToMatmulConfig(MM_CFG);
        if (twin.exists()) return twin.get(site, "");
        if (!asim::policy_name<MATMUL_POLICY>) lacks(site, "policies of a kernel's own, which build on the vendor's internal modules");
        if (config.intraBlockPartSum) lacks(site, "intraBlockPartSum");
        if (config.decompMode != DecompressionMode::DECOMP_NONE) lacks(site, "decompMode");
        const asim_value made = twin.get(
            site, "library._matmul_cpp.Matmul", asim::matrix_type<A_TYPE>(), asim::matrix_type<B_TYPE>(),
            asim::matrix_type<C_TYPE>(), asim::matrix_type<MatmulType<TPosition::GM, CubeFormat::ND, typename BIAS_TYPE::T>>(),
            config.doSpecialMDL ? "SPECIAL_MDL" : config.doMultiDataLoad ? "MDL" : "NORM", asim::policy_name<MATMUL_POLICY>,
            asim::record(nullptr, config.iterateOrder, config.enUnitFlag, config.isPartialOutput, config.isEnableChannelSplit,
                         config.enableRelu, config.isBiasBatch, config.enableMixDualMaster,
                         std::is_same_v<std::decay_t<decltype(MM_CFG)>, MatmulApiStaticTiling>));
        return name_callbacks(site), made;
    }

protected:
    template <typename... Arguments>
    int64_t call(const asim::Site& site, const char* name, const Arguments&... arguments) const
    {
        return asim::ask(site, name, asim_twin(site), arguments...).number;
    }
    template <typename Type>
    static bool declared(const asim::Site& site, bool transposed)
    {
        if (transposed && !Type::isTrans)
            asim::ask(site, "own.warn", "cube-layout", "this operand is transposed, but its MatmulType lacks ISTRANS. "
                                                       "The vendor says that a card then gives wrong values");
        return transposed;
    }

    [[noreturn]] static void lacks(const asim::Site& site, const char* what)
    {
        asim::ask(site, "library._matmul_cpp.lacks", what);
        __builtin_unreachable();
    }

private:
    void name_callbacks(const asim::Site& site) const
    {
        if constexpr (!std::is_same_v<MM_CB, MatmulCallBackFunc<>>)
            call(site, "method.use_callbacks", int64_t(&asim::call_matmul_back), int64_t(MM_CB::DataCopyOutPtr),
                 int64_t(MM_CB::CopyA1Ptr), int64_t(MM_CB::CopyB1Ptr), info, data);
    }

    asim::Twin twin;
    int32_t batchA = 1, batchB = 1;
    uint8_t subBlock = 0;
    uint64_t info = 0, data = 0;
};

// A vector core's Matmul. Its batches have other parameters, and it can take results asynchronously.
template <ASIM_MATMUL_PARAMETERS>
class MatmulClient : public MatmulImpl<ASIM_MATMUL_ARGUMENTS> {
    using C = typename C_TYPE::T;

public:
    using MatmulImpl<ASIM_MATMUL_ARGUMENTS>::GetTensorC;

    template <bool sync = true, bool wait = false, typename Destination>
    void IterateBatch(const Destination& c, uint32_t batchA, uint32_t batchB, bool, uint32_t strideA = 0, uint32_t strideB = 0,
                      uint32_t = 0, bool partial = false, uint8_t atomic = 0, ASIM_SITE)
    {
        this->call(site, "method.put_batch", c, asim::record(nullptr, batchA, batchB, strideA, strideB, atomic), partial, sync, wait);
    }
    template <bool sync = true, bool wait = false>
    void IterateNBatch(uint32_t loops, uint32_t batchA, uint32_t batchB, bool sequential, uint32_t strideA = 0,
                       uint32_t strideB = 0, uint32_t strideC = 0, bool partial = false, uint8_t atomic = 0, ASIM_SITE)
    {
        IterateBatch<sync, wait>(loops, batchA, batchB, sequential, strideA, strideB, strideC, partial, atomic, site);
    }

    template <bool sync = true>
    GlobalTensor<C> GetTensorC(uint8_t = 0, bool = false, ASIM_SITE)
    {
        GlobalTensor<C> result;
        return result.SetGlobalBuffer((C*)this->call(site, "method.put", nullptr, 0, true)), result;
    }
#define ASIM_BATCH_RESULT(Name) \
    template <bool sync = true> GlobalTensor<C> Name(uint32_t, uint32_t, bool = false, ASIM_SITE) { return GetTensorC(0, true, site); } \
    template <bool sync = true> void Name(const LocalTensor<C>& c, uint32_t, uint32_t, bool = false, ASIM_SITE) { AsyncGetTensorC(c, site); }
    ASIM_BATCH_RESULT(GetBatchTensorC)
    ASIM_BATCH_RESULT(GetBatchC)
#undef ASIM_BATCH_RESULT
    void AsyncGetTensorC(const LocalTensor<C>& c, ASIM_SITE) { this->call(site, "method.put", c, 0, true); }
    void WaitGetTensorC() {}
};

#if defined(ASCENDC_CUBE_ONLY) || (__NPU_ARCH__ != 2201 && __NPU_ARCH__ != 3510)
template <ASIM_MATMUL_PARAMETERS> using Matmul = MatmulImpl<ASIM_MATMUL_ARGUMENTS>;
#else
template <ASIM_MATMUL_PARAMETERS> using Matmul = MatmulClient<ASIM_MATMUL_ARGUMENTS>;
#endif

}  // namespace AscendC

namespace asim {

// What REGIST_MATMUL_OBJ leaves in its scope. A client's cube core serves it until the scope ends.
class MatmulScope {
public:
    template <typename... Rest>
    MatmulScope(const Site& site, bool is_cube_only, const void* workspace, Rest&&... rest) : site(site)
    {
        (add(rest), ...);
        const asim_value space = workspace ? in_global_memory((uint8_t*)workspace) : value_of(nullptr, 0);
        runs = ask(site, "library._matmul_cpp.register", space, is_cube_only, objects[0], objects[1], objects[2], objects[3]).number;
        if (runs) (initialise(rest), ...);
    }
    MatmulScope(const MatmulScope&) = delete;
    ~MatmulScope() { ask(site, "library._matmul_cpp.unregister"); }

    bool runs;

private:
    template <typename T> static constexpr bool is_tiling = std::is_convertible_v<T, const TCubeTiling*>;

    template <typename T>
    void add(T& each)
    {
        if constexpr (!is_tiling<T>) {
            if (count == 4) refuse(site, "invalid-call", "REGIST_MATMUL_OBJ takes at most four objects");
            objects[count++] = each.asim_twin(site);
        }
    }

    // Each object may be followed by its tiling. One that is a constant needs none.
    template <typename T>
    void initialise(T& each)
    {
        if constexpr (is_tiling<T>) init(object, each, site);
        else {
            object = &each, init = [](void* to, const TCubeTiling* tiling, const Site& site) { ((T*)to)->Init(tiling, nullptr, site); };
            init(object, nullptr, site);
        }
    }

    Site site;
    asim_value objects[4] = {};
    int count = 0;
    void* object = nullptr;
    void (*init)(void*, const TCubeTiling*, const Site&) = nullptr;
};

}  // namespace asim

// The build takes a kernel's type from which of these two its source names.
template <typename... Rest>
asim::MatmulScope asim_register_cube_objects(const asim::Site& site, const void*, const void* workspace, Rest&&... rest)
{
    return {site, true, workspace, rest...};
}
template <typename... Rest>
asim::MatmulScope asim_register_clients(const asim::Site& site, const void*, const void* workspace, Rest&&... rest)
{
    return {site, false, workspace, rest...};
}

#ifdef ASCENDC_CUBE_ONLY
#define ASIM_REGISTER_MATMULS asim_register_cube_objects
#else
#define ASIM_REGISTER_MATMULS asim_register_clients
#endif
#define REGIST_CUBE_OBJ(...) \
    const ::asim::MatmulScope asim_matmuls = ASIM_REGISTER_MATMULS({}, __VA_ARGS__); \
    if (!asim_matmuls.runs) return
#define REGIST_MATMUL_OBJ REGIST_CUBE_OBJ
#define REGIST_MATMUL_OBJ_STATIC REGIST_CUBE_OBJ
