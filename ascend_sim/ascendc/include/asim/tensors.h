// GlobalTensor, LocalTensor, and the tensors that a kernel places itself.
#pragma once

namespace asim {

// The proxy that `tensor(index)` returns. It uses the scalar unit, as GetValue and SetValue do.
template <typename Tensor, typename T>
struct Element {
    Tensor tensor;
    Site site;
    operator T() const { return tensor.GetValue(0, site); }
    // C++ applies only one user-defined conversion, and half is a class.
    operator std::conditional_t<is_small_float<T>, float, Site::Here>() const { return T(*this); }
    T* operator&() const { return (T*)tensor.GetPhyAddr(); }
    const Element& operator=(const Element& other) const { return *this = T(other); }
#define ASIM_ASSIGNMENT(op, result) \
    template <typename U> const Element& operator op(const U& value) const { return tensor.SetValue(0, result, site), *this; }
    ASIM_ASSIGNMENT(=, T(value)) ASIM_ASSIGNMENT(+=, T(*this) + value) ASIM_ASSIGNMENT(-=, T(*this) - value)
    ASIM_ASSIGNMENT(*=, T(*this) * value) ASIM_ASSIGNMENT(/=, T(*this) / value) ASIM_ASSIGNMENT(%=, T(*this) % value)
    ASIM_ASSIGNMENT(&=, T(*this) & value) ASIM_ASSIGNMENT(|=, T(*this) | value) ASIM_ASSIGNMENT(^=, T(*this) ^ value)
    ASIM_ASSIGNMENT(<<=, T(*this) << value) ASIM_ASSIGNMENT(>>=, T(*this) >> value)
#undef ASIM_ASSIGNMENT
    const Element& operator++() const { return *this += 1; }
    const Element& operator--() const { return *this -= 1; }
    T operator++(int) const { const T old = *this; return *this = old + 1, old; }
    T operator--(int) const { const T old = *this; return *this = old - 1, old; }
};

// An index that records its line, since an operator cannot have a default argument.
struct Index {
    int64_t value;
    Site site;
    template <typename T>
    Index(T value, ASIM_SITE) : value(int64_t(value)), site(site) {}
};

template <typename T>
constexpr int64_t bytes_of(int64_t elements) { return elements * bits_of<T> / 8; }

constexpr bool is_in_ub(AscendC::TPosition position)
{
    return position >= AscendC::TPosition::CO2 && position <= AscendC::TPosition::VECCALC;
}

// A TBufHandle packs a whole buffer's size with the simulator's number for it.
inline uint8_t* handle_of(const asim_result& view) { return (uint8_t*)(view.number < 0 ? 0 : view.bytes << 40 | (view.number + 1)); }
inline asim_result view_of(uint8_t* handle) { return {(int64_t(handle) & ((1LL << 40) - 1)) - 1, 0, -1, int64_t(handle) >> 40}; }

// A LocalTensor's `address_`. Older kernels place a tensor by assigning its fields, in any order, so the buffer is
// made at the tensor's next use.
struct Placement {
    struct Start {
        void operator=(Index address) { value = address.value, site = address.site, is_new = true; }
        uint32_t value = 0;
        Site site;
        mutable bool is_new = false;
    } bufferAddr;
    uint32_t dataLen = 0;  // 0 is the rest of the memory
    uint8_t logicPos = uint8_t(AscendC::TPosition::MAX);
    mutable bool must_fit = false;  // otherwise too long a dataLen is the rest of the memory too

    Placement() = default;
    Placement(const asim_result& view, AscendC::TPosition position) : logicPos(uint8_t(position)), made(view) {}
    AscendC::TPosition position() const { return AscendC::TPosition(logicPos); }
    asim_result& view() const { return bufferAddr.is_new ? place() : made; }

private:
    [[gnu::noinline]] asim_result& place() const
    {
        const auto at = position() == AscendC::TPosition::MAX ? AscendC::TPosition::VECCALC : position();
        const uint32_t address = device_address(bufferAddr.value, is_in_ub(at), bufferAddr.site);
        bufferAddr.is_new = false;
        if (must_fit) return must_fit = false, made = ask(bufferAddr.site, "kernel.alloc", type<uint8_t>(), dataLen, address, at);
        return made = ask(bufferAddr.site, "own.place", at, address, dataLen);
    }
    mutable asim_result made{-1, 0, -1, 0};
};

}  // namespace asim

namespace AscendC {

using TBufHandle = uint8_t*;

struct TBuffAddr {
    uint32_t dataLen = 0, bufferAddr = 0;
    TBufHandle bufferHandle = nullptr;
    uint8_t logicPos = 0;
};

enum class CacheMode { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL, CACHE_MODE_LAST, CACHE_MODE_PERSISTENT = 4 };
ASIM_PLAIN_ENUM(CacheRwMode, READ = 1, WRITE, RW)
enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC, NCDHW, NDC1HWC0, FRACTAL_Z_3D };
using TTagType = int32_t;

struct ShapeInfo {
    uint8_t shapeDim = 0, originalShapeDim = 0;
    uint32_t shape[K_MAX_DIM] = {}, originalShape[K_MAX_DIM] = {};
    DataFormat dataFormat = DataFormat::ND;

    ShapeInfo() = default;
    ShapeInfo(uint8_t rank, const uint32_t* dims, DataFormat format = DataFormat::ND)
        : ShapeInfo(rank, dims, rank, dims, format) {}
    ShapeInfo(uint8_t rank, const uint32_t* dims, uint8_t originalRank, const uint32_t* original, DataFormat format)
        : shapeDim(std::min<int>(rank, K_MAX_DIM)), originalShapeDim(std::min<int>(originalRank, K_MAX_DIM)),
          dataFormat(format)
    {
        for (int axis = 0; axis < shapeDim; ++axis) shape[axis] = dims[axis];
        for (int axis = 0; axis < originalShapeDim; ++axis) originalShape[axis] = original[axis];
    }
};

inline uint64_t GetShapeSize(const ShapeInfo& info)
{
    uint64_t size = 1;
    for (int axis = 0; axis < info.shapeDim; ++axis) size *= info.shape[axis];
    return size;
}

template <typename T>
class GlobalTensor {
public:
    using PrimType = T;

    void SetAddr(uint64_t offset) { address += asim::bytes_of<T>(offset); }
    void SetGlobalBuffer(T* buffer, uint64_t size = 0) { anchor = address = int64_t(buffer), elements = size; }
    T* GetPhyAddr(uint64_t offset = 0) const { return (T*)(address + asim::bytes_of<T>(offset)); }
    uint64_t GetSize() const { return elements; }
    void SetShapeInfo(const ShapeInfo& info) { shape = info; }
    ShapeInfo GetShapeInfo() const { return shape; }
    template <CacheRwMode copies = CacheRwMode::RW>
    void SetL2CacheHint(CacheMode mode, ASIM_SITE) const
    {
        const char* hint = mode == CacheMode::CACHE_MODE_DISABLE ? "DISABLE" : "NORMAL";
        if (anchor) asim::issue(site, "method.set_l2_cache_hint", *this, hint, copies);
    }

    T GetValue(uint64_t index, ASIM_SITE) const
    {
        return asim::from_bits<T>(asim::issue(site, "own.get_value", (*this)[index]));
    }
    void SetValue(uint64_t index, T value, ASIM_SITE) const
    {
        asim::issue(site, "own.set_value", (*this)[index], asim::scalar<T>(value));
    }
    asim::Element<GlobalTensor, T> operator()(asim::Index index) const { return {(*this)[index.value], index.site}; }

    GlobalTensor operator[](uint64_t offset) const
    {
        GlobalTensor view = *this;
        view.address += asim::bytes_of<T>(offset), view.elements -= std::min(offset, elements);
        return view;
    }

    template <typename U>
    GlobalTensor<U> ReinterpretCast() const
    {
        GlobalTensor<U> view;
        view.anchor = anchor, view.address = address;
        view.elements = elements * asim::bits_of<T> / asim::bits_of<U>;
        return view;
    }

    friend asim_value describe(const GlobalTensor& t)
    {
        return {ASIM_IS_GLOBAL, asim::element_code<T>(), nullptr, {t.anchor, t.address}};
    }

private:
    template <typename> friend class GlobalTensor;
    int64_t anchor = 0, address = 0;  // the anchor identifies the allocation, wherever a view points
    uint64_t elements = 0;
    ShapeInfo shape;
};

template <typename T>
class LocalTensor {
public:
    using PrimType = T;

    LocalTensor() = default;
    LocalTensor(const asim_result& view, TPosition position) : address_(view, position) {}
    LocalTensor(TPosition position, uint32_t address, uint32_t count, ASIM_SITE)
    {
        const uint32_t start = asim::device_address(address, asim::is_in_ub(position), site);
        if (asim::is_in_ub(position) && start + asim::bytes_of<T>(count) > ASIM_UB_BYTES) {
            // The vendor's templates give too large a count, and then call SetBufferLen. So place it at its first use.
            address_.logicPos = uint8_t(position), address_.bufferAddr = asim::Index(address, site);
            address_.dataLen = std::min<int64_t>(asim::bytes_of<T>(count), INT32_MAX), address_.must_fit = true;
        } else {
            address_ = {asim::ask(site, "kernel.alloc", asim::type<T>(), count, start, position), position};
        }
    }

    // Kernels take the address of an optional tensor that has no buffer, and then do not use it.
    uint64_t GetPhyAddr(uint32_t offset = 0, ASIM_SITE) const
    {
        if (view().number < 0) return 0;
        const asim_value tensor = describe((*this)[offset]);
        return asim::send(&asim_host_table::expose, site, "own.touch", &tensor, 1).number;
    }
    uint32_t GetSize() const { return view().bytes * 8 / asim::bits_of<T>; }
    uint32_t GetLength() const { return view().bytes; }
    void SetSize(uint32_t count) { view().bytes = asim::bytes_of<T>(count); }
    // GetLength gives the argument back as bytes, but a 950 bounds the tensor by that many elements.
    void SetBufferLen(uint32_t length)
    {
        if (length) address_.dataLen = std::min<int64_t>(address_.dataLen, asim::bytes_of<T>(length));
        view().bytes = length;
    }
    int32_t GetPosition() const { return address_.logicPos; }
    TBufHandle GetBufferHandle() const { return asim::handle_of({view().number, 0, -1, view().offset + view().bytes}); }
    void SetAddr(const asim::Placement& other) { address_ = other; }
    void SetAddr(const TBuffAddr& address, ASIM_SITE)
    {
        address_ = {asim::view_of(address.bufferHandle), TPosition(address.logicPos)};
        if (address.bufferHandle) view().bytes = address.dataLen;
        else address_.bufferAddr = asim::Index(address.bufferAddr, site), address_.dataLen = address.dataLen;
    }
    void InitBuffer(uint32_t address, uint32_t count, ASIM_SITE)
    {
        address_.bufferAddr = asim::Index(address, site), address_.dataLen = asim::bytes_of<T>(count);
    }
    void SetUserTag(TTagType value) { tag = value; }
    TTagType GetUserTag() const { return tag; }
    void SetShapeInfo(const ShapeInfo& info) { shape = info; }
    ShapeInfo GetShapeInfo() const { return shape; }
    template <typename U>
    void SetAddrWithOffset(const LocalTensor<U>& source, uint32_t offset) { address_ = source[offset].address_; }

    T GetValue(uint32_t index, ASIM_SITE) const
    {
        return asim::from_bits<T>(asim::issue(site, "own.get_value", (*this)[index]));
    }
    template <typename U>
    void SetValue(uint32_t index, const U& value, ASIM_SITE) const
    {
        asim::issue(site, "own.set_value", (*this)[index], asim::scalar<T>(value));
    }
    asim::Element<LocalTensor, T> operator()(asim::Index index) const { return {(*this)[index.value], index.site}; }

    LocalTensor operator[](uint32_t offset) const
    {
        const int64_t bytes = view().bytes;
        LocalTensor moved = *this;
        moved.view().offset += asim::bytes_of<T>(offset);
        moved.view().bytes = std::max<int64_t>(bytes - asim::bytes_of<T>(offset), 0);
        return moved;
    }

    // `dst = a + b`, over all of dst.
    template <typename Expression, typename = typename Expression::IsExpression>
    const LocalTensor& operator=(const Expression& expression) const { return expression.store(*this), *this; }

    template <typename U>
    LocalTensor<U> ReinterpretCast() const { return {view(), address_.position()}; }

    friend asim_value describe(const LocalTensor& t)
    {
        const asim_result& view = t.view();
        return {ASIM_IS_LOCAL, asim::element_code<T>(), nullptr, {view.number, view.offset, view.end}};
    }

    asim::Placement address_;

private:
    asim_result& view() const { return address_.view(); }
    TTagType tag = 0;
    ShapeInfo shape;
};

constexpr TPosition GetDefaultPosition(Hardware memory)
{
    const TPosition positions[] = {TPosition::MAX, TPosition::VECCALC, TPosition::A1, TPosition::A2, TPosition::B2,
                                   TPosition::CO1, TPosition::C2, TPosition::C2PIPE2GM, TPosition::MAX};
    return positions[int(memory)];
}

template <Hardware hardware = Hardware::UB>
class LocalMemAllocator {
    static_assert(hardware != Hardware::GM && hardware != Hardware::MAX, "LocalMemAllocator needs a local memory");

public:
    uint32_t GetCurAddr() const { return address; }

    template <TPosition position, typename T>
    LocalTensor<T> Alloc(uint32_t count, ASIM_SITE)
    {
        const LocalTensor<T> tensor(position, address, count, site);
        address += AlignUp(asim::bytes_of<T>(count), ONE_BLK_SIZE);
        return tensor;
    }
    template <typename T>
    LocalTensor<T> Alloc(uint32_t count, ASIM_SITE) { return Alloc<GetDefaultPosition(hardware), T>(count, site); }
    template <TPosition position, typename T, uint32_t count>
    LocalTensor<T> Alloc(ASIM_SITE) { return Alloc<position, T>(count, site); }
    template <typename T, uint32_t count>
    LocalTensor<T> Alloc(ASIM_SITE) { return Alloc<T>(count, site); }

private:
    uint32_t address = 0;
};

}  // namespace AscendC
