// The library's calls that make or move elements.
#pragma once

#include "asim/library/common.h"
#include "asim/library/data_structs.h"

namespace AscendC {

// Sequences

template <typename T>
void Arange(ASIM_LOCAL(dst), T first, T step, int32_t count, ASIM_SITE)
{
    asim::issue(site, "library.arange", dst, asim::constant(first), asim::constant(step), count);
}

template <typename T>
void ArithProgression(ASIM_LOCAL(dst), T first, T step, int32_t count, ASIM_SITE) { Arange(dst, first, step, count, site); }

constexpr uint16_t PHILOX_KEY_SIZE = 2, PHILOX_COUNTER_SIZE = 4;
using PhiloxKey = uint32_t[PHILOX_KEY_SIZE];
using PhiloxCounter = uint32_t[PHILOX_COUNTER_SIZE];
struct PhiloxRandomParams { uint32_t stride, row, column; };

#define ASIM_PHILOX(extent, ...)                                                                                 \
    template <uint16_t rounds = 7, typename T>                                                                   \
    void PhiloxRandom(ASIM_LOCAL(dst), const PhiloxKey& key, const PhiloxCounter& at, extent, ASIM_SITE)         \
    {                                                                                                            \
        asim::issue(site, "library.philox_random", dst, asim::record(nullptr, key[0], key[1]),                   \
                    asim::record(nullptr, at[0], at[1], at[2], at[3]), __VA_ARGS__, asim::keyword("rounds"), rounds); \
    }
ASIM_PHILOX(uint16_t count, count)
ASIM_PHILOX(const PhiloxRandomParams& p, p.column, asim::keyword("rows"), p.row, asim::keyword("stride"), p.stride)

// Broadcasts

#define ASIM_BROADCAST(Name)                                                                                     \
    template <typename T, int32_t dim, int32_t axis, bool isReuseSource = false>                                 \
    void Name(ASIM_LOCAL(dst), ASIM_LOCAL(src), const uint32_t* to, const uint32_t* from, const asim::Bytes& tmp, ASIM_SITE) \
    {                                                                                                            \
        static_assert(dim == 1 || dim == 2, #Name " takes one or two axes");                                     \
        asim::routine(site, "library.broadcast", tmp, dst, src, asim::record(nullptr, dim > 1 ? to[0] : 1, to[dim - 1]), \
                      asim::record(nullptr, dim > 1 ? from[0] : 1, from[dim - 1]), asim::keyword("axis"), axis); \
    }                                                                                                            \
    template <typename T, int32_t dim, int32_t axis, bool isReuseSource = false>                                 \
    void Name(ASIM_LOCAL(dst), ASIM_LOCAL(src), const uint32_t* to, const uint32_t* from, ASIM_SITE)             \
    { Name<T, dim, axis>(dst, src, to, from, asim::stack(site), site); }
ASIM_BROADCAST(Broadcast) ASIM_BROADCAST(BroadCast)

// The vendor's helper also joins axes. Here the routine does that, so the fields describe the shapes as given.
struct BroadcastTiling {
    uint32_t oriRank, rank, dstSize, srcSize, loopNum = 0;
    uint32_t oriSrcShape[9], oriDstShape[9], dstShape[9], dstStride[9], srcStride[10];
};

template <typename T, int constRank = -1, uint32_t* constDstShape = nullptr, uint32_t* constSrcShape = nullptr>
void GetBroadcastTilingInfo(uint32_t rank, const uint32_t* to, const uint32_t* from, bool, BroadcastTiling& t, ASIM_SITE)
{
    if (rank < 1 || rank > 9) asim::refuse(site, "out-of-range", "a broadcast has from 1 to 9 axes");
    t = {rank, rank, 1, 1};
    for (uint32_t axis = rank; axis--;) {
        t.oriSrcShape[axis] = from[axis], t.oriDstShape[axis] = t.dstShape[axis] = to[axis];
        t.dstStride[axis] = t.dstSize, t.srcStride[axis] = from[axis] == to[axis] ? t.srcSize : 0;
        t.dstSize *= to[axis], t.srcSize *= from[axis];
    }
}

template <typename T, int constRank = -1, uint32_t* constDstShape = nullptr, uint32_t* constSrcShape = nullptr,
          bool constSrcInnerPad = false>
void Broadcast(ASIM_LOCAL(dst), ASIM_LOCAL(src), const uint32_t*, const uint32_t*, const BroadcastTiling* t, ASIM_SITE)
{
    const auto shape = [&](const uint32_t* sizes, uint32_t axis) { return axis < t->oriRank ? sizes[axis] : 1; };
#define ASIM_NINE(s) asim::list_of(9), shape(s, 0), shape(s, 1), shape(s, 2), shape(s, 3), shape(s, 4), shape(s, 5), shape(s, 6), shape(s, 7), shape(s, 8)
    asim::issue(site, "library.broadcast", dst, src, ASIM_NINE(t->oriDstShape), ASIM_NINE(t->oriSrcShape));
#undef ASIM_NINE
}

// Pads, transposes and filters

struct PadParams {
    uint16_t leftPad, rightPad;
    int32_t padValue;
    constexpr PadParams() : PadParams(0, 0, 0) {}
    constexpr PadParams(uint16_t left, uint16_t right, int32_t value) : leftPad(left), rightPad(right), padValue(value) {}
};

struct UnPadParams {
    uint16_t leftPad, rightPad;  // the vendor ignores the first
    constexpr UnPadParams() : UnPadParams(0, 0) {}
    constexpr UnPadParams(uint16_t left, uint16_t right) : leftPad(left), rightPad(right) {}
};

template <typename T, typename U>
struct TransDataParams {
    T srcLayout;
    U dstLayout;
};

struct DropOutShapeInfo { uint32_t firstAxis = 0, srcLastAxis = 0, maskLastAxis = 0; };
struct SelectWithBytesMaskShapeInfo { uint32_t firstAxis = 0, srcLastAxis = 0, maskLastAxis = 0; };
constexpr uint32_t DROPOUT_MODE_BYTE_MISALIGN = 1, DROPOUT_MODE_BYTE_ALIGN = 2, DROPOUT_MODE_BIT_ALIGN = 3, DROPOUT_MODE_BIT_MISALIGN = 4;

}  // namespace AscendC

namespace asim {

// Each transpose type keeps its shape in other fields.
inline asim_value transposed_shape(AscendC::TransposeType type, const AscendC::tiling::ConfusionTransposeTiling& t)
{
    const uint32_t kind = uint32_t(type);
    if (kind <= LAST_SWAP) return record(nullptr, t.param1, t.param2, t.param4, t.param3);
    if (kind <= LAST_FROM_NZ) return record(nullptr, t.param1, t.param2, 16 * (kind == SPLIT_TO_NZ ? t.param7 : t.param6), t.param3);
    return kind == MATRIX_TRANSPOSE ? record(nullptr, t.param1, t.param2) : record(nullptr, t.param0, t.param1, t.param2);
}

template <typename Layout>
asim_value sizes_of(const Layout& layout)
{
    return std::apply([](auto... sizes) { return record(nullptr, sizes...); }, layout.GetShape());
}

template <typename T, uint32_t mode>
void drop_out(const Site& site, const Bytes& tmp, const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src,
              const Bytes& mask, float keepProb, const AscendC::DropOutShapeInfo& info)
{
    constexpr bool is_dense = mode == AscendC::DROPOUT_MODE_BYTE_ALIGN || mode == AscendC::DROPOUT_MODE_BIT_ALIGN;
    const uint32_t rows = is_dense ? 1 : info.firstAxis, width = info.srcLastAxis * (is_dense ? info.firstAxis : 1);
    routine(site, "library.drop_out", tmp, dst, src, mask, number(keepProb), record(nullptr, rows, width), keyword("mask_pitch"),
            info.maskLastAxis, keyword("by_bits"), only_if(mode != 0, mode >= AscendC::DROPOUT_MODE_BIT_ALIGN));
}

}  // namespace asim

namespace AscendC {

#define ASIM_TRANSPOSE(Name, space, ...)                                                                         \
    template <typename T>                                                                                        \
    void Name(ASIM_LOCAL(dst), ASIM_LOCAL(src), __VA_ARGS__ TransposeType type, const tiling::ConfusionTransposeTiling& t, ASIM_SITE) \
    { asim::routine(site, "library.transpose", space, dst, src, type, asim::transposed_shape(type, t)); }

#define ASIM_MOVES(TMP, space)                                                                                   \
    template <typename T>                                                                                        \
    void Pad(ASIM_LOCAL(dst), ASIM_LOCAL(src), const PadParams& p, TMP const tiling::PadTiling& t, ASIM_SITE)    \
    {                                                                                                            \
        asim::routine(site, "library.pad", space, dst, src, asim::record(nullptr, t.srcHeight, t.srcWidth), p.leftPad, \
                      p.rightPad, asim::constant(T(p.padValue)), asim::keyword("used"), t.srcOriWidth);          \
    }                                                                                                            \
    template <typename T>                                                                                        \
    void UnPad(ASIM_LOCAL(dst), ASIM_LOCAL(src), const UnPadParams& p, TMP const tiling::UnPadTiling& t, ASIM_SITE) \
    { asim::issue(site, "library.un_pad", dst, src, asim::record(nullptr, t.srcHeight, t.srcWidth), p.rightPad); } \
                                                                                                                 \
    ASIM_TRANSPOSE(Transpose, space, TMP) ASIM_TRANSPOSE(ConfusionTranspose, space, TMP)                         \
                                                                                                                 \
    template <const TransDataConfig& config, typename T, typename From, typename To>                             \
    void TransData(ASIM_LOCAL(dst), ASIM_LOCAL(src), TMP const TransDataParams<From, To>& p, ASIM_SITE)          \
    {                                                                                                            \
        asim::routine(site, "library.trans_data", space, dst, src, asim::format_name(config.srcFormat),          \
                      asim::format_name(config.dstFormat),                                                       \
                      config.srcFormat == DataFormat::NCDHW ? asim::sizes_of(p.srcLayout) : asim::sizes_of(p.dstLayout)); \
    }                                                                                                            \
    template <typename T, bool isInitBitMode = false, uint32_t mode = 0>                                         \
    void DropOut(ASIM_LOCAL(dst), ASIM_LOCAL(src), const asim::Bytes& mask, TMP float keepProb, const DropOutShapeInfo& info, ASIM_SITE) \
    { asim::drop_out<T, mode>(site, space, dst, src, mask, keepProb, info); }
ASIM_WITH_AND_WITHOUT_TMP(ASIM_MOVES)

#define ASIM_SELECT_BYTES(Name, A, B, a_value, b_value)                                                          \
    template <typename T, typename U, bool isReuseMask = true>                                                   \
    void Name(ASIM_LOCAL(dst), A, B, ASIM_LOCAL_U(mask), const asim::Bytes& tmp, const SelectWithBytesMaskShapeInfo& info, ASIM_SITE) \
    {                                                                                                            \
        asim::routine(site, "library.select_with_bytes_mask", tmp, dst, a_value, b_value, mask,                  \
                      asim::record(nullptr, info.firstAxis, info.srcLastAxis), asim::keyword("mask_pitch"), info.maskLastAxis); \
    }
#define ASIM_SELECTS_BYTES(Name) \
    ASIM_SELECT_BYTES(Name, ASIM_LOCAL(a), T b, a, asim::constant(b)) ASIM_SELECT_BYTES(Name, T a, ASIM_LOCAL(b), asim::constant(a), b)
ASIM_SELECTS_BYTES(Select) ASIM_SELECTS_BYTES(SelectWithBytesMask)

}  // namespace AscendC
