"""Softmax of each row, in three passes over registers: the maximum, the exponentials and their sum, the division."""

import numpy as np

import ascend_sim as sim
from ascend_sim import kernel, micro

LANES = 64


@micro.vector_function
def softmax_row(dst, src, width):
    x, largest, total = (micro.RegTensor(np.float32) for _ in range(3))
    every = micro.create_mask(np.float32)

    micro.duplicate(largest, -np.inf)
    for at in range(0, width, LANES):
        micro.load_align(x, src[at:])
        # MERGING keeps the running value in the lanes beyond a ragged tail.
        micro.max(largest, largest, x, micro.update_mask(np.float32, width - at), "MERGING")
    micro.reduce(largest, largest, every, "MAX")
    micro.duplicate(largest, largest, every)

    micro.duplicate(total, 0.0)
    for at in range(0, width, LANES):
        mask = micro.update_mask(np.float32, width - at)
        micro.load_align(x, src[at:])
        micro.exp_sub(x, x, largest, mask)
        micro.add(total, total, x, every)
        micro.store_align(dst[at:], x, mask)
    micro.reduce(total, total, every, "SUM")
    micro.duplicate(total, total, every)

    micro.local_mem_bar("VEC_STORE", "VEC_LOAD")  # the last pass reads what the second stored
    for at in range(0, width, LANES):
        mask = micro.update_mask(np.float32, width - at)
        micro.load_align(x, dst[at:])
        micro.div(x, x, total, mask)
        micro.store_align(dst[at:], x, mask)


def softmax_kernel(y, x, width):
    pipe = kernel.TPipe()
    inputs, outputs = kernel.TQue("VECIN"), kernel.TQue("VECOUT")
    pipe.init_buffer(inputs, 2, 4 * width)
    pipe.init_buffer(outputs, 2, 4 * width)

    for start in range(kernel.get_block_idx() * width, x.size, kernel.get_block_num() * width):
        src = inputs.alloc_tensor(np.float32)
        kernel.data_copy_pad(src, x[start:], width)
        inputs.en_que(src)

        src, dst = inputs.de_que(), outputs.alloc_tensor(np.float32)
        softmax_row(dst, src, width)
        outputs.en_que(dst)
        inputs.free_tensor(src)

        dst = outputs.de_que()
        kernel.data_copy_pad(y[start:], dst, width)
        outputs.free_tensor(dst)


def softmax(dev, x, blocks=64):
    """Four rows must fit in UB, which allows about 15,000 columns."""
    rows, width = x.shape
    y = dev.empty(x.shape, np.float32)
    return y, dev.launch(softmax_kernel, min(blocks, rows), y, x, width)


def main():
    dev = sim.Device("Ascend950PR_9589")
    x = 5 * np.random.default_rng(0).standard_normal((300, 1001), np.float32)
    y, task = softmax(dev, dev.tensor(x))
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    np.testing.assert_allclose(y.numpy(), powers / powers.sum(axis=1, keepdims=True), rtol=1e-5)
    print(f"softmax of {x.shape[0]} rows of {x.shape[1]:,} float32: {task.cycles:,} cycles")


if __name__ == "__main__":
    main()
