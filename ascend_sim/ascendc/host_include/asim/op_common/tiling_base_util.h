// opbase's small helpers for tiling functions.
#pragma once

#include "asim/host/platform.h"
#include "asim/host/registry.h"

namespace Ops::Base {

inline bool IsRegbaseSocVersion(const gert::ExtendedKernelContext*) { return asim::chip_fact("family.has_micro_api"); }

inline const gert::Shape& EnsureNotScalar(const gert::Shape& shape)
{
    static const gert::Shape one = {1};
    return shape.IsScalar() ? one : shape;
}

}  // namespace Ops::Base
