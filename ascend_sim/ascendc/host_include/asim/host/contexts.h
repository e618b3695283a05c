// What a shape, dtype or tiling function is called with.
//
// A plain index counts the tensors that were passed: it skips an optional input that was left out, and counts each
// tensor of a list. The Required, Optional and Dynamic calls take the index of a port in the definition.
#pragma once

#include "asim/host/tensors.h"

namespace fe { class PlatFormInfos; }

namespace gert {

struct AnchorInstanceInfo {
    size_t start, count;
    size_t GetInstanceStart() const { return start; }
    size_t GetInstanceNum() const { return count; }
};

}  // namespace gert

namespace asim::host {

// A node's inputs, or its outputs.
struct Ports {
    size_t port_count, tensor_count;
    gert::AnchorInstanceInfo* ports;
    gert::Tensor* tensors;

    const gert::AnchorInstanceInfo* port(size_t index) const { return index < port_count ? ports + index : nullptr; }
    gert::Tensor* tensor(size_t index) const { return index < tensor_count ? tensors + index : nullptr; }
    size_t index_of(size_t at, size_t part) const { return port(at) && part < ports[at].count ? ports[at].start + part : SIZE_MAX; }
};

// All else that a call is given, and what a tiling function decides. It is kept apart, since users assert that a class
// derived from a context has a standard layout.
struct CallState {
    static constexpr size_t MAX_WORKSPACES = 64;

    fe::PlatFormInfos* platform;
    void* compile_info;
    gert::Range<gert::Shape>* ranges;
    gert::TilingData data;
    uint64_t key;
    uint32_t blocks, aicpu_blocks, local_bytes, schedule_mode;
    int32_t condition;
    bool needs_atomic;
    size_t workspace_count, workspaces[MAX_WORKSPACES];
};

inline CallState call;

}  // namespace asim::host

// Declares Get<Name> by plain index, and its three forms by port.
#define ASIM_BY_PORT(Result, Name, expression) \
    Result Get##Name(size_t index) const \
    { \
        auto* const tensor = node->inputs.tensor(index); \
        return expression; \
    } \
    Result GetDynamic##Name(size_t port, size_t part) const { return Get##Name(node->inputs.index_of(port, part)); } \
    Result GetOptional##Name(size_t port) const { return GetDynamic##Name(port, 0); } \
    Result GetRequired##Name(size_t port) const { return GetDynamic##Name(port, 0); }

namespace gert {

struct ComputeNodeInfo {
    const char* op_type;
    asim::host::Ports inputs, outputs;
    const RuntimeAttrs* attributes;

    const char* GetNodeType() const { return op_type; }
    const char* GetNodeName() const { return op_type; }
    size_t GetInputsNum() const { return inputs.tensor_count; }
    size_t GetOutputsNum() const { return outputs.tensor_count; }
    size_t GetIrInputsNum() const { return inputs.port_count; }
    size_t GetIrOutputsNum() const { return outputs.port_count; }
    const AnchorInstanceInfo* GetInputInstanceInfo(size_t port) const { return inputs.port(port); }
    const AnchorInstanceInfo* GetOutputInstanceInfo(size_t port) const { return outputs.port(port); }
    const CompileTimeTensorDesc* GetInputTdInfo(size_t index) const { return inputs.tensor(index); }
    const CompileTimeTensorDesc* GetOutputTdInfo(size_t index) const { return outputs.tensor(index); }
    const RuntimeAttrs* GetAttrs() const { return attributes; }
};

// The vendor's raw slots have another layout than ours, so these are not defined, and stop a call that reaches them.
class KernelContext {
protected:
    template <typename T> const T* GetInputPointer(size_t slot) const;
    template <typename T> T GetInputValue(size_t slot) const;
};

class ExtendedKernelContext : public KernelContext {
public:
    explicit ExtendedKernelContext(const ComputeNodeInfo* node) : node(node) {}

    ASIM_BY_PORT(const CompileTimeTensorDesc*, InputDesc, tensor)
    const CompileTimeTensorDesc* GetOutputDesc(size_t index) const { return node->outputs.tensor(index); }
    const AnchorInstanceInfo* GetIrInputInstanceInfo(size_t port) const { return node->inputs.port(port); }
    const AnchorInstanceInfo* GetIrOutputInstanceInfo(size_t port) const { return node->outputs.port(port); }
    size_t GetComputeNodeInputNum() const { return node->GetInputsNum(); }
    size_t GetComputeNodeOutputNum() const { return node->GetOutputsNum(); }
    const RuntimeAttrs* GetAttrs() const { return node->attributes; }
    const char* GetNodeType() const { return node->op_type; }
    const char* GetNodeName() const { return node->op_type; }
    const ComputeNodeInfo* GetComputeNodeInfo() const { return node; }

protected:
    const ComputeNodeInfo* node;
};

class InferShapeContext : public ExtendedKernelContext {
public:
    using ExtendedKernelContext::ExtendedKernelContext;

    ASIM_BY_PORT(const Shape*, InputShape, tensor ? &tensor->GetOriginShape() : nullptr)
    ASIM_BY_PORT(const Tensor*, InputTensor, tensor)

    Shape* GetOutputShape(size_t index)
    {
        Tensor* const tensor = node->outputs.tensor(index);
        return tensor ? &tensor->MutableOriginShape() : nullptr;
    }
};

class InferDataTypeContext : public ExtendedKernelContext {
public:
    using ExtendedKernelContext::ExtendedKernelContext;

    ASIM_BY_PORT(ge::DataType, InputDataType, tensor ? tensor->GetDataType() : ge::DT_UNDEFINED)

    ge::DataType GetOutputDataType(size_t index) const
    {
        return GetOutputDesc(index) ? GetOutputDesc(index)->GetDataType() : ge::DT_UNDEFINED;
    }

    ge::graphStatus SetOutputDataType(size_t index, ge::DataType type)
    {
        Tensor* const tensor = node->outputs.tensor(index);
        return tensor ? (tensor->SetDataType(type), ge::GRAPH_SUCCESS) : ge::GRAPH_FAILED;
    }
};

// An input's range holds only its own shape.
class InferShapeRangeContext : public ExtendedKernelContext {
public:
    using ExtendedKernelContext::ExtendedKernelContext;

    ASIM_BY_PORT(const Range<Shape>*, InputShapeRange, tensor ? new Range<Shape>(&tensor->MutableOriginShape()) : nullptr)
    ASIM_BY_PORT(const TensorRange*, InputTensorRange, tensor ? new TensorRange(tensor) : nullptr)
    Range<Shape>* GetOutputShapeRange(size_t index) { return GetOutputDesc(index) ? asim::host::call.ranges + index : nullptr; }
};

class TilingParseContext : public ExtendedKernelContext {
public:
    using ExtendedKernelContext::ExtendedKernelContext;

    const char* GetCompiledJson() const { return "{}"; }  // only kernels of the older TBE language have any
    fe::PlatFormInfos* GetPlatformInfo() const { return asim::host::call.platform; }
    template <typename T> T* GetCompiledInfo() { return static_cast<T*>(asim::host::call.compile_info); }
};

struct Dim3 {
    uint32_t x, y, z;
    Dim3(uint32_t x, uint32_t y = 1, uint32_t z = 1) : x(x), y(y), z(z) {}
};

#define ASIM_SETTING(T, Name, field) \
    ge::graphStatus Set##Name(T value) { return asim::host::call.field = value, ge::GRAPH_SUCCESS; } \
    T Get##Name() const { return asim::host::call.field; }

class TilingContext : public ExtendedKernelContext {
public:
    using ExtendedKernelContext::ExtendedKernelContext;

    ASIM_BY_PORT(const StorageShape*, InputShape, tensor ? &tensor->GetShape() : nullptr)
    ASIM_BY_PORT(const Tensor*, InputTensor, tensor)

    const StorageShape* GetOutputShape(size_t index) const
    {
        const Tensor* const tensor = node->outputs.tensor(index);
        return tensor ? &tensor->GetShape() : nullptr;
    }

    // Every tensor is contiguous.
    ASIM_BY_PORT(const Stride*, InputStride, nullptr)
    ASIM_BY_PORT(int64_t, InputOffset, -1)
    const Stride* GetOutputStride(size_t) const { return nullptr; }
    int64_t GetOutputOffset(size_t) const { return -1; }
    bool InputIsView(size_t) const { return false; }
    bool OutputIsView(size_t) const { return false; }
    bool OptionalInputIsView(size_t) const { return false; }
    bool RequiredInputIsView(size_t) const { return false; }
    bool DynamicInputIsView(size_t, size_t) const { return false; }

    const void* GetCompileInfo() const { return asim::host::call.compile_info; }
    template <typename T> const T* GetCompileInfo() const { return static_cast<const T*>(asim::host::call.compile_info); }
    fe::PlatFormInfos* GetPlatformInfo() const { return asim::host::call.platform; }
    int32_t GetDeterministic() const { return 0; }
    int32_t GetDeterministicLevel() const { return 0; }

    ASIM_SETTING(uint64_t, TilingKey, key)
    ASIM_SETTING(uint32_t, BlockDim, blocks)
    ASIM_SETTING(uint32_t, SimdNumBlocks, blocks)
    // These change no result: they are for SIMT, the AICPU, graph mode, or the order in which the cores start.
    ASIM_SETTING(uint32_t, AicpuBlockDim, aicpu_blocks)
    ASIM_SETTING(uint32_t, AicpuNumBlocks, aicpu_blocks)
    ASIM_SETTING(uint32_t, LocalMemorySize, local_bytes)
    ASIM_SETTING(uint32_t, DynUBufSize, local_bytes)
    ASIM_SETTING(uint32_t, ScheduleMode, schedule_mode)
    ASIM_SETTING(int32_t, TilingCond, condition)
    ge::graphStatus SetSimtGridDim(const Dim3&) { return ge::GRAPH_SUCCESS; }
    ge::graphStatus SetSimtBlockDim(const Dim3&) { return ge::GRAPH_SUCCESS; }
    // An output that has an InitValue is filled before every launch.
    ge::graphStatus SetNeedAtomic(bool is_needed) { return asim::host::call.needs_atomic = is_needed, ge::GRAPH_SUCCESS; }
    bool NeedAtomic() const { return asim::host::call.needs_atomic; }

    TilingData* GetRawTilingData() { return &asim::host::call.data; }

    template <typename T>
    T* GetTilingData()
    {
        TilingData* const data = GetRawTilingData();
        return sizeof(T) > data->GetCapacity() ? nullptr : (data->SetDataSize(sizeof(T)), static_cast<T*>(data->GetData()));
    }

    size_t* GetWorkspaceSizes(size_t count)
    {
        auto& call = asim::host::call;
        return count > call.MAX_WORKSPACES ? nullptr : (call.workspace_count = count, call.workspaces);
    }

    size_t GetWorkspaceNum() const { return asim::host::call.workspace_count; }
};

}  // namespace gert

#undef ASIM_SETTING
#undef ASIM_BY_PORT
