"""Reads an attention's sizes from a row, which gives shapes but neither the layout nor the sequences' lengths.

Operands are told apart by type and rank, since each kernel orders its optional ones in its own way.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from ascend_sim import dtypes
from ascend_sim.analysis.replay.job import Job, size
from ascend_sim.errors import invalid_argument
from ascend_sim.integers import ceil_div
from ascend_sim.ops.transformer.attention import Attention
from ascend_sim.profiling.reading.profiler_csv import TensorDesc
from ascend_sim.runtime.tensor import Shape

USUAL_CONTEXT = 1024
"""The keys of a decoding step, where the row only bounds them."""
_USUAL_DEPTHS = (128, 64, 80, 96, 40, 32, 16, 8, 1)
_MAX_HEADS, _MAX_DEPTH = 256, 1024
_MAX_DRAFT = 16  # with more queries, a sequence is a prompt
_LATENT_DEPTH = 512
_FRACTAL_SIDES = (16, 32)
_INDEX_TYPES = ("int32", "int64")
_UNMASKED, _WHOLE_MASK, _BAND = 0, 1, 4  # values of sparse_mode


class _Heads(NamedTuple):
    """One reading of a tensor's axes. A packed tensor has the batch 0."""

    batch: int
    tokens: int
    heads: int
    depth: int
    is_interleaved: bool = True


def _readings(shape: Shape, depths: tuple[int, ...]) -> Iterator[_Heads | None]:
    """The layouts that a shape could have, in one order for each rank. None keeps the place of one that fails."""
    if len(shape) == 4:
        yield _Heads(shape[0], shape[2], shape[1], shape[3], is_interleaved=False)  # BNSD
        yield _Heads(*shape)  # BSND
    if len(shape) == 3:
        yield _Heads(0, *shape) if shape[2] <= _MAX_DEPTH else None  # TND
    for depth in depths if len(shape) in (2, 3) else ():  # BSH, or TH
        yield None if shape[-1] % depth else _Heads(shape[0] * (len(shape) - 2), shape[-2], shape[-1] // depth, depth)


def _fit(q: _Heads | None, k: _Heads | None) -> bool:
    return bool(q and k and q.heads <= _MAX_HEADS and q.heads % k.heads == 0 and q.batch == k.batch)


def _plain(x: TensorDesc) -> Shape:
    """ATB's fractal tensors are [batch, width / 16, tokens, 16]."""
    if len(x.shape) > 3 and x.shape[-1] == 16 and "NZ" in x.format:
        batch, columns, *tokens = x.shape[:-1]
        return batch, math.prod(tokens), 16 * columns
    return x.shape


def _page(cache: TensorDesc) -> int:
    """The tokens of a page, which follow its heads in some layouts."""
    shape = cache.shape
    if len(shape) > 3 and shape[-1] in _FRACTAL_SIDES:
        return shape[-2]
    return shape[2] if len(shape) == 4 and (shape[1] % 16 or shape[2] > shape[1] * 4) else shape[1]


def _is_index(x: TensorDesc, *ranks: int) -> bool:
    return x.dtype in _INDEX_TYPES and len(x.shape) in ranks


class _Row:
    def __init__(self, job: Job, form: str) -> None:
        self.job, self.form, self.notes = job, form, list[str]()
        self.q, self.k, *rest = (x for x in job.inputs if size(x) > 1 and len(x.shape) > 1)
        self.extra_depth = 0
        if form == "latent" and rest and self.k.shape[:-1] == self.q.shape[:-1]:  # ATB has each rotary part second
            self.extra_depth, self.k, rest = self.k.shape[-1], rest[0], rest[2:]
        has_values = bool(rest) and rest[0].dtype == self.k.dtype and rest[0].shape[:-1] == self.k.shape[:-1]
        self.v: TensorDesc | None = rest.pop(0) if has_values else None
        if form == "gradient":
            rest = [x for x in rest[1:] if x.shape != rest[0].shape]  # the result's gradient, and the result
        elif rotary := [x for x in rest if x.shape[:-1] == self.q.shape[:-1] and x.shape[-1] * 2 <= self.q.shape[-1]]:
            is_paired = any(x.shape[0] == self.k.shape[0] and x is not rotary[0] for x in rest)
            self.extra_depth = self.extra_depth or rotary[0].shape[-1] * (is_paired and rotary[0].dtype == self.q.dtype)
        self.table = next((x for x in rest if _is_index(x, 2)), None)
        self.chosen = next((x for x in rest if _is_index(x, 3, 4)), None)
        self.lengths = next((size(x) for x in job.inputs if _is_index(x, 1) and size(x)), 0)
        self.mask = next((x for x in rest if self._is_mask(x)), None)
        # FlashAttentionScore's row maxima name the heads, which a layout such as SBH hides.
        statistics = (x.shape for x in (*job.outputs, *rest) if x.dtype == "float32" and x.shape[-1:] == (8,))
        self.statistics = next((shape for shape in statistics if len(shape) in (3, 4)), None)

    def _is_mask(self, x: TensorDesc) -> bool:
        shape = _plain(x)
        is_float = x.dtype == self.q.dtype and shape[:1] != self.k.shape[:1] and shape[:-1] != self.q.shape[:-1]
        return x.dtype in ("bool", "int8", "uint8") or ((is_float or shape[-1] == shape[-2]) and not _is_index(x, 2))

    def given(self, *names: str) -> int:
        return max(next(iter(self.job.integers(*names)), 0), 0)

    def depths(self) -> tuple[int, ...]:
        heads = self.given("num_heads", "head_num") or (self.statistics[1] if self.statistics else 0)
        if heads and (width := _plain(self.q)[-1]) % heads == 0:
            return width // heads, *_USUAL_DEPTHS
        return (self.k.shape[-1],) * (len(self.k.shape) == 4 and self.k.shape[-1] > 32) + _USUAL_DEPTHS

    def unpaged(self) -> tuple[_Heads, _Heads] | None:
        q, k, depths = _plain(self.q), _plain(self.k), self.depths()
        if len(q) != len(k):
            q = (k[0], q[0] // k[0], math.prod(q[1:])) if len(k) > 2 and q[0] % k[0] == 0 else q
            k = (*k[:2], math.prod(k[2:]))
        elif len(q) == 3 and self.statistics and len(self.statistics) == 4:
            if self.statistics[0] != q[0]:  # SBH
                q, k = (q[1], q[0], q[2]), (k[1], k[0], k[2])
            q, k = ((*shape[:2], shape[2] // depths[0], depths[0]) for shape in (q, k))
        pairs = zip(_readings(q, depths), _readings(k, depths), strict=False)
        found = [(a, b) for a, b in pairs if a and b and _fit(a, b) and a.depth == b.depth]
        if len(q) == 4:
            heads = self.statistics[1] if self.statistics else 0
            found.sort(key=lambda pair: (pair[0].heads != heads, pair[0].heads))
        return found[0] if found else None

    def paged(self) -> tuple[_Heads, _Heads]:
        """The keys' `tokens` are all that the cache holds."""
        shape, tokens = _plain(self.q), self.k.shape[0] * _page(self.k)
        width, found = size(self.k) // tokens, []
        for q in _readings(shape, self.depths()):
            is_latent = q is not None and q.depth >= _LATENT_DEPTH and q.depth <= width < 2 * q.depth
            if q and (is_latent or width % q.depth == 0):
                is_interleaved = _page(self.k) == self.k.shape[1]
                k = _Heads(q.batch, tokens, 1 if is_latent else width // q.depth, q.depth, is_interleaved)
                found += [(q, k)] * _fit(q, k)
        if not found:
            raise invalid_argument(f"no layout has a query {list(shape)} and keys {list(self.k.shape)}")
        q, k = min(found, key=lambda pair: pair[0].tokens) if len(shape) == 4 else found[0]
        if self.table and q.batch == 1 < self.table.shape[0]:  # packed tokens, stored as fractals
            q = q._replace(batch=0, tokens=min(q.tokens, self.table.shape[0]) if self.form == "step" else q.tokens)
        return q, k

    def is_paged(self) -> bool:
        """A row that lists no block table still shows a cache, by keys that are wider than one head."""
        is_wider = len(self.q.shape) == len(self.k.shape) == 3 and self.k.shape[-1] != self.q.shape[-1]
        is_step = self.job.attributes.get("phase", "").lower() in ("generation", "decode")
        is_cache = (is_wider or is_step) and len(self.k.shape) > 2 and _page(self.k) % 16 == 0
        return self.table is not None or (is_cache and (is_step or self.q.shape[0] != self.k.shape[0]))

    def context(self, batch: int, queries: int, capacity: int) -> int:
        """The keys of each sequence in a paged cache."""
        listed = self.table.shape[1] * _page(self.k) if self.table else capacity // batch
        if given := self.given("seq", "kv_len", "context_len"):
            return max(min(given, listed), 1)
        if capacity - _page(self.k) <= batch * listed <= capacity:
            self.notes.append(f"that each sequence fills its {listed} places in the cache")
            return max(listed, 1)
        keys = queries if queries > _MAX_DRAFT else max(min(USUAL_CONTEXT, listed, capacity // batch), queries)
        self.notes.append(f"{keys} keys for each sequence")
        return keys

    def band(self, queries: int, keys: int, is_grouped: bool) -> tuple[int, int] | None:
        mode, shift = self.job.integers("sparse_mode"), max(keys - queries, 0)
        if queries == 1 or mode == [_WHOLE_MASK]:
            return None
        if mode == [_BAND] and self.job.integers("pre_tokens", "pre_tockens"):
            return shift - self.given("pre_tokens", "pre_tockens"), shift + self.given("next_tokens", "next_tockens")
        if self.job.attributes.get("phase") or self.given("causal", "is_causal") or mode not in ([], [_UNMASKED]):
            return -queries, shift
        shape = _plain(self.mask) if self.mask else ()
        is_shared = len(shape) < 4 and math.prod(shape[:-2]) == 1
        # Grouped heads mark a decoder, in a row that does not list its mask.
        if (shape[-2] > 1 and (is_shared or shape[-1] != keys)) if shape else is_grouped:
            self.notes.append("a causal mask")
            return -queries, shift
        return None


def read(job: Job, form: str) -> tuple[Attention, list[str]]:
    """Return the sizes, and what was assumed.

    `form` is "gradient", "step" for one token a sequence, "latent" for ATB's MLA, "scores" for no values, or "".
    """
    if sum(size(x) > 1 and len(x.shape) > 1 for x in job.inputs) < 2:
        raise invalid_argument("attention needs a query and keys")
    row = _Row(job, form)
    pair = None if row.is_paged() else row.unpaged()
    q, k = pair or row.paged()
    batch, queries, keys = q.batch, q.tokens, k.tokens
    if batch == 1 and pair and "NZ" in row.q.format:  # packed tokens, stored as fractals
        batch = 0
    if not batch:
        counted = row.table.shape[0] if row.table else row.lengths or (1 if pair else q.tokens)
        batch = min(row.given("batch") or counted, q.tokens)
        queries, keys = ceil_div(q.tokens, batch), ceil_div(k.tokens, batch)
        if queries > 1 and not row.given("seq"):
            row.notes.append(f"{batch} sequences of {queries} tokens" if batch > 1 else "one sequence")
    if not pair:
        keys = row.context(batch, queries, k.tokens)
    if row.chosen and keys > row.chosen.shape[-1]:  # each token has its own choice of keys
        batch, queries, keys = batch * queries, 1, row.chosen.shape[-1]
    is_latent = q.depth >= _LATENT_DEPTH and k.heads == 1 and not (pair and row.v and not row.extra_depth)
    value_depth = q.depth * size(row.v) // size(row.k) if row.v else min(q.depth, _LATENT_DEPTH)
    band = row.band(queries, keys, q.heads > k.heads)
    sizes = Attention(
        batch, q.heads, k.heads, queries, keys, q.depth + row.extra_depth, 1 if form == "scores" else value_depth or 1,
        dtypes.of(row.q.dtype), dtypes.of(row.k.dtype), band, has_mask=bool(row.mask) and not band and queries > 1,
        interleaves_heads=k.is_interleaved, values_are_keys=is_latent or not row.v, is_gradient=form == "gradient",
    )  # fmt: skip
    return sizes, row.notes
