"""RMS norm of float16 rows, quantised to int8: round(x / rms(x) * gamma * scale). It computes in float32."""

import numpy as np

import ascend_sim as sim
from ascend_sim import kernel

EPSILON = 1e-6


def normalise(dst, src, gamma, scale, width, scratch):
    wide, squares, work, narrow = scratch
    kernel.cast(wide, src, "CAST_NONE", width)
    kernel.mul(squares, wide, wide, width)
    kernel.reduce_sum(squares, squares, work, width)
    # The compiler adds the flags to and from the scalar unit.
    factor = scale / np.sqrt(squares.get_value(0) / width + EPSILON)
    kernel.muls(wide, wide, factor, width)
    kernel.mul(wide, wide, gamma, width)
    kernel.cast(narrow, wide, "CAST_RINT", width)  # there is no cast from float32 straight to int8
    kernel.cast(dst, narrow, "CAST_RINT", width)


def rms_norm_kernel(y, x, gamma, scale):
    width = gamma.size
    weights = kernel.alloc(np.float32, width)
    scratch = [kernel.alloc(dtype, width) for dtype in (np.float32, np.float32, np.float32, np.float16)]
    kernel.data_copy_pad(weights, gamma, width)
    kernel.set_flag("MTE2_V")
    kernel.wait_flag("MTE2_V")

    pipe = kernel.TPipe()
    inputs, outputs = kernel.TQue("VECIN"), kernel.TQue("VECOUT")
    pipe.init_buffer(inputs, 2, 2 * width)
    pipe.init_buffer(outputs, 2, width)

    for start in range(kernel.get_block_idx() * width, x.size, kernel.get_block_num() * width):
        src = inputs.alloc_tensor(np.float16)
        kernel.data_copy_pad(src, x[start:], width)
        inputs.en_que(src)

        src, dst = inputs.de_que(), outputs.alloc_tensor(np.int8)
        normalise(dst, src, weights, scale, width, scratch)
        outputs.en_que(dst)
        inputs.free_tensor(src)

        dst = outputs.de_que()
        kernel.data_copy_pad(y[start:], dst, width)
        outputs.free_tensor(dst)


def rms_norm_int8(dev, x, gamma, scale, blocks=40):
    """A row and its scratch space must fit in UB, which allows about 7,800 columns."""
    y = dev.empty(x.shape, np.int8)
    return y, dev.launch(rms_norm_kernel, min(blocks, x.shape[0]), y, x, gamma, scale)


def main():
    dev, rng, scale = sim.Device("Ascend910B4"), np.random.default_rng(0), 40.0
    x = rng.standard_normal((200, 1001)).astype(np.float16)
    gamma = rng.uniform(0.5, 1.5, 1001).astype(np.float32)
    y, task = rms_norm_int8(dev, dev.tensor(x), dev.tensor(gamma), scale)
    wide = x.astype(np.float64)
    exact = wide / np.sqrt((wide * wide).mean(axis=1, keepdims=True) + EPSILON) * gamma * scale
    # Half a step for int8, and half of float16's step of 1/16 on the way there.
    np.testing.assert_allclose(y.numpy(), exact.clip(-128, 127), rtol=1e-6, atol=1 / 2 + 1 / 32)
    print(f"RMS norm of {x.shape[0]} rows of {x.shape[1]:,} float16, to int8: {task.cycles:,} cycles")


if __name__ == "__main__":
    main()
