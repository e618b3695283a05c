"""The calls that make a Matmul compute. A cube core does the work itself, and a vector core has its cube core do it."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ascend_sim import kernel
from ascend_sim.dtypes import dtype_of
from ascend_sim.isa import cube
from ascend_sim.isa.enums import Memory
from ascend_sim.launch._arguments import whole
from ascend_sim.launch.block import current_block
from ascend_sim.launch.scheduler import BarrierRound
from ascend_sim.launch.tensors import GlobalTensor, KernelTensor, LocalTensor, memory_of
from ascend_sim.library._common import refusal, routine
from ascend_sim.library._matmul import results, service, staging
from ascend_sim.library._matmul.batches import Batch
from ascend_sim.library._matmul.cube_side import cube_side
from ascend_sim.library._matmul.memories import hand_over
from ascend_sim.library._matmul.problems import Place, Problem, Tile
from ascend_sim.library._matmul.records import MatmulConfig, MatmulType
from ascend_sim.library._matmul.results import Output
from ascend_sim.library._matmul.service import Work
from ascend_sim.library._matmul.settings import Settings, method
from ascend_sim.library._matmul.staging import Staging

__all__ = ["Matmul", "matmul_clients"]

_Term = tuple[Problem, Tile]


class _Promise(NamedTuple):
    """A result that the server leaves in the workspace of `set_workspace`."""

    reply: BarrierRound | None
    offset: int
    size: int


def _multiply(terms: Sequence[_Term]) -> None:
    for index, (p, tile) in enumerate(terms):
        cube_side().multiply(p, tile, adds=index > 0, is_last=index + 1 == len(terms))


def _drain(p: Problem, tile: Tile, out: Output) -> None:
    has_room = p.has_scale_vector or not isinstance(out.scale, Place)
    cube_side().drain(p if has_room else dataclasses.replace(p, has_scale_vector=True), tile, out)


def _compute(products: Sequence[Problem], out: Output, tiles: Sequence[Tile]) -> None:
    """Write the sum of some products of one shape."""
    t = products[0].tiling
    for index, tile in enumerate(tiles):
        _multiply([(p, tile) for p in products])
        _drain(products[0], tile, out.after(index * t.base_m * t.base_n) if out.pitch is None else out)


class Matmul(Settings):
    """C = A @ B + bias on one core, a tile of `base_m` by `base_n` at a time. Make it inside the kernel."""

    def __init__(
        self, a: MatmulType, b: MatmulType, c: MatmulType, bias: MatmulType | None = None,
        config: MatmulConfig | None = None,
    ) -> None:  # fmt: skip
        super().__init__(a, b, c, bias, config)
        self._is_registered = False
        self._terms: list[_Term] = []
        self._promises: collections.deque[_Promise] = collections.deque()
        self._unawaited: collections.deque[BarrierRound] = collections.deque()

    def _enrol(self, shared: Staging, is_served: bool) -> bool:
        """Return whether the cube core only serves. With two masters it runs the kernel's code too."""
        self._staging, self._is_registered = shared, is_served
        return not self._config.enable_mix_dual_master

    @property
    def _is_client(self) -> bool:
        return self._is_registered and not current_block().place.is_cube

    def _submit(self, work: Sequence[Work], *, ahead: Sequence[Work] = (), replies: bool = False) -> list[BarrierRound]:
        """A vector core that is no client skips the work, as it does every call for the cube."""
        is_joint = self._config.enable_mix_dual_master or (self._types.a.ib_share and self._types.b.ib_share)
        if self._is_client:
            return service.post(work, ahead=ahead, wants_replies=replies, is_joint=is_joint)
        if self._is_registered:
            service.serve_next(work)
        elif current_block().place.is_cube:
            for piece in work:
                piece()
        return []

    def _start(self, generation: int = 0, batches: tuple[int, int] = (1, 1)) -> Problem:
        p = self._describe(generation, batches)
        if self._is_client:
            self._given.pop("the bias", None)
        return p

    def _output(self, p: Problem, place: Place, atomic: int, pitch: int | None) -> Output:
        sub_block = current_block().place.sub_block if self._is_client else self._sub_block
        sub_block *= place.memory is Memory.UB
        return Output(place, pitch, whole(atomic, "the atomic mode", 3), self._scale, sub_block, self._copy_out)

    def _pitch(self, p: Problem, is_sequential: bool) -> int | None:
        rows, columns = self._whole.m, self._whole.kc or self._whole.n
        return None if is_sequential else results.pitch_for(p, rows, columns, is_padded=False)

    @contextlib.contextmanager
    def _destination(self, dst: KernelTensor, count: int) -> Iterator[Place]:
        """Where the cube core is to write `count` elements for `dst`. The body waits for it, if `dst` is local."""
        block, place = current_block(), Place.of(dst)
        if place.memory is not Memory.UB or not block.place.is_vector:
            yield place
        elif block.place.is_cube:
            kernel.pipe_barrier("ALL")
            yield place
            kernel.pipe_barrier("ALL")
        elif not self._is_client or cube.has(block.host.chip, "fixpipe_3510"):
            staging.after_own_work()
            yield place
        else:
            area = self._staging.area((id(self), "C"), dtype_of(dst), count)
            staging.after_own_work()
            yield Place.of(area)
            staging.fetch(dst, area, count)

    def _finish(self, replies: list[BarrierRound], *, waits: bool) -> None:
        for reply in replies:
            if waits:
                service.await_reply(reply)
            else:
                self._unawaited.append(reply)

    @method
    def iterate(self, partial_sum: bool = False, into: LocalTensor | None = None, *, sync: bool = True) -> bool:
        """Compute the next tile, if there is one. With `partial_sum` it is added to the last.

        With `into`, a tensor in CO1, a cube core leaves the sums there for the kernel's own Fixpipe and flags.
        Without `sync`, a client's first call has all the tiles written to the tensor of `set_workspace`.
        """
        if self._config.enable_mix_dual_master:
            raise refusal("with enable_mix_dual_master, a Matmul has only IterateAll")
        if into is not None and self._is_client:
            raise refusal("only a cube core can compute into its own tensor in CO1; define ASCENDC_CUBE_ONLY")
        is_new = self._problem is None
        p = self._problem = self._problem or self._start(len(self._terms) * partial_sum)
        if self._config.template == "SPECIAL_MDL" and p.tiling.step_n > 1:
            raise refusal("the simulator's SpecialMDL has only IterateAll if step_n is over 1", "unsupported")
        is_buffered = self._is_client and not sync and self._results is not None
        if self._tiles is None:
            self._tiles = p.tiles()
            self._promises.clear()
            if is_buffered:
                self._promise_tiles(p, partial_sum)
        tile = next(self._tiles, None)
        if tile is None:
            return False
        if partial_sum and into is None and not self._terms:
            raise refusal("a partial sum adds to the last tile, but this Matmul has computed none")
        self._terms = [*self._terms * (partial_sum and self._is_client), (p, tile)]
        if not self._is_client:
            self._submit([lambda: cube_side().multiply(p, tile, adds=partial_sum, into=into)])
        elif is_new and not is_buffered:
            self._submit([])
        return True

    def _promise_tiles(self, p: Problem, partial_sum: bool) -> None:
        if partial_sum:
            raise refusal("the simulator's asynchronous Iterate has no partial sums", "unsupported")
        out, size = self._output(p, Place.of(self._workspace()), 0, None), p.tiling.base_m * p.tiling.base_n
        tiles = list(p.tiles())
        work = [functools.partial(_compute, [p], out.after(at * size), [tile]) for at, tile in enumerate(tiles)]
        for at, reply in enumerate(self._submit(work, replies=True)):
            self._promises.append(_Promise(reply, at * size, results.end_of(p, tiles[at], out.place.memory, None)))

    def _workspace(self) -> GlobalTensor:
        if self._results is None:
            raise refusal("this call leaves its results in a workspace; call SetWorkspace first")
        return self._results

    def _keep_promise(self, dst: KernelTensor | None) -> GlobalTensor:
        if not self._promises:
            raise refusal("this Matmul has no asynchronous result to give")
        reply, offset, count = self._promises.popleft()
        if reply is not None:
            service.await_reply(reply)
        result = self._workspace()[offset:]
        if dst is not None and memory_of(dst) is not Memory.UB:
            raise refusal("an asynchronous result can be copied only to UB", "wrong-memory")
        if dst is not None:
            hand_over("V_MTE2")
            hand_over("MTE3_MTE2")
            staging.fetch(dst, result, count)
        return result

    @method
    def get_tensor_c(
        self, dst: KernelTensor | None = None, atomic: int = 0, sequential: bool = False
    ) -> GlobalTensor | None:
        """Write the tile to its place in C, or with `sequential` to the start of `dst`, with no gaps.

        `atomic` 1, 2 and 3 add, and keep the larger or the smaller value. After an asynchronous `iterate`, this waits
        for the tile and returns where it is in the workspace.
        """
        if self._promises or dst is None:
            return self._keep_promise(dst)
        if not self._terms:
            raise refusal("this Matmul has no tile to give; call Iterate first")
        terms = self._terms
        p, tile = terms[-1]
        pitch = self._pitch(p, sequential)
        with self._destination(dst, results.end_of(p, tile, Memory.GM, pitch)) as place:
            drain = functools.partial(_drain, p, tile, self._output(p, place, atomic, pitch))
            self._finish(self._submit([drain], ahead=[lambda: _multiply(terms)], replies=True), waits=True)
        return None

    @method
    def iterate_all(
        self, dst: KernelTensor, atomic: int = 0, sequential: bool = False, *, sync: bool = True, wait: bool = False
    ) -> None:
        """Compute and write every tile. Without `sync`, a client goes on, and with `wait` may `wait_iterate_all`."""
        p = self._start()
        self._restart()
        tiles, pitch, size = list(p.tiles()), self._pitch(p, sequential), p.tiling.base_m * p.tiling.base_n
        count = results.end_of(p, tiles[-1], Memory.GM, pitch) + (len(tiles) - 1) * size * sequential
        is_staged = memory_of(dst) is Memory.UB and not cube.has(current_block().host.chip, "fixpipe_3510")
        with self._destination(dst, count) as place:
            work = functools.partial(_compute, [p], self._output(p, place, atomic, pitch), tiles)
            self._end_call([work], sync=sync, wait=wait, is_staged=is_staged)

    def _end_call(self, work: Sequence[Work], *, sync: bool, wait: bool, is_staged: bool = False) -> None:
        replies = self._submit(work, replies=sync or wait or is_staged)
        self._finish(replies * is_staged, waits=True)
        self._finish(replies * (wait if not sync else not is_staged), waits=sync)

    @method
    def skip_iterate_all(self, *, sync: bool = True, wait: bool = False) -> None:
        """The vendor's fakeMsg: take this client's turn, with no work."""
        self._end_call([lambda: None], sync=sync, wait=wait)

    @method
    def wait_iterate_all(self) -> None:
        """Wait for the oldest asynchronous call that was given `wait`."""
        if self._is_client:
            if not self._unawaited:
                raise refusal("no asynchronous call of this Matmul has asked to be waited for", "deadlock")
            service.await_reply(self._unawaited.popleft())

    wait_iterate_batch = wait_iterate_all

    def _batch_work(self, batch: Batch, loop: int, out: Output) -> Work:
        sums = list(batch.sums(loop))

        def work() -> None:
            for offset, products in sums:
                _compute(products, out.after(offset), list(products[0].tiles()))

        return work

    @method
    def iterate_batch(
        self, dst: KernelTensor, batch_a: int, batch_b: int, stride_a: int = 0, stride_b: int = 0, atomic: int = 0, *,
        sync: bool = True, wait: bool = False,
    ) -> None:  # fmt: skip
        """Compute a batch of products. A stride of 0 is the one that the layout implies."""
        p = self._start(0, (batch_a, batch_b))
        self._restart()
        batch = Batch(p, (batch_a, batch_b), (stride_a, stride_b), memory_of(dst))
        is_local = memory_of(dst) is Memory.UB
        with self._destination(dst, batch.span) as place:
            work = self._batch_work(batch, 0, self._output(p, place, atomic, batch.c.pitch))
            self._end_call([work], sync=sync, wait=wait, is_staged=is_local)

    @method
    def iterate_n_batch(
        self, loops: int, batch_a: int, batch_b: int, stride_a: int = 0, stride_b: int = 0, atomic: int = 0, *,
        sync: bool = True, wait: bool = False,
    ) -> None:  # fmt: skip
        """`loops` batches in a row, into the tensor of `set_workspace`. `get_tensor_c` gives each asynchronous one."""
        p = self._start(0, (loops * batch_a, loops * batch_b))
        self._restart()
        batch = Batch(p, (batch_a, batch_b), (stride_a, stride_b), Memory.GM)
        out = self._output(p, Place.of(self._workspace()), atomic, batch.c.pitch)
        replies = self._submit([self._batch_work(batch, loop, out) for loop in range(loops)], replies=True)
        self._promises.clear()
        if sync or wait:
            self._finish(replies[-1:], waits=sync)
            return
        for loop in range(loops):
            self._promises.append(
                _Promise(replies[loop] if replies else None, batch.c.start(loop * batch.size), batch.span)
            )

    @method
    def end(self) -> None:
        """Forget the tiles so far."""
        self._restart()


@routine(name="REGIST_MATMUL_OBJ")
def register(workspace: GlobalTensor | None, objects: Sequence[Matmul], *, is_cube_only: bool = False) -> bool:
    """Return whether this core is to run the code that uses the objects. A server returns when its clients leave."""
    block = current_block()
    layout, shared = block.host.layout, Staging(workspace)
    if not layout.cubes and not layout.is_coupled:
        raise refusal("a Matmul needs a cube core, but this is a vector kernel; declare it as cube or as mix(1, 2)")
    is_served = layout.is_mixed and not is_cube_only
    has_server = all([each._enrol(shared, is_served) for each in objects])  # noqa: SLF001, C419
    if not is_served or not has_server:
        return block.place.is_cube or is_served
    if block.place.is_cube:
        service.serve()
    else:
        block.copy_to_l1 = shared.copy_to_l1
    return block.place.is_vector


def unregister() -> None:
    block = current_block()
    if block.copy_to_l1 is not None:
        block.copy_to_l1 = None
        service.leave()


@contextlib.contextmanager
def matmul_clients(*objects: Matmul, workspace: GlobalTensor | None = None) -> Iterator[bool]:
    """The vendor's REGIST_MATMUL_OBJ. It gives True to the cores that are to use the objects.

    In a mixed kernel those are the vector cores. The cube core serves them until both have left the `with` statement.
    """
    yield register(workspace, objects)
    unregister()
