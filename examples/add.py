"""z = x + y with double buffering, in the tensor-level calls that every chip has."""

import sys

import numpy as np

import ascend_sim as sim
from ascend_sim import kernel

TILE = 4096
BLOCK = 8  # float32 elements in 32 bytes


def tiles(first, end):
    """The oldest chips move only whole blocks, so a ragged tail is one more block that ends where the data does."""
    whole = end - end % BLOCK
    for start in range(first, whole, TILE):
        yield start, min(TILE, whole - start)
    if whole < end:
        yield max(end - BLOCK, 0), min(BLOCK, end)


def add_kernel(z, x, y):
    pipe = kernel.TPipe()
    x_queue, y_queue, z_queue = kernel.TQue("VECIN"), kernel.TQue("VECIN"), kernel.TQue("VECOUT")
    pipe.init_buffer(x_queue, 2, 4 * TILE)
    pipe.init_buffer(y_queue, 2, 4 * TILE)
    pipe.init_buffer(z_queue, 2, 4 * TILE)

    share = x.size // kernel.get_block_num() // BLOCK * BLOCK
    first = kernel.get_block_idx() * share
    end = x.size if kernel.get_block_idx() == kernel.get_block_num() - 1 else first + share
    copy = kernel.data_copy if x.size >= BLOCK else kernel.data_copy_pad

    for start, count in tiles(first, end):
        for queue, source in ((x_queue, x), (y_queue, y)):
            tile = queue.alloc_tensor(np.float32)
            copy(tile, source[start:], count)
            queue.en_que(tile)

        x_tile, y_tile, z_tile = x_queue.de_que(), y_queue.de_que(), z_queue.alloc_tensor(np.float32)
        kernel.add(z_tile, x_tile, y_tile, count)
        z_queue.en_que(z_tile)
        x_queue.free_tensor(x_tile)
        y_queue.free_tensor(y_tile)

        z_tile = z_queue.de_que()
        if start % BLOCK:
            kernel.pipe_barrier("MTE3")  # this store overlaps the one before
        copy(z[start:], z_tile, count)
        z_queue.free_tensor(z_tile)


def add(dev, x, y, blocks=8):
    """Fewer than eight elements take data_copy_pad, which the 910A and the 310P lack."""
    z = dev.empty(x.shape, np.float32)
    return z, dev.launch(add_kernel, min(blocks, -(-x.size // TILE)), z, x, y)


def main(soc="Ascend910B4"):
    dev = sim.Device(soc)
    x, y = np.random.default_rng(0).standard_normal((2, 200_003), np.float32)
    z, task = add(dev, dev.tensor(x), dev.tensor(y))
    np.testing.assert_array_equal(z.numpy(), x + y)
    print(f"add of {x.size:,} float32 on {soc}: {task.cycles:,} cycles")


if __name__ == "__main__":
    main(*sys.argv[1:])
