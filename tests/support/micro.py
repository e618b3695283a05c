"""Runs a few micro calls on a 950, for directed tests."""

import numpy as np

import ascend_sim as sim
from ascend_sim import kernel, micro

DEVICE = sim.Device("Ascend950PR_9589", threads=1)


def run(function, *arrays, scalars=(), ctrl=None, device=DEVICE, blocks=1, **options):
    """Call a vector function on copies of the arrays in UB, and return what they then hold."""
    function = function if hasattr(function, "__wrapped__") else micro.vector_function(function)

    def body(*tensors):
        for bit, value in (ctrl or {}).items():
            kernel.set_ctrl_spr(bit, bit, value)
        size = [tensor.size // blocks for tensor in tensors]
        tensors = [tensor[kernel.get_block_idx() * n :] for tensor, n in zip(tensors, size, strict=True)]
        buffers = [kernel.alloc(tensor.dtype, n) for tensor, n in zip(tensors, size, strict=True)]
        for buffer, tensor in zip(buffers, tensors, strict=True):
            kernel.data_copy(buffer, tensor, buffer.size)
        kernel.pipe_barrier("ALL")
        function(*buffers, *scalars)
        kernel.pipe_barrier("ALL")
        for buffer, tensor in zip(buffers, tensors, strict=True):
            kernel.data_copy(tensor, buffer, buffer.size)

    tensors = [device.tensor(array) for array in arrays]
    device.launch(body, blocks, *tensors, **options)
    return [tensor.numpy() for tensor in tensors]


def padded(dtype, values, size=256):
    array = np.zeros(size // np.dtype(dtype).itemsize, dtype)
    array[: len(values)] = values
    return array


def loaded(tensor, **options):
    register = micro.RegTensor(tensor.dtype)
    micro.load_align(register, tensor, **options)
    return register


def evaluate(call, dtype, *operands, active=None, result=None, ctrl=None):
    """The lanes of `dst` after `call(dst, *registers, mask)`. `dst` starts as 9s; `active` lists the mask's lanes."""
    size = np.dtype(dtype).itemsize
    bits = np.zeros(256, bool)
    bits[slice(None, None, size) if active is None else [size * lane for lane in active]] = True

    def body(out, predicate, *sources):
        dst, mask = loaded(out), micro.MaskReg()
        micro.load_align(mask, predicate)
        call(dst, *map(loaded, sources), mask)
        micro.local_mem_bar("VEC_LOAD", "VEC_STORE")
        micro.store_align(out, dst, micro.create_mask(np.uint8))

    out = np.full_like(padded(result or dtype, []), 9)
    return run(body, out, np.packbits(bits, bitorder="little"), *(padded(dtype, x) for x in operands), ctrl=ctrl)[0]
