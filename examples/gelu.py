"""GELU as x / (1 + exp(c * (x + a * x**3))), fused: each register is loaded once and stored once."""

import numpy as np

import ascend_sim as sim
from ascend_sim import kernel, micro

TILE = 8192
LANES = 64
CUBIC = 0.044715
SCALE = -1.595769122  # -2 * sqrt(2 / pi)


@micro.vector_function
def gelu_tile(dst, src, count):
    x, t = micro.RegTensor(np.float32), micro.RegTensor(np.float32)
    for at in range(0, count, LANES):
        mask = micro.update_mask(np.float32, count - at)
        micro.load_align(x, src[at:])
        micro.mul(t, x, x, mask)
        micro.mul(t, t, x, mask)
        micro.muls(t, t, CUBIC, mask)
        micro.add(t, t, x, mask)
        micro.muls(t, t, SCALE, mask)
        micro.exp(t, t, mask)
        micro.adds(t, t, 1.0, mask)
        micro.div(t, x, t, mask)
        micro.store_align(dst[at:], t, mask)


def gelu_kernel(y, x):
    pipe = kernel.TPipe()
    inputs, outputs = kernel.TQue("VECIN"), kernel.TQue("VECOUT")
    pipe.init_buffer(inputs, 2, 4 * TILE)
    pipe.init_buffer(outputs, 2, 4 * TILE)

    for start in range(kernel.get_block_idx() * TILE, x.size, kernel.get_block_num() * TILE):
        count = min(TILE, x.size - start)
        src = inputs.alloc_tensor(np.float32)
        kernel.data_copy_pad(src, x[start:], count)
        inputs.en_que(src)

        src, dst = inputs.de_que(), outputs.alloc_tensor(np.float32)
        gelu_tile(dst, src, count)
        outputs.en_que(dst)
        inputs.free_tensor(src)

        dst = outputs.de_que()
        kernel.data_copy_pad(y[start:], dst, count)
        outputs.free_tensor(dst)


def gelu(dev, x, blocks=64):
    y = dev.empty(x.shape, np.float32)
    return y, dev.launch(gelu_kernel, min(blocks, -(-x.size // TILE)), y, x)


def main():
    dev = sim.Device("Ascend950PR_9589")
    x = np.random.default_rng(0).standard_normal(1_000_003, np.float32)
    y, task = gelu(dev, dev.tensor(x))
    np.testing.assert_allclose(y.numpy(), x / (1 + np.exp(SCALE * (x + CUBIC * x * x * x))), rtol=1e-5)
    print(f"GELU of {x.size:,} float32: {task.cycles:,} cycles")


if __name__ == "__main__":
    main()
