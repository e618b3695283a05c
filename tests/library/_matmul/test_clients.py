"""Vector cores as Matmul's clients: each multiplies its own 64 rows of A."""

import numpy as np
import pytest
from support.kernel import A2, REGISTERS, device, flag

import ascend_sim as sim
from ascend_sim import kernel
from ascend_sim.library import Matmul, MatmulTilingOptions, MatmulType, get_matmul_tiling, matmul_clients

A, B = (np.random.default_rng(0).integers(-3, 4, shape).astype("f2") for shape in ((256, 48), (48, 32)))
C, SHARE, TILE = A.astype("f4") @ B, 64 * 32, 16 * 32
both_chips = pytest.mark.parametrize("soc", [A2, REGISTERS])


def launch(soc, body, blocks=2, a_format="ND", is_shared=False):
    """Call `body(matmul, c, a, spare)` with a client's rows of each."""
    types = (
        MatmulType("f2", format=a_format, ib_share=is_shared),
        MatmulType("f2", ib_share=is_shared),
        MatmulType("f4"),
    )
    tiling = get_matmul_tiling(soc, (64, 32, 48), *types, options=MatmulTilingOptions(fix_split=(16, 32, 16)))

    @kernel.mix(1, 2)
    def clients(c, a, b, spare, workspace):
        matmul = Matmul(*types)
        with matmul_clients(matmul, workspace=workspace) as is_client:
            if is_client:
                index = kernel.get_block_idx()
                matmul.init(tiling)
                matmul.set_tensor_a(a[index * 64 * 48 :])
                matmul.set_tensor_b(b)
                body(matmul, c[index * SHARE :], a[index * 64 * 48 :], spare[index * SHARE :])

    dev = device(soc)
    c, spare, workspace = dev.tensor(0 * C), dev.empty(C.size, "f4"), dev.empty(1 << 17, "u1")
    task = dev.launch(clients, blocks, c, dev.tensor(A), dev.tensor(B), spare, workspace)
    return c.numpy(), task


def by_tiles(matmul, c, a, spare, sync=True):
    tile, start = kernel.alloc("f4", TILE), 0
    matmul.set_workspace(spare)
    while matmul.iterate(sync=sync):
        matmul.get_tensor_c(tile, sequential=True)
        kernel.adds(tile, tile, 0, TILE)
        flag("V_MTE3")
        kernel.data_copy(c[start:], tile, TILE)
        start += TILE


def asynchronously(matmul, c, a, spare):
    by_tiles(matmul, c, a, spare, sync=False)


def from_ub(matmul, c, a, spare):
    rows = kernel.alloc("f2", 64 * 48)
    kernel.data_copy(rows, a, rows.size)
    matmul.set_tensor_a(rows)
    matmul.iterate_all(c)


def from_tscm(matmul, c, a, spare):
    queue = kernel.TQue("TSCM")
    kernel.TPipe().init_buffer(queue, 1, 2 * 64 * 48)
    rows = queue.alloc_tensor("f2")
    kernel.data_copy(rows, a, kernel.Nd2NzParams(1, 64, 48, 0, 48, 64, 1, 0))
    kernel.sync_all()  # both copies come before either product
    matmul.set_tensor_a(rows)
    matmul.iterate_all(c)
    queue.free_tensor(rows)


def through_memory(matmul, c, a, spare, waits=True):
    matmul.iterate_all(spare, sync=False, wait=waits)
    if waits:
        matmul.wait_iterate_all()
    rows = kernel.alloc("f4", SHARE)
    kernel.data_copy(rows, spare, SHARE)
    flag("MTE2_MTE3")
    kernel.data_copy(c, rows, SHARE)


@both_chips
@pytest.mark.parametrize("body", [by_tiles, asynchronously, from_ub, from_tscm, through_memory])
def test_values(soc, body):
    c, task = launch(soc, body)
    np.testing.assert_array_equal(c, C)
    assert any(cycles for pipe, cycles in task.pipe_cycles.items() if pipe.endswith("M"))


@both_chips
def test_a_result_that_is_not_waited_for_is_a_finding(soc):
    with pytest.raises(sim.KernelError) as caught:
        launch(soc, lambda *arguments: through_memory(*arguments, waits=False))
    assert caught.value.kind in ("cross-block", "uninitialised")


def test_shared_operands_are_multiplied_once():
    c, _ = launch(A2, lambda matmul, c, *_: matmul.iterate_all(c), blocks=1, is_shared=True)
    np.testing.assert_array_equal(c[:128], np.vstack([C[:64], 0 * C[:64]]))


def test_the_server_alternates_between_its_clients():
    def slowly(matmul, c, a, spare, clients=2):
        tile = kernel.alloc("f4", 16 * TILE)
        while kernel.get_sub_block_idx() < clients and matmul.iterate():
            matmul.get_tensor_c(c)
            for _ in range(20):
                kernel.duplicate(tile, 0, tile.size)
                kernel.pipe_barrier("ALL")

    one, two = (launch(A2, body, 1)[1].cycles for body in (lambda *arguments: slowly(*arguments, clients=1), slowly))
    assert two < 1.2 * one


def test_a_client_that_never_registers_is_a_deadlock():
    @kernel.mix(1, 2)
    def leaves_early():
        if not (kernel.is_aiv() and kernel.get_sub_block_idx()):
            with matmul_clients(Matmul(*[MatmulType("f2")] * 3)):
                pass

    with pytest.raises(sim.KernelError, match="Matmul's server waits for AIV block 1, which ends"):
        device().launch(leaves_early, 1)
