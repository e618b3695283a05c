"""The demo's model, the last stage of a toy speech synthesiser, and the same computation in NumPy.

Each step takes a few phonemes. The model sets their loudness and stretches them over a fixed number of frames.
It mixes in an echo of the previous step, which it caches between runs.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from ascend_sim.cli.common.values import Value
from ascend_sim.dtypes import Array

FRAMES = 8
_BREATH, _DECAY = np.float16(0.05), np.float16(0.3)


class Step(NamedTuple):
    caption: str
    levels: list[int]
    holds: list[int]
    """The number of extra frames for each phoneme."""
    restart: bool = False
    volume: float = 0.01

    def feed(self) -> dict[str, Array]:
        return {
            "count": np.array([len(self.levels)], np.int64),
            "levels": np.array(self.levels, np.uint8),
            "holds": np.array(self.holds, np.int16),
            "volume": np.array(self.volume, np.float32),
            "restart": np.array([self.restart]),
        }


STEPS = (
    Step('"hello": four phonemes, padded with silence', [20, 80, 45, 90], [0, 1, 0, 2], restart=True),
    Step("a pause: the inputs are empty tensors, and only the echo sounds", [], []),
    Step('"sim": three phonemes, too long for the step and so cut', [30, 85, 50], [1, 3, 4]),
    Step('"on": two phonemes, over the echo of "sim"', [70, 40], [2, 1]),
)


def build() -> ModelProto:
    nodes = []

    def node(op_type: str, name: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(op_type, inputs, [name], name, **attributes))
        return name

    def constant(name: str, value: Any) -> str:
        return node("Constant", name, value=numpy_helper.from_array(np.asarray(value)))

    def per_phoneme(name: str, value: np.generic) -> str:
        return node("ConstantOfShape", name, "count", value=numpy_helper.from_array(np.array([value])))

    levels = node("Cast", "half_levels", "levels", to=TensorProto.FLOAT16)
    scaled = node("Mul", "scaled", levels, node("CastLike", "half_volume", "volume", levels))
    loudness = node("Add", "loudness", scaled, per_phoneme("breath", _BREATH))
    # No chip fills int16 on its vector cores, so this one goes to the AICPU.
    durations = node("Add", "durations", "holds", per_phoneme("first_frame", np.int16(1)))
    silence = constant("silence", np.float16(0))
    voice = node("RepeatWithPad", "voice", loudness, durations, silence, axis=0, capacity=FRAMES)

    row = node("Unsqueeze", "row", voice, constant("first_axis", np.array([0], np.int64)))
    history = node("FillWindowCache", "history", row, "restart", axis=0, cache_depth=2)
    past = node("SequenceErase", "past", node("SplitToSequence", "steps", history, axis=0, keepdims=0))
    previous = node("SequenceAt", "previous", past, constant("last", np.int64(-1)))
    echo = node("Mul", "echo", previous, constant("decay", _DECAY))
    mix = node("Add", "mix", voice, echo)

    stacked = node("ConcatFromSequence", "stacked", node("SequenceConstruct", "pair", voice, echo), axis=0, new_axis=1)
    node("Identity", "tracks", stacked)
    queue = node("SequenceInsert", "queue", node("SequenceEmpty", "no_audio", dtype=TensorProto.FLOAT16), mix)
    node("SequenceLength", "queued", queue)

    tensor = helper.make_tensor_value_info
    inputs = [
        tensor("count", TensorProto.INT64, [1]),
        tensor("levels", TensorProto.UINT8, ["phonemes"]),
        tensor("holds", TensorProto.INT16, ["phonemes"]),
        tensor("volume", TensorProto.FLOAT, []),
        tensor("restart", TensorProto.BOOL, [1]),
    ]
    outputs = [
        tensor("tracks", TensorProto.FLOAT16, [2, FRAMES]),
        helper.make_tensor_sequence_value_info("queue", TensorProto.FLOAT16, [FRAMES]),
        tensor("queued", TensorProto.INT64, []),
    ]
    graph = helper.make_graph(nodes, "speech", inputs, outputs)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])


def expected(steps: Iterable[Step]) -> Iterator[dict[str, Value]]:
    """Yield each step's outputs, computed by NumPy."""
    previous = silence = np.zeros(FRAMES, np.float16)
    for step in steps:
        loudness = np.array(step.levels, np.float16) * np.float16(np.float32(step.volume)) + _BREATH
        voice = np.concatenate([np.repeat(loudness, np.array(step.holds, int) + 1), silence])[:FRAMES]
        echo = (silence if step.restart else previous) * _DECAY
        yield {"tracks": np.stack([voice, echo]), "queue": [voice + echo], "queued": np.array(1, np.int64)}
        previous = voice
