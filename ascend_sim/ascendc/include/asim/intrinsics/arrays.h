// Arrays that a function declares in one of the core's memories, for the Tensor API and the C API.
#pragma once

// rewrite.py turns `__cbuf__ T name[count];` into a call of array_in, and drops these markers elsewhere.
#undef __ubuf__
#undef __cbuf__
#undef __ca__
#undef __cb__
#undef __cc__
#undef __fbuf__
#define __ubuf__ __asim_in_VECCALC__
#define __cbuf__ __asim_in_A1__
#define __ca__ __asim_in_A2__
#define __cb__ __asim_in_B2__
#define __cc__ __asim_in_CO1__
#define __fbuf__ __asim_in_C2PIPE2GM__
#define __biasbuf__ __asim_in_C2__

namespace asim {

// `placed` is the block's own variable for this declaration, which may be reached many times.
template <typename Array>
Array& array_in(AscendC::TPosition position, uint64_t& placed, ASIM_SITE)
{
    if (!placed) {
        const asim_result view = ask(site, "kernel.alloc", type<uint8_t>(), sizeof(Array), nullptr, position);
        placed = AscendC::LocalTensor<uint8_t>(view, position).GetPhyAddr(0, site);
    }
    return *reinterpret_cast<Array*>(placed);
}

}  // namespace asim
