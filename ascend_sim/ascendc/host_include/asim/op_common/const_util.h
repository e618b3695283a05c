// opbase's readers of an input's integers.
#pragma once

#include "asim/host/contexts.h"
#include "log/log.h"

namespace asim::host {

// Passes each element to `take`. It fails unless the host has them, as integers of 32 or 64 bits.
template <typename Take>
bool read_integers(const gert::Tensor* tensor, Take take)
{
    const auto read = [&](auto example) {
        for (int64_t at = 0; at < tensor->GetShapeSize(); ++at) take(at, tensor->GetData<decltype(example)>()[at]);
        return true;
    };
    switch (tensor && tensor->GetAddr() ? tensor->GetDataType() : ge::DT_UNDEFINED) {
        case ge::DT_INT32: return read(int32_t());
        case ge::DT_UINT32: return read(uint32_t());
        case ge::DT_INT64: return read(int64_t());
        case ge::DT_UINT64: return read(uint64_t());
        default: return false;
    }
}

}  // namespace asim::host

namespace Ops::Base {

using namespace ge;

template <typename Context, typename T>
bool GetConstInt(const Context* context, int64_t input, T& value)
{
    const gert::Tensor* const tensor = context->GetInputTensor(input);
    return asim::host::read_integers(tensor, [&](int64_t at, auto each) { value = at ? value : T(each); }) && tensor->GetSize();
}

template <typename Context>
bool GetConstIntToShape(const Context* context, int64_t input, gert::Shape& shape)
{
    shape.SetScalar();
    return asim::host::read_integers(context->GetInputTensor(input), [&](int64_t, int64_t dim) { shape.AppendDim(dim); });
}

}  // namespace Ops::Base
