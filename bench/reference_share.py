"""The share of a model's time that is at `reference` fidelity, for one network of each usual kind.

python bench/reference_share.py [MODEL.onnx...]
"""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import silicon_decoders
from networks import NETWORKS, Net, transformers
from onnx import ModelProto, TensorProto

import ascend_sim as sim

MAX_SHARE = 0.05
SOCS = ("Ascend310P3", "Ascend310B1", "Ascend910B2")


def _with_best_word(net: Net, logits: str) -> ModelProto:
    model = net.model(logits, net.op("ArgMax", logits, axis=-1, keepdims=0))
    model.graph.output[1].type.tensor_type.elem_type = TensorProto.INT64
    return model


def lstm(layers: int = 2, steps: int = 64, hidden: int = 256, words: int = 10_000) -> ModelProto:
    """A tagger of words with bidirectional layers, as PyTorch exports one."""
    net = Net((steps, 1), TensorProto.INT64)
    x = net.op("Gather", net.weight(words, hidden), "x", width=hidden)
    for _ in range(layers):
        weights = net.weight(2, 4 * hidden, net.widths[x]), net.weight(2, 4 * hidden, hidden), net.weight(2, 8 * hidden)
        x = net.op("LSTM", x, *weights, hidden_size=hidden, direction="bidirectional")
        x = net.reshape(net.transpose(x, 0, 2, 1, 3), steps, 1, 2 * hidden)
    return _with_best_word(net, net.linear(x, 32))


def whisper_decoder(layers: int = 4, tokens: int = 4, width: int = 384, words: int = 51_865) -> ModelProto:
    """Whisper-tiny's decoder, which builds its own causal mask."""
    net, heads = Net((1, tokens), TensorProto.INT64), width // 64
    audio = net.input("audio", (1, 1500, width), TensorProto.FLOAT)
    mask = net.op("Trilu", net.input("mask", (tokens, tokens), TensorProto.FLOAT), net.constant(1))
    x = net.op("Add", net.op("Gather", net.weight(words, width), "x", width=width), net.weight(tokens, width))
    for _ in range(layers):
        x = net.op("Add", x, transformers.attention(net, net.norm(x), heads, lambda s: net.op("Add", s, mask)))
        x = net.op("Add", x, transformers.attention(net, audio, heads, asking=net.norm(x)))
        x = transformers.with_mlp(net, x, net.gelu)
    return _with_best_word(net, net.linear(net.norm(x), words, has_bias=False))


MODELS: dict[str, Callable[[], ModelProto]] = {
    "YOLOv5s with its head": lambda: NETWORKS["YOLOv5s v7.0"]((1, 3, 640, 640)),
    "YOLO26s with its head": lambda: NETWORKS["YOLO26s"]((1, 3, 640, 640)),
    "ViT-B/16": lambda: NETWORKS["ViT-B/16"]((1, 3, 224, 224)),
    "Whisper encoder": lambda: NETWORKS["Whisper-base.en encoder"]((1, 80, 3000)),
    "Whisper decoder": whisper_decoder,
    "LSTM": lstm,
    "Qwen2.5-0.5B": lambda: silicon_decoders.build(
        silicon_decoders.DECODERS["Qwen2.5-0.5B"], silicon_decoders.Step(1, 1, 1024)
    ),
}


class Share(NamedTuple):
    model: str
    soc: str
    share: float
    op_types: list[str]
    """Those at `reference` fidelity, the longest first."""


def share_of(name: str, soc: str, profile: sim.Profile) -> Share:
    times: Counter[str] = Counter()
    for task in profile.tasks:
        times[task.op_type] += task.duration_us * (task.fidelity == "reference")
    total = sum(task.duration_us for task in profile.tasks)
    return Share(name, soc, times.total() / total, [op_type for op_type, _ in (+times).most_common()])


def shares(models: dict[str, ModelProto | Path] | None = None, socs: tuple[str, ...] = SOCS) -> Iterator[Share]:
    """Estimate these models, or those of `MODELS`."""
    for name, model in (models or {name: build() for name, build in MODELS.items()}).items():
        for soc in socs:
            yield share_of(name, soc, sim.InferenceSession(model, soc).estimate())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", type=Path, nargs="*")
    for each in shares({path.name: path for path in parser.parse_args().models}):
        missed = "  MISSED" if each.share >= MAX_SHARE else ""
        print(f"{each.model:28}{each.soc:14}{each.share:6.1%}  {' '.join(each.op_types)}{missed}")


if __name__ == "__main__":
    main()
