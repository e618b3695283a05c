// Reads what the host put in global memory: tiling data, workspaces and tensor lists.
#pragma once

#if defined(ASIM_OUTLINE)  // the text is only read, by projects/outline.py
#define REGISTER_TILING_DEFAULT(...) @default_struct(__VA_ARGS__)
#define REGISTER_TILING_FOR_TILINGKEY(condition, ...) @keyed_struct(condition, __VA_ARGS__)
#define REGISTER_NONE_TILING @own_structs()
#define TILING_KEY_IS(key) (TILING_KEY_VAR + asim_key_test == (key))  // in an `#if`, the extra name is 0
#else
#ifdef ASIM_OPERATOR_BUILD  // whose build has chosen the struct
#define REGISTER_TILING_DEFAULT(...)
#else
#define REGISTER_TILING_DEFAULT(...) using AsimTilingData = __VA_ARGS__
#endif
#define REGISTER_TILING_FOR_TILINGKEY(condition, ...)
#define REGISTER_NONE_TILING
#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))  // give the key as -DTILING_KEY_VAR=n
#endif

#define TILING_KEY_LIST(...) (ASIM_ANY_KEY(__VA_ARGS__, -1, -1, -1, -1, -1, -1, -1, ))
#define ASIM_ANY_KEY(a, b, c, d, e, f, g, h, ...) \
    TILING_KEY_IS(a) || TILING_KEY_IS(b) || TILING_KEY_IS(c) || TILING_KEY_IS(d) || TILING_KEY_IS(e) || \
        TILING_KEY_IS(f) || TILING_KEY_IS(g) || TILING_KEY_IS(h)

#define GET_TILING_DATA_WITH_STRUCT(Struct, name, address) Struct name = *reinterpret_cast<const Struct*>(address);
#define GET_TILING_DATA(name, address) AsimTilingData name = *reinterpret_cast<const AsimTilingData*>(address);
#define GET_TILING_DATA_MEMBER(Struct, member, name, address) \
    auto asim_##name = ::asim::copy_of(reinterpret_cast<const Struct*>(address)->member); \
    auto& name = asim_##name.value;
#define __tiling_data_ptr__ const
#define GET_TILING_DATA_PTR_WITH_STRUCT(Struct, name, address) const Struct* name = reinterpret_cast<const Struct*>(address);
#define COPY_TILING_WITH_STRUCT(Struct, member, name) const Struct asim_##name = (member), *name = &asim_##name;
#define COPY_TILING_WITH_ARRAY(T, count, member, name) \
    T asim_##name[count], (*name)[count] = &asim_##name; \
    std::copy_n(member, count, asim_##name);

namespace asim {

// Wraps a member so that an array is copied too.
template <typename T> struct Copied { T value; };
template <typename T> Copied<T> copy_of(const T& member) { return reinterpret_cast<const Copied<T>&>(member); }

}  // namespace asim

inline uint8_t* GetSysWorkSpacePtr(ASIM_SITE) { return asim::state(site).workspace; }

namespace AscendC {

using ::GetSysWorkSpacePtr;
inline void SetSysWorkspaceForce(uint8_t* workspace, ASIM_SITE)
{
#ifndef ASIM_OPERATOR_BUILD  // an operator's kernel finds its system workspace among the launch's arguments
    asim::set_workspace(workspace, site);
#endif
}
inline void SetSysWorkspace(uint8_t* workspace, ASIM_SITE)
{
    if (!GetSysWorkSpacePtr(site)) SetSysWorkspaceForce(workspace, site);
}
// A kernel with no system workspace parameter expects a framework, which passes only the user's part.
inline uint8_t* GetUserWorkspace(uint8_t* workspace, ASIM_SITE)
{
    uint8_t* system = GetSysWorkSpacePtr(site);
    return system ? system + asim::ask(site, "own.system_workspace_bytes").number : workspace;
}

template <typename T>
class TensorDesc {
public:
    void SetShapeAddr(uint64_t* address) { shape = address; }
    uint64_t GetDim() const { return rank; }
    uint64_t GetIndex() const { return index; }
    uint64_t GetShape(uint32_t axis) const { return shape[axis]; }
    T* GetDataPtr() const { return data; }
    GlobalTensor<T> GetDataObj() const
    {
        uint64_t size = 1;
        for (uint64_t axis = 0; axis < rank; ++axis) size *= shape[axis];
        GlobalTensor<T> tensor;
        tensor.SetGlobalBuffer(data, size);
        return tensor;
    }

private:
    friend class ListTensorDesc;
    uint64_t rank = 0, index = 0, *shape = nullptr;
    T* data = nullptr;
};

// In 64-bit words: the pointers' byte offset; for each tensor, one word of rank and index, then the shape; the pointers.
// The first tensor may have the count in place of its index. With a rank of 0, one filler stands for all the shapes.
class ListTensorDesc {
public:
    ListTensorDesc(void* list = nullptr, uint32_t = 0, uint32_t = 0) { Init(list); }
    void Init(void* list, uint32_t = 0, uint32_t = 0) { words = static_cast<const uint64_t*>(list); }
    uint32_t GetSize() const { return words[1] >> 32 ? words[1] >> 32 : (words[0] / 8 - 1) / words_each(); }

    template <typename T>
    T* GetDataPtr(uint32_t index) const { return (T*)words[words[0] / 8 + index]; }

    template <typename T>
    void GetDesc(TensorDesc<T>& tensor, uint32_t index) const
    {
        tensor.rank = uint32_t(words[1]), tensor.index = index, tensor.data = GetDataPtr<T>(index);
        if (tensor.shape) std::copy_n(words + 2 + index * words_each(), tensor.rank, tensor.shape);
    }

private:
    uint32_t words_each() const { return 1 + std::max(uint32_t(words[1]), 1U); }
    const uint64_t* words;
};

}  // namespace AscendC
