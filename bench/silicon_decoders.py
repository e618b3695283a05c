"""Estimated against measured speed of decoders, beside the time that DRAM alone would take.

python bench/silicon_decoders.py FOLDER

FOLDER holds `llm.csv`, the published measurements. Only a row that ran as ONNX through ATC pins an estimate. The others
ran other kernels, so they only show how far a stack can be from it.
"""

from __future__ import annotations

import argparse
import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from networks import Net
from onnx import ModelProto, TensorProto

import ascend_sim as sim
from ascend_sim import chips

MAX_RATIO = 2
_USUAL_CONTEXT = 1024  # assumed, for a row that does not give the length of its cache


class Decoder(NamedTuple):
    """The sizes in a Qwen2 model's config.json."""

    layers: int
    width: int
    inner: int
    heads: int
    cached_heads: int
    words: int = 151936

    @property
    def head_width(self) -> int:
        return self.width // self.heads

    def floor_bytes(self, step: Step) -> int:
        """The float16 weights and cache that a step reads. It reads only a few rows of the embedding."""
        cached_width = self.cached_heads * self.head_width
        weights = self.width * (2 * self.width + 2 * cached_width + 3 * self.inner)
        cache = 2 * step.batch * step.cached * cached_width
        return 2 * (self.layers * (weights + cache) + step.has_head * self.width * self.words)


class Step(NamedTuple):
    batch: int
    tokens: int
    """The new tokens of each sequence."""
    cached: int
    has_head: bool = True


DECODERS = {
    "Qwen2-1.5B": Decoder(28, 1536, 8960, 12, 2),
    "Qwen2.5-1.5B": Decoder(28, 1536, 8960, 12, 2),
    "Qwen2.5-0.5B": Decoder(24, 896, 4864, 14, 2),
}


def _rms_norm(net: Net, x: str) -> str:
    mean = net.op("ReduceMean", net.with_number("Pow", x, 2), axes=[-1])
    inverse = net.op("Div", net.constant(1, np.float32), net.op("Sqrt", net.with_number("Add", mean, 1e-6)))
    return net.op("Mul", net.op("Mul", x, inverse), net.weight(net.widths[x]))


def build(sizes: Decoder, step: Step) -> ModelProto:
    """Build a step as transformers exports it. It gives the last token's logits, and the new keys and values."""
    net, head = Net((step.batch, step.tokens), TensorProto.INT64), sizes.head_width
    length, sharing = step.cached + step.tokens, sizes.heads // sizes.cached_heads
    mask = net.input("mask", (step.batch, 1, step.tokens, length), TensorProto.FLOAT)
    positions = net.input("positions", (step.batch, 1, step.tokens), TensorProto.INT64)
    cos, sin = (net.op("Gather", net.weight(length, head), positions) for _ in range(2))

    def split(x: str, heads: int) -> str:
        return net.transpose(net.reshape(net.linear(x, heads * head), 0, 0, heads, head), 0, 2, 1, 3)

    def rotated(x: str) -> str:
        turned = net.concat(net.op("Neg", net.slice(x, 3, head // 2)), net.slice(x, 3, 0, head // 2), axis=3)
        return net.op("Add", net.op("Mul", x, cos), net.op("Mul", turned, sin))

    def with_cache(x: str, name: str) -> str:
        if step.cached:
            past = net.input(name, (step.batch, sizes.cached_heads, step.cached, head), TensorProto.FLOAT16)
            x = net.concat(net.op("Cast", past, to=TensorProto.FLOAT), x, axis=2)
        repeated = net.constant([step.batch, sizes.cached_heads, sharing, length, head])
        x = net.op("Expand", net.op("Unsqueeze", x, net.constant([2])), repeated)
        return net.reshape(x, step.batch, sizes.heads, length, head)

    def linear(x: str, width: int) -> str:
        return net.linear(x, width, has_bias=False)

    x, news = net.op("Gather", net.weight(sizes.words, sizes.width), "x", width=sizes.width), []
    for layer in range(sizes.layers):
        y = _rms_norm(net, x)
        key, value = rotated(split(y, sizes.cached_heads)), split(y, sizes.cached_heads)
        news += [key, value]
        keys = net.transpose(with_cache(key, f"keys_{layer}"), 0, 1, 3, 2)
        scores = net.with_number("Div", net.op("MatMul", rotated(split(y, sizes.heads)), keys), head**0.5)
        y = net.op("MatMul", net.op("Softmax", net.op("Add", scores, mask)), with_cache(value, f"values_{layer}"))
        x = net.op("Add", x, linear(net.reshape(net.transpose(y, 0, 2, 1, 3), 0, 0, sizes.width), sizes.width))
        y = _rms_norm(net, x)
        y = net.op("Mul", net.silu(linear(y, sizes.inner)), linear(y, sizes.inner))
        x = net.op("Add", x, linear(y, sizes.width))
    x = _rms_norm(net, net.slice(x, 1, step.tokens - 1))
    return net.model(linear(x, sizes.words) if step.has_head else x, *news)


class Comparison(NamedTuple):
    model: str
    soc: str
    step: Step
    stack: str
    measured_us: float
    estimated_us: float
    floor_us: float
    """The weights and the cache, over DRAM's peak bandwidth."""

    @property
    def is_pinned(self) -> bool:
        return self.stack.startswith("ONNX through ATC")

    @property
    def holds(self) -> bool:
        is_near = 1 / MAX_RATIO <= self.estimated_us / self.measured_us <= MAX_RATIO
        return self.estimated_us >= self.floor_us and (is_near or not self.is_pinned)


def _steps(row: dict[str, str]) -> Iterator[tuple[Step, float]]:
    """Yield a row's prefill and decode step, each with its microseconds."""
    batch, given = int(row["batch"]), re.match(r"\d+", row["input_tokens"])
    tokens = int(given[0]) if given else _USUAL_CONTEXT
    if row["prefill_ms"] or row["prefill_tokens_per_s"]:
        seconds = float(row["prefill_ms"]) / 1e3 if row["prefill_ms"] else tokens / float(row["prefill_tokens_per_s"])
        each = round(tokens / batch) if "packed" in row["input_tokens"] else tokens
        yield Step(batch, each, 0, has_head="cropped_head" not in row["flag"]), seconds * 1e6
    if row["decode_tokens_per_s"]:
        cached = tokens + int(row["output_tokens"] or 0) // 2
        yield Step(batch, 1, cached), batch * 1e6 / float(row["decode_tokens_per_s"])


def compare(folder: Path) -> Iterator[Comparison]:
    """Estimate the float16 rows of the models in `DECODERS`."""
    with open(folder / "llm.csv", encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["model"] in DECODERS and row["dtype"] == "float16"]
    for row in rows:
        sizes, soc = DECODERS[row["model"]], row["soc"]
        for step, measured_us in _steps(row):
            estimated_us = sim.InferenceSession(build(sizes, step), soc).estimate().duration_us
            floor_us = sizes.floor_bytes(step) / (chips.find(soc).dram_gbps * 1e3)
            yield Comparison(row["model"], soc, step, row["stack"], measured_us, estimated_us, floor_us)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    print(f"{'':32}batch  tokens  cached  floor ms  estimate  measured  ratio")
    for each in compare(parser.parse_args().folder):
        times = "".join(f"{us / 1e3:10.2f}" for us in (each.floor_us, each.estimated_us, each.measured_us))
        step, ratio = each.step, each.estimated_us / each.measured_us
        print(
            f"{each.model:14}{each.soc:18}{step.batch:5}{step.tokens:8}{step.cached:8}{times}{ratio:7.2f}"
            f"  {each.stack}{'' if each.holds else '  MISSED'}"
        )


if __name__ == "__main__":
    main()
