"""Recipes for the fused operators of language models."""

from __future__ import annotations

import math

from ascend_sim import dtypes
from ascend_sim.analysis.replay import attention_sizes
from ascend_sim.analysis.replay.job import Job, nbytes, size
from ascend_sim.errors import invalid_argument
from ascend_sim.integers import ceil_div
from ascend_sim.ops.transformer import attention, products, tokens
from ascend_sim.ops.transformer.products import DEQUANT_PASSES, Product
from ascend_sim.profiling.reading.profiler_csv import TensorDesc
from ascend_sim.profiling.task import Engine
from ascend_sim.runtime.launcher import Cost
from ascend_sim.runtime.tensor import Shape

_EPILOGUE_PASSES = {"gate": 11, "combine": DEQUANT_PASSES + 1}
_WIDTHS = (4, 8, 16, 32)
_MIN_WEIGHT_SIDE = 128  # narrower inputs of a chain are scales, biases and angles


def _append(job: Job, cost: Cost, engine: Engine, *assumed: str) -> None:
    """Add the kernel's task. Its tensors are as large as what it touches, which may be little of a cache."""
    read, written = (
        job.tensor(job.y, (count,), dtypes.UINT8) for count in (cost.demand.read_bytes, cost.demand.written_bytes)
    )
    job.add_task(cost, engine, ((read,), (written,)))
    job.note = f"assumes {' and '.join(assumed)}" if assumed else None


def fused_attention(job: Job, form: str) -> None:
    sizes, assumed = attention_sizes.read(job, form)
    _append(job, attention.cost(job.device.chip, sizes), "AI_CORE", *assumed)
    job.weight_bytes = sizes.cache_bytes * max(sizes.keys - sizes.queries, 0) // sizes.keys  # the earlier steps' keys


def by_token(job: Job, kernel: str) -> None:
    inputs, outputs = ([job.tensor(x) for x in side if size(x)] for side in (job.inputs, job.outputs))
    _append(job, tokens.cost(job.device.chip, kernel, inputs, outputs), "AI_VECTOR_CORE")


def _is_blocked(x: TensorDesc) -> bool:
    return len(x.shape) > 3 and x.shape[-2] == 16 and ("NZ" in x.format or len(x.shape) == 5)


def _matrices(x: TensorDesc) -> Shape:
    """The plain shape, with at least two axes."""
    if _is_blocked(x):
        return *x.shape[:-4], x.shape[-3] * x.shape[-2], x.shape[-4] * x.shape[-1]
    return (1,) * (2 - len(x.shape)) + x.shape


def _product(job: Job, x: TensorDesc, w: TensorDesc, batch: int, rows: int, n: int, k: int) -> Product:
    """The weights' width follows from their bytes, since an int32 or an int8 may pack 4-bit values."""
    dtype, matrix = dtypes.of("int4" if x.dtype == "int32" else x.dtype), _matrices(w)
    bits = 8 * nbytes(w) / (math.prod(matrix[:-2]) * k * n)
    width = min(_WIDTHS, key=lambda each: abs(math.log(bits / each)))
    if not (width / 2 < bits < 2 * width and width <= dtype.bits):
        raise invalid_argument(f"the weights {list(w.shape)} do not turn rows of {k} into rows of {n}")
    is_transposed = any(job.integers("transpose_b", "transpose_x2", "transpose_weight")) or matrix[-2] == n != k
    return Product(
        batch, ceil_div(rows, batch), n, k, dtype, width, dtypes.of(job.y.dtype).nbytes(rows * n),
        (False, is_transposed), tuple(not _is_blocked(each) and "NZ" not in each.format for each in (x, w)),  # type: ignore[arg-type]
    )  # fmt: skip


def _scaled(job: Job, p: Product, rows: int, scales: tuple[TensorDesc, ...]) -> Product:
    """Fixpipe scales each column of integer sums to float16. Anything more needs the vector unit."""
    by_row = any(x.dtype == "float32" and size(x) == rows for x in scales[1:])
    is_scaled = p.dtype.kind == "int" and (by_row or job.y.dtype in ("bfloat16", "float32"))
    groups = max((size(x) // (p.batch * p.n) for x in scales if p.n in x.shape[-2:]), default=1)
    return p._replace(passes=DEQUANT_PASSES * is_scaled, groups=min(max(groups, 1), p.k))


def _depth(x: TensorDesc, axis: int = -1) -> int:
    return _matrices(x)[axis] * (8 if x.dtype == "int32" else 1)


def quantised_matmul(job: Job, _: str) -> None:
    if len(job.inputs) < 2:
        raise invalid_argument("a product needs two inputs")
    (x, w), y = job.inputs[:2], _matrices(job.y)
    is_transposed = any(job.integers("transpose_a", "transpose_x1")) or _matrices(x)[-1] == y[-2] != _matrices(x)[-2]
    batch, rows = math.prod(_matrices(w)[:-2]), math.prod(y[:-1])
    p = _product(job, x, w, batch, rows, y[-1], _depth(x, -2 if is_transposed else -1))
    p = _scaled(job, p._replace(transposed=(is_transposed, p.transposed[1])), rows, job.inputs[2:])
    _append(job, products.cost(job.device, p), "AI_CORE")
    job.weight_bytes = p.weight_bytes


def _spread(p: Product, experts: int, rows: int) -> tuple[Product, list[str]]:
    used = products.experts_in_use(experts, rows)
    assumed = [f"that its {rows} rows are all in use, and spread evenly over {used} of {experts} experts"]
    return p._replace(batch=used, m=ceil_div(rows, used)), assumed * (experts > 1)


def grouped_matmul(job: Job, epilogue: str) -> None:
    """Each operand is one tensor for all the experts, or a list with one for each."""
    matrices = [each for each in job.inputs if len(each.shape) > 1 and size(each) > 1]
    if len(matrices) < 2:
        raise invalid_argument("a grouped product needs activations and weights")
    x, y = matrices[0], _matrices(job.y)
    results = [each for each in job.outputs if each.shape[-1:] == job.y.shape[-1:] and each.dtype == job.y.dtype]
    is_listed = len(matrices) >= 2 * len(results) > 2
    w = matrices[len(results) if is_listed else 1]
    if len(y) == 3 and len(_matrices(w)) == len(x.shape) == 2 and not is_listed:  # the weights' gradient
        depth = ceil_div(size(x), y[0] * y[1])
        p = Product(*y, depth, dtypes.of(x.dtype), dtypes.of(x.dtype).bits, nbytes(job.y), (True, False))
        _append(job, products.cost(job.device, p), "AI_CORE", f"{depth} rows for each expert")
        job.weight_bytes = 0
        return
    experts = math.prod(_matrices(w)[:-2]) * sum(each == w for each in matrices[len(results) if is_listed else 1 :])
    rows = sum(math.prod(_matrices(each)[:-1]) for each in matrices[: len(results) if is_listed else 1])
    p = _product(job, x, w, experts, rows, y[-1] * (2 if epilogue == "gate" else 1), _depth(x))
    scales = tuple(each for each in job.inputs[2:] if each != w)
    p = _scaled(job, p._replace(result_bytes=nbytes(*results)), rows, scales)
    p, assumed = _spread(p._replace(passes=_EPILOGUE_PASSES.get(epilogue, p.passes)), experts, rows)
    _append(job, products.cost(job.device, p), "AI_CORE", *assumed)
    job.weight_bytes = p.weight_bytes


def chain(job: Job, stacks: str) -> None:
    """Multiply the tokens by each weight in turn. A stack of weights has one for each of the "experts" or "heads"."""
    x, caches = job.inputs[0], {each.shape for each in job.outputs}
    rows, found, assumed = math.prod(_matrices(x)[:-1]), [], list[str]()
    for w in job.inputs[1:]:
        *stack, k, n = _matrices(w)
        if min(k, n) >= _MIN_WEIGHT_SIDE and len(stack) < 2 and w.shape not in caches:
            dtype, count = dtypes.of(w.dtype if stacks == "heads" else x.dtype), math.prod(stack)
            bits = min(4 if w.dtype == "int32" else dtypes.of(w.dtype).bits, dtype.bits)
            p = Product(count, rows, n, k, dtype, bits, 2 * count * rows * n, plain=(True, not _is_blocked(w)))
            if stacks == "experts":
                p, assumed = _spread(p._replace(result_bytes=2 * rows * n), count, rows)
            found.append(p._replace(passes=_EPILOGUE_PASSES["gate"]))
    if not found:
        raise invalid_argument("it has no weights")
    _append(job, products.cost(job.device, *found), "AI_CORE", *assumed)
    job.weight_bytes = sum(each.weight_bytes for each in found)
