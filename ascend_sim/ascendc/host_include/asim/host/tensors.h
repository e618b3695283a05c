// The shapes, tensors and attributes that a shape or tiling function is shown.
#pragma once

#include <initializer_list>
#include <memory>

#include "asim/host/basics.h"

namespace gert {

struct Shape {
    static constexpr size_t kMaxDimNum = 25;
    static constexpr int64_t kInvalidDimValue = INT64_MIN;

    Shape() {}
    Shape(const std::initializer_list<int64_t>& dims);

    size_t GetDimNum() const { return rank; }
    void SetDimNum(size_t count) { rank = count; }
    bool IsScalar() const { return !rank; }
    void SetScalar() { rank = 0; }
    int64_t GetDim(size_t axis) const { return axis < kMaxDimNum ? dims[axis] : kInvalidDimValue; }
    const int64_t& operator[](size_t axis) const { return dims[axis]; }
    int64_t& operator[](size_t axis) { return dims[axis]; }
    void SetDim(size_t axis, int64_t dim);
    Shape& AppendDim(int64_t dim);
    int64_t GetShapeSize() const;
    bool operator==(const Shape& other) const;
    bool operator!=(const Shape& other) const { return !(*this == other); }

private:
    size_t rank = 0;
    int64_t dims[kMaxDimNum] = {};
};

struct Stride {
    Stride() {}
    Stride(const std::initializer_list<int64_t>& strides) : steps(strides) {}

    size_t GetDimNum() const { return steps.GetDimNum(); }
    void SetDimNum(size_t count) { steps.SetDimNum(count); }
    int64_t GetStride(size_t axis) const { return steps.GetDim(axis); }
    void SetStride(size_t axis, int64_t stride) { steps.SetDim(axis, stride); }
    Stride& AppendStride(int64_t stride) { return steps.AppendDim(stride), *this; }
    const int64_t& operator[](size_t axis) const { return steps[axis]; }
    int64_t& operator[](size_t axis) { return steps[axis]; }
    bool operator==(const Stride& other) const { return steps == other.steps; }
    bool operator!=(const Stride& other) const { return steps != other.steps; }

private:
    Shape steps;
};

struct StorageShape {
    StorageShape() {}
    StorageShape(const std::initializer_list<int64_t>& origin, const std::initializer_list<int64_t>& storage)
        : origin(origin), storage(storage) {}

    const Shape& GetShape() const { return origin; }
    const Shape& GetOriginShape() const { return origin; }
    const Shape& GetStorageShape() const { return storage; }
    Shape& MutableShape() { return origin; }
    Shape& MutableOriginShape() { return origin; }
    Shape& MutableStorageShape() { return storage; }
    bool operator==(const StorageShape& other) const { return origin == other.origin && storage == other.storage; }
    bool operator!=(const StorageShape& other) const { return !(*this == other); }

private:
    Shape origin, storage;
};

struct ExpandDimsType {};

struct StorageFormat {
    StorageFormat() {}
    StorageFormat(ge::Format origin, ge::Format storage, const ExpandDimsType&) : origin(origin), storage(storage) {}

    ge::Format GetOriginFormat() const { return origin; }
    ge::Format GetStorageFormat() const { return storage; }
    void SetOriginFormat(ge::Format format) { origin = format; }
    void SetStorageFormat(ge::Format format) { storage = format; }
    bool operator==(const StorageFormat& other) const { return origin == other.origin && storage == other.storage; }
    bool operator!=(const StorageFormat& other) const { return !(*this == other); }

private:
    ge::Format origin = ge::FORMAT_ND, storage = ge::FORMAT_ND;
};

class CompileTimeTensorDesc {
public:
    ge::DataType GetDataType() const { return type; }
    const StorageFormat& GetFormat() const { return format; }
    StorageFormat& MutableFormat() { return format; }
    ge::Format GetOriginFormat() const { return format.GetOriginFormat(); }
    ge::Format GetStorageFormat() const { return format.GetStorageFormat(); }
    ExpandDimsType GetExpandDimsType() const { return {}; }
    void SetDataType(ge::DataType chosen) { type = chosen; }
    void SetOriginFormat(ge::Format chosen) { format.SetOriginFormat(chosen); }
    void SetStorageFormat(ge::Format chosen) { format.SetStorageFormat(chosen); }
    bool IsExist() const { return true; }

private:
    ge::DataType type = ge::DT_FLOAT;
    StorageFormat format;
};

enum TensorPlacement : int32_t { kOnDeviceHbm, kOnHost, kFollowing, kOnDeviceP2p, kTensorPlacementEnd };
using TensorAddress = void*;

struct TensorPlacementUtils {
    static bool IsOnHost(TensorPlacement place) { return place == kOnHost || place == kFollowing; }
    static bool IsOnDevice(TensorPlacement place) { return place == kOnDeviceHbm || place == kOnDeviceP2p; }
};

// It has values only if the operator declares that it depends on them.
class Tensor : public CompileTimeTensorDesc {
public:
    Tensor() {}
    Tensor(const StorageShape& shape, const StorageFormat& format, ge::DataType type)
        : Tensor(shape, format, kOnDeviceHbm, type, nullptr) {}
    Tensor(const StorageShape& shape, const StorageFormat& format, TensorPlacement place, ge::DataType type, void* data)
        : shape(shape), place(place), data(data)
    {
        MutableFormat() = format;
        SetDataType(type);
    }

    const StorageShape& GetShape() const { return shape; }
    StorageShape& GetShape() { return shape; }
    const Shape& GetOriginShape() const { return shape.GetOriginShape(); }
    const Shape& GetStorageShape() const { return shape.GetStorageShape(); }
    Shape& MutableOriginShape() { return shape.MutableOriginShape(); }
    Shape& MutableStorageShape() { return shape.MutableStorageShape(); }
    int64_t GetShapeSize() const { return GetStorageShape().GetShapeSize(); }
    size_t GetSize() const { return ge::GetSizeInBytes(GetShapeSize(), GetDataType()); }
    TensorPlacement GetPlacement() const { return place; }
    const void* GetAddr() const { return data; }
    void* GetAddr() { return data; }
    template <typename T> const T* GetData() const { return static_cast<const T*>(data); }
    template <typename T> T* GetData() { return static_cast<T*>(data); }

private:
    StorageShape shape;
    TensorPlacement place = kOnDeviceHbm;
    void* data = nullptr;
};

template <typename T>
class Range {
public:
    Range(T* least, T* most) : least(least), most(most) {}
    explicit Range(T* only = nullptr) : Range(only, only) {}

    const T* GetMin() const { return least; }
    const T* GetMax() const { return most; }
    T* GetMin() { return least; }
    T* GetMax() { return most; }
    void SetMin(T* bound) { least = bound; }
    void SetMax(T* bound) { most = bound; }
    bool operator==(const Range& other) const { return *least == *other.least && *most == *other.most; }

private:
    T *least, *most;
};

using TensorRange = Range<Tensor>;

// Its elements follow it in memory.
class ContinuousVector {
public:
    template <typename T>
    static std::unique_ptr<uint8_t[]> Create(size_t capacity)
    {
        std::unique_ptr<uint8_t[]> memory(new uint8_t[sizeof(ContinuousVector) + (capacity + 1) * sizeof(T)]());
        reinterpret_cast<ContinuousVector*>(memory.get())->Init(capacity);
        return memory;
    }

    void Init(size_t room) { capacity = room, size = 0; }
    size_t GetSize() const { return size; }
    size_t GetCapacity() const { return capacity; }
    ge::graphStatus SetSize(size_t count) { return count > capacity ? ge::GRAPH_PARAM_OUT_OF_RANGE : (size = count, 0); }
    const void* GetData() const { return this + 1; }
    void* MutableData() { return this + 1; }

private:
    size_t capacity, size;
};

template <typename T>
class TypedContinuousVector : public ContinuousVector {
public:
    const T* GetData() const { return static_cast<const T*>(ContinuousVector::GetData()); }
    T* MutableData() { return static_cast<T*>(ContinuousVector::MutableData()); }
};

class ContinuousVectorVector : TypedContinuousVector<const ContinuousVector*> {
public:
    using ContinuousVector::GetSize;
    const ContinuousVector* Get(size_t index) const { return index < GetSize() ? GetData()[index] : nullptr; }
};

class RuntimeAttrs : TypedContinuousVector<const void*> {
public:
    size_t GetAttrNum() const { return GetSize(); }
    template <typename T> const T* GetAttrPointer(size_t index) const { return static_cast<const T*>(at(index)); }
    const int64_t* GetInt(size_t index) const { return GetAttrPointer<int64_t>(index); }
    const float* GetFloat(size_t index) const { return GetAttrPointer<float>(index); }
    const bool* GetBool(size_t index) const { return GetAttrPointer<bool>(index); }
    const char* GetStr(size_t index) const { return GetAttrPointer<char>(index); }
    auto GetListInt(size_t index) const { return GetAttrPointer<TypedContinuousVector<int64_t>>(index); }
    auto GetListFloat(size_t index) const { return GetAttrPointer<TypedContinuousVector<float>>(index); }
    auto GetListListInt(size_t index) const { return GetAttrPointer<ContinuousVectorVector>(index); }
    auto GetListListFloat(size_t index) const { return GetAttrPointer<ContinuousVectorVector>(index); }

private:
    const void* at(size_t index) const { return index < GetSize() ? GetData()[index] : nullptr; }
};

// The bytes that the kernel gets.
class TilingData {
public:
    void Init(size_t room, void* buffer) { capacity = room, size = 0, data = static_cast<char*>(buffer); }
    size_t GetCapacity() const { return capacity; }
    size_t GetDataSize() const { return size; }
    void SetDataSize(size_t bytes) { size = bytes; }
    void* GetData() { return data; }
    const void* GetData() const { return data; }
    void* Expand(size_t bytes) { return size > capacity || bytes > capacity - size ? nullptr : data + (size += bytes) - bytes; }

    template <typename T>
    ge::graphStatus Append(const T* values, size_t count)
    {
        void* const end = Expand(count * sizeof(T));
        return end ? (memcpy(end, values, count * sizeof(T)), ge::GRAPH_SUCCESS) : ge::GRAPH_FAILED;
    }

    template <typename T> ge::graphStatus Append(const T& value) { return Append(&value, 1); }
    template <typename T> TilingData& operator<<(const T& value) { return Append(value), *this; }

private:
    size_t capacity = 0, size = 0;
    char* data = nullptr;
};

}  // namespace gert
