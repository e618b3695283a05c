// opbase's helpers for shapes that are not fully known.
#pragma once

#include "asim/host/tensors.h"

namespace Ops::Base {

inline void SetUnknownRank(gert::Shape& shape) { shape = {ge::UNKNOWN_DIM_NUM}; }
inline bool IsUnknownRank(const gert::Shape& shape) { return shape == gert::Shape{ge::UNKNOWN_DIM_NUM}; }
inline bool IsUnknownShape(const gert::Shape& shape) { return std::count(&shape[0], &shape[0] + shape.GetDimNum(), ge::UNKNOWN_DIM); }
inline bool CheckAxisBounds(int64_t rank, int64_t axis) { return !axis || (-rank <= axis && axis < rank); }

inline void SetUnknownShape(int64_t rank, gert::Shape& shape)
{
    for (shape.SetScalar(); rank > 0; --rank) shape.AppendDim(ge::UNKNOWN_DIM);
}

}  // namespace Ops::Base
