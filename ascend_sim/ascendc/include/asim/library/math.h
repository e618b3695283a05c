// The library's elementwise calls.
#pragma once

#include "asim/library/common.h"

namespace AscendC {

template <typename T, bool isReuseSource = false>
void Sigmoid(const LocalTensor<T>& dst, const LocalTensor<T>& src, const asim::Bytes& tmp, uint32_t count, ASIM_SITE)
{
    asim::routine(site, "library.sigmoid", tmp, dst, src, count);
}

template <typename T, bool isReuseSource = false>
void Sigmoid(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, ASIM_SITE)
{
    Sigmoid<T, isReuseSource>(dst, src, asim::stack(site), count, site);
}

}  // namespace AscendC
