// opbase's shape functions for elementwise and broadcasting operators.
#pragma once

#include "asim/host/contexts.h"
#include "log/log.h"

namespace Ops::Base {

inline ge::graphStatus InferShape4Elewise(gert::InferShapeContext* context)
{
    OP_CHECK_NULL_WITH_CONTEXT(context, context->GetInputShape(0));
    OP_CHECK_NULL_WITH_CONTEXT(context, context->GetOutputShape(0));
    *context->GetOutputShape(0) = *context->GetInputShape(0);
    return ge::GRAPH_SUCCESS;
}

inline bool BroadcastShape(const std::vector<const gert::Shape*>& shapes, gert::Shape* result)
{
    std::vector<int64_t> last_first;
    for (const gert::Shape* shape : shapes) {
        last_first.resize(std::max(last_first.size(), shape->GetDimNum()), 1);
        for (size_t at = 0; at < shape->GetDimNum(); ++at) {
            const int64_t dim = shape->GetDim(shape->GetDimNum() - 1 - at);
            if (last_first[at] == 1) last_first[at] = dim;
            OP_CHECK_IF(dim != 1 && dim != last_first[at], OP_LOGE("", "%s cannot be broadcast", ToString(shapes).c_str()), return false);
        }
    }
    for (result->SetScalar(); !last_first.empty(); last_first.pop_back()) result->AppendDim(last_first.back());
    return true;
}

inline bool BroadcastShape(const gert::Shape* a, const gert::Shape* b, gert::Shape* result) { return BroadcastShape({a, b}, result); }

inline ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context, size_t inputs)
{
    std::vector<const gert::Shape*> shapes;
    for (size_t input = 0; input < inputs; ++input) {
        OP_CHECK_NULL_WITH_CONTEXT(context, context->GetInputShape(input));
        shapes.push_back(context->GetInputShape(input));
    }
    return BroadcastShape(shapes, context->GetOutputShape(0)) ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
}

inline ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context) { return InferShape4Broadcast(context, 2); }

}  // namespace Ops::Base
