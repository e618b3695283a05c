"""Real models from huggingface.co, and inputs for them. They are fetched once, into build/models.

With the `tests` folder on the path, the benchmarks use it too: `from models import zoo`.
"""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file
from support import ROOT

CACHE = ROOT / "build" / "models"
MINILM, RESNET = "Xenova/all-MiniLM-L6-v2", "microsoft/resnet-50"
# Every word is a whole token of MiniLM's vocabulary.
TEXTS = (
    "The old bridge was closed for most of the winter, so the children had to take a boat to school. Each morning they "
    "waited on the bank in the dark, and watched the lights of the town come on across the river. By spring nobody "
    "wanted the work to end.",
    "How long does it take to cook rice?",
)


def fetch(repository, file):
    return Path(hf_hub_download(repository, file, cache_dir=CACHE))


def sentences(batch=1, sequence=128):
    """MiniLM's feeds: the texts in turn, cut or padded to `sequence` tokens."""
    words = fetch(MINILM, "vocab.txt").read_text(encoding="utf-8").split("\n")
    vocabulary = {word: index for index, word in enumerate(words)}
    ids = np.full((batch, sequence), vocabulary["[PAD]"], np.int64)
    for index, row in enumerate(ids):
        tokens = ["[CLS]", *re.findall(r"\w+|\S", TEXTS[index % len(TEXTS)].lower())[: sequence - 2], "[SEP]"]
        row[: len(tokens)] = [vocabulary[token] for token in tokens]
    mask = (ids != vocabulary["[PAD]"]).astype(np.int64)
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def pictures(batch=1, side=224):
    """ResNet's feed: seeded noise with a photograph's spectrum, in which amplitude falls as 1 / frequency."""
    spectrum = np.fft.fft2(np.random.default_rng(0).standard_normal((batch, 3, side, side)))
    frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(side), np.fft.fftfreq(side)))
    pixels = np.fft.ifft2(spectrum / np.maximum(frequency, 1 / side)).real
    return {"pixel_values": (pixels / pixels.std((1, 2, 3), keepdims=True)).astype(np.float32)}


def _resnet_graph(weights, depths):
    """ResNet v1.5, which strides in a bottleneck's 3 x 3 convolution. Names are those of the checkpoint."""
    nodes = []

    def add(op_type, name, *inputs, **attributes):
        nodes.append(helper.make_node(op_type, inputs, [name], name, **attributes))
        return name

    def convolve(x, layer, stride=1, *, relu=True):
        kernel, norm = f"{layer}.convolution.weight", f"{layer}.normalization"
        side = weights[kernel].shape[-1]
        window = {"kernel_shape": [side] * 2, "strides": [stride] * 2, "pads": [side // 2] * 4}
        x = add("Conv", f"{layer}.convolution", x, kernel, **window)
        statistics = (f"{norm}.{part}" for part in ("weight", "bias", "running_mean", "running_var"))
        x = add("BatchNormalization", norm, x, *statistics)
        return add("Relu", f"{layer}.activation", x) if relu else x

    x = convolve("pixel_values", "resnet.embedder.embedder", 2)
    x = add("MaxPool", "resnet.embedder.pooler", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, depth in enumerate(depths):
        for index in range(depth):
            block, stride = f"resnet.encoder.stages.{stage}.layers.{index}", 2 if stage and not index else 1
            y = convolve(convolve(x, f"{block}.layer.0"), f"{block}.layer.1", stride)
            y = convolve(y, f"{block}.layer.2", relu=False)
            shortcut = x if index else convolve(x, f"{block}.shortcut", stride, relu=False)
            x = add("Relu", f"{block}.activation", add("Add", f"{block}.sum", y, shortcut))
    x = add("Flatten", "classifier.0", add("GlobalAveragePool", "resnet.pooler", x))
    add("Gemm", "logits", x, "classifier.1.weight", "classifier.1.bias", transB=1)

    return helper.make_graph(
        nodes, "resnet-50", [helper.make_tensor_value_info("pixel_values", TensorProto.FLOAT, ["batch", 3, 224, 224])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", len(weights["classifier.1.bias"])])],
        [numpy_helper.from_array(weights[name], name) for node in nodes for name in node.input if name in weights],
    )  # fmt: skip


def _resnet():
    """The checkpoint has no ONNX file, and building one from its weights saves installing PyTorch."""
    path = CACHE / "resnet-50.onnx"
    if not path.exists() or path.stat().st_mtime < Path(__file__).stat().st_mtime:
        depths = json.loads(fetch(RESNET, "config.json").read_bytes())["depths"]
        graph = _resnet_graph(load_file(fetch(RESNET, "model.safetensors")), depths)
        partial = path.with_suffix(f".{os.getpid()}.onnx")
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), partial)
        partial.replace(path)
    return path


class Model(NamedTuple):
    path: Callable[[], Path]
    """Fetches the file if need be."""
    feeds: Callable[..., dict[str, np.ndarray]]
    """Takes the batch size."""


MODELS = {
    "minilm": Model(lambda: fetch(MINILM, "onnx/model.onnx"), sentences),
    "minilm-quantized": Model(lambda: fetch(MINILM, "onnx/model_quantized.onnx"), sentences),
    "resnet-50": Model(_resnet, pictures),
}
