// The matrix part of the Tensor API. A tensor is a pointer and a frame layout; matrix_copies.py chooses the instructions.
#pragma once

#include "kernel_operator.h"
#include "asim/intrinsics/arrays.h"

namespace asim {

template <bool fractals, bool transposed>
struct Pattern { static constexpr bool has_fractals = fractals, is_transposed = transposed; };

template <AscendC::TPosition where>
struct Place { static constexpr AscendC::TPosition position = where; };

// A coordinate or a shape.
struct Pair { int64_t row, column; };
struct Triple { int64_t batch; Pair matrix; };

// Matrices as they are stored, so DN is the ND of the transpose, and ZN its NZ. With c0 = 0 they are in rows.
struct Frame {
    bool is_transposed;
    int64_t c0, batch, rows, columns, pitch, batch_stride;  // the pitch is a row's elements, or a strip's rows

    constexpr Pair stored(Pair pair) const { return is_transposed ? Pair{pair.column, pair.row} : pair; }
    constexpr Pair padded(Pair shape) const
    {
        return c0 ? Pair{(shape.row + 15) / 16 * 16, (shape.column + c0 - 1) / c0 * c0} : shape;
    }
    constexpr int64_t Capacity() const { return batch * batch_stride; }
    ASIM_RECORD(Frame, "matrix.Frame", p.is_transposed, p.c0, p.batch, p.rows, p.columns, p.pitch, p.batch_stride)
};

template <typename T, typename = void> constexpr int64_t c0_of = 256 / bits_of<T>;
template <size_t c0> constexpr int64_t c0_of<AscendC::Std::Int<c0>> = c0;
template <typename T> constexpr int64_t c0_of<T, std::void_t<decltype(T::C0_ELEMENT)>> = T::C0_ELEMENT;

// With a position, the address is the one on a card.
template <typename T>
struct MemoryPointer {
    uint64_t address;
    AscendC::TPosition position = AscendC::TPosition::MAX;
};

template <typename T>
struct Matrices {
    using elementType = T;
    uint64_t anchor, address;
    Frame frame;

    Matrices Slice(Triple start, Triple shape) const
    {
        const Pair at = frame.stored(start.matrix), size = frame.padded(frame.stored(shape.matrix));
        const int64_t c0 = frame.c0, pitch = frame.pitch;
        const int64_t offset = c0 ? (at.column / c0 * pitch + at.row) * c0 + at.column % c0 : at.row * pitch + at.column;
        Matrices part = *this;
        part.address += bytes_of<T>(start.batch * frame.batch_stride + offset);
        part.frame.batch = std::min(shape.batch, frame.batch - start.batch);
        part.frame.rows = std::min(size.row, frame.rows - at.row);
        part.frame.columns = std::min(size.column, frame.columns - at.column);
        return part;
    }
    Matrices Slice(Pair start, Pair shape) const { return Slice({0, start}, {frame.batch, shape}); }
    Frame Layout() const { return frame; }

    friend asim_value describe(const Matrices& t)
    {
        const asim_block* block = running ? running->block : nullptr;
        if (block && is_local(*block, t.anchor))
            return {ASIM_IS_POINTER, element_code<T>(), nullptr, {int64_t(t.address), int64_t(t.anchor)}};
        return {ASIM_IS_GLOBAL, element_code<T>(), nullptr, {int64_t(t.anchor), int64_t(t.address)}};
    }
};

template <typename Trait, typename Params>
struct Atom {
    Params params;
    constexpr Atom with(const Params& given) const { return {given}; }
};

}  // namespace asim

namespace AscendC::Te {

using Std::Int;
using _1 = Int<1>;
using _8 = Int<8>;
using _16 = Int<16>;
using _32 = Int<32>;
using _64 = Int<64>;

namespace Location {
struct GM : asim::Place<TPosition::MAX> {};
struct UB : asim::Place<TPosition::VECCALC> {};
struct L1 : asim::Place<TPosition::A1> {};
struct L0A : asim::Place<TPosition::A2> {};
struct L0B : asim::Place<TPosition::B2> {};
struct L0C : asim::Place<TPosition::CO1> {};
struct BIAS : asim::Place<TPosition::C2> {};
}  // namespace Location

struct NDLayoutPtn : asim::Pattern<false, false> {};
struct NDExtLayoutPtn : asim::Pattern<false, false> {};
struct DNLayoutPtn : asim::Pattern<false, true> {};
struct DNExtLayoutPtn : asim::Pattern<false, true> {};
struct NZLayoutPtn : asim::Pattern<true, false> {};
struct ZNLayoutPtn : asim::Pattern<true, true> {};

template <typename, typename C0> struct LayoutTrait { static constexpr C0 C0_ELEMENT{}; };
template <typename T = uint16_t, typename C0 = Int<asim::c0_of<T>>> struct LayoutTraitDefault : LayoutTrait<T, C0> {};

constexpr asim::Pair MakeCoord(int64_t row, int64_t column) { return {row, column}; }
constexpr asim::Triple MakeCoord(int64_t batch, asim::Pair matrix) { return {batch, matrix}; }
constexpr asim::Pair MakeShape(int64_t rows, int64_t columns) { return {rows, columns}; }
constexpr asim::Triple MakeShape(int64_t batch, asim::Pair matrix) { return {batch, matrix}; }

template <typename Pattern, typename Trait = uint16_t>
constexpr asim::Frame MakeFrameLayout(int64_t batch, int64_t rows, int64_t columns)
{
    const asim::Frame kind{Pattern::is_transposed, Pattern::has_fractals ? asim::c0_of<Trait> : 0};
    const asim::Pair size = kind.padded(kind.stored({rows, columns}));
    return {kind.is_transposed, kind.c0, batch, size.row, size.column, kind.c0 ? size.row : size.column, size.row * size.column};
}
template <typename Pattern, typename Trait = uint16_t>
constexpr asim::Frame MakeFrameLayout(int64_t rows, int64_t columns) { return MakeFrameLayout<Pattern, Trait>(1, rows, columns); }
template <typename Pattern, size_t c0, typename... Sizes>
constexpr asim::Frame MakeFrameLayout(Sizes... sizes) { return MakeFrameLayout<Pattern, Int<c0>>(sizes...); }

template <typename = void, typename T>
asim::MemoryPointer<std::remove_cv_t<T>> MakeMemPtr(T* address) { return {uint64_t(address)}; }
template <typename = void, typename T>
asim::MemoryPointer<T> MakeMemPtr(asim::MemoryPointer<T> pointer) { return pointer; }
template <typename Where, typename T>
asim::MemoryPointer<T> MakeMemPtr(uint64_t address) { return {address, Where::position}; }

template <typename T>
asim::Matrices<T> MakeTensor(asim::MemoryPointer<T> pointer, const asim::Frame& frame, ASIM_SITE)
{
    if (pointer.position != TPosition::MAX)
        pointer.address = LocalTensor<T>(pointer.position, pointer.address, frame.Capacity(), site).GetPhyAddr(0, site);
    return {pointer.address, pointer.address, frame};
}

template <typename T, typename Index>
asim::Matrices<T> Slice(const asim::Matrices<T>& tensor, Index start, Index shape) { return tensor.Slice(start, shape); }

// Copies

enum class RoundMode : uint8_t { DEFAULT, HYBRID };
enum DualDstMode : uint8_t { DUAL_DST_DISABLE, DUAL_DST_SPLIT_M, DUAL_DST_SPLIT_N };

struct FixpipeParams {
    uint8_t unitFlag = 0;
    bool subBlockId = false;
    constexpr FixpipeParams(uint8_t unitFlag = 0, bool subBlockId = false) : unitFlag(unitFlag), subBlockId(subBlockId) {}
};

struct CopyL0C2UBTrait {
    RoundMode roundMode = RoundMode::DEFAULT;
    bool enableRelu = false, enableChannelSplit = false;
    DualDstMode dualDstCtl = DUAL_DST_DISABLE;
};
using CopyL0C2GMTrait = CopyL0C2UBTrait;
using CopyL0C2L1Trait = CopyL0C2UBTrait;

// The tensors' memories choose the path.
#define ASIM_COPY_PATH(Path) \
    struct Copy##Path {};    \
    struct Copy##Path##TraitDefault { static constexpr CopyL0C2UBTrait value{}; };
ASIM_COPY_PATH(GM2L1) ASIM_COPY_PATH(L12L0A) ASIM_COPY_PATH(L12L0B) ASIM_COPY_PATH(L12BT) ASIM_COPY_PATH(L0C2GM)
ASIM_COPY_PATH(L0C2UB) ASIM_COPY_PATH(L0C2L1) ASIM_COPY_PATH(GM2UB) ASIM_COPY_PATH(UB2GM)

template <typename Path, typename Trait = CopyGM2L1TraitDefault>
constexpr asim::Atom<Trait, FixpipeParams> MakeCopy(Path, Trait = {}) { return {}; }

template <typename Trait, typename T, typename U, typename Scale>
void Copy(const asim::Atom<Trait, FixpipeParams>& atom, const asim::Matrices<T>& dst, const asim::Matrices<U>& src,
          const Scale& scale, ASIM_SITE)
{
    constexpr auto trait = Trait::value;
    asim::issue(site, "matrix.copy", dst, dst.frame, src, src.frame, scale,
                asim::record("matrix.Drain", trait.roundMode, trait.enableRelu, trait.enableChannelSplit, trait.dualDstCtl,
                             atom.params.unitFlag, atom.params.subBlockId));
}
template <typename Trait, typename T, typename U>
void Copy(const asim::Atom<Trait, FixpipeParams>& atom, const asim::Matrices<T>& dst, const asim::Matrices<U>& src, ASIM_SITE)
{
    Copy(atom, dst, src, nullptr, site);
}

// Products

enum class MmadType : uint8_t { NORMAL };

struct MmadTrait {
    int32_t fmOffset = 0;
    bool kDirectionAlign = false, cmatrixSource = false, disableGemv = true;
    MmadType mmadType = MmadType::NORMAL;
};
struct MmadOperation {};
struct MmadTraitDefault { static constexpr MmadTrait value{}; };

struct MmadParams {
    uint16_t m = 0, n = 0, k = 0;
    uint8_t unitFlag = 0;
    bool cmatrixInitVal = false;
    constexpr MmadParams() {}
    constexpr MmadParams(uint16_t m, uint16_t n, uint16_t k, uint8_t unitFlag, bool fromZero)
        : m(m), n(n), k(k), unitFlag(unitFlag), cmatrixInitVal(fromZero) {}
};

template <typename Trait = MmadTraitDefault>
constexpr asim::Atom<Trait, MmadParams> MakeMmad(MmadOperation, Trait = {}) { return {}; }

#define ASIM_TE_PRODUCT(fromBias, fromZero)                                                                         \
    site, "kernel.mmad", dst, a, b,                                                                                 \
        asim::record("kernel.MmadParams", atom.params.m, atom.params.n, atom.params.k, atom.params.unitFlag, fromBias, \
                     fromZero, false, Trait::value.disableGemv)

template <typename Trait, typename T, typename U, typename S>
void Mmad(const asim::Atom<Trait, MmadParams>& atom, const asim::Matrices<T>& dst, const asim::Matrices<U>& a,
          const asim::Matrices<S>& b, ASIM_SITE)
{
    asim::issue(ASIM_TE_PRODUCT(Trait::value.cmatrixSource, atom.params.cmatrixInitVal));
}
// With a bias, cmatrixInitVal does not count.
template <typename Trait, typename T, typename U, typename S, typename V>
void Mmad(const asim::Atom<Trait, MmadParams>& atom, const asim::Matrices<T>& dst, const asim::Matrices<U>& a,
          const asim::Matrices<S>& b, const asim::Matrices<V>& bias, ASIM_SITE)
{
    asim::issue(ASIM_TE_PRODUCT(true, false), bias);
}

}  // namespace AscendC::Te
