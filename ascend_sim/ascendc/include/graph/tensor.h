// The shape that the library's host helpers take.
#pragma once

#include <cstddef>

#include "graph/types.h"

namespace ge {

class Shape {
public:
    Shape() = default;
    explicit Shape(const std::vector<int64_t>& dims) : dims(dims) {}

    size_t GetDimNum() const { return dims.size() == 1 && dims[0] == UNKNOWN_DIM_NUM ? 0 : dims.size(); }
    int64_t GetDim(size_t axis) const { return axis < dims.size() ? dims[axis] : 0; }
    std::vector<int64_t> GetDims() const { return dims; }

    graphStatus SetDim(size_t axis, int64_t dim)
    {
        if (axis >= dims.size()) return GRAPH_FAILED;
        dims[axis] = dim;
        return GRAPH_SUCCESS;
    }

    // Unlike gert::Shape, it gives 0 for a scalar.
    int64_t GetShapeSize() const
    {
        int64_t size = !dims.empty();
        for (const int64_t dim : dims) {
            if (dim < 0) return UNKNOWN_DIM;
            size *= dim;
        }
        return size;
    }

private:
    std::vector<int64_t> dims;
};

}  // namespace ge
