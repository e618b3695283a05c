"""Rows of language models' profiles, with the inputs that the vendor's kernels list."""

import random

import pytest

import ascend_sim as sim
from ascend_sim import chips
from ascend_sim.analysis import replay
from ascend_sim.analysis.replay import attention_sizes, operators
from ascend_sim.analysis.replay.job import Job
from ascend_sim.ops.common.placement import Placement
from ascend_sim.profiling.reading.profiler_csv import OperatorCall, TensorDesc

A2 = sim.Device("Ascend910B2")
TYPES = {"b": "bfloat16", "f": "float32", "i": "int32", "l": "int64", "q": "int8", "m": "bool"}
CACHES = "b900,128,512 b900,128,512"


def tensors(text):
    """Each is a letter of TYPES and a shape, and then z for FRACTAL_NZ."""
    return tuple(
        TensorDesc(TYPES[x[0]], tuple(map(int, x[1:].rstrip("z").split(","))), "FRACTAL_NZ" if "z" in x else "ND")
        for x in text.split()
    )


def call(op_type, inputs, outputs=None, **attributes):
    given = tuple((key, str(value)) for key, value in attributes.items())
    return OperatorCall(op_type, "MIX_AIC", tensors(inputs), tensors(outputs or inputs.split()[0]), given)


@pytest.mark.parametrize(
    ("row", "sizes", "is_causal"),
    [
        (call("FusedInferAttentionScore", f"b12,32,128 {CACHES} q2048,2048 l12 l12 i12,288"), (12, 32, 4, 1, 1024), 0),
        (call("FusedInferAttentionScore", f"b12,32,128 {CACHES} l12 i12,288", seq=5000), (12, 32, 4, 1, 5000), 0),
        (call("FusedInferAttentionScore", f"b600,32,128 {CACHES} q2048,2048 l2 l2 i2,288"), (2, 32, 4, 300, 300), 1),
        (call("FusedInferAttentionScore", f"b9,32,128 {CACHES} l9 i9,100"), (9, 32, 4, 1, 12800), 0),
        (call("FusedInferAttentionScore", "b512,14,64 b512,2,64 b512,2,64 m2048,2048 l4 l4"), (4, 14, 2, 128, 128), 1),
        (call("IncreFlashAttention", "b2,1,896 b2,500,128 b2,500,128", num_heads=14), (2, 14, 2, 1, 500), 0),
        (call("IncreFlashAttention", "b2,28,1,128 b2,4,500,128 b2,4,500,128 m2,1,1,500"), (2, 28, 4, 1, 500), 0),
        (call("PromptFlashAttention", "b2,4096,8,40 b2,77,8,40 b2,77,8,40"), (2, 8, 8, 4096, 77), 0),
        (call("PromptFlashAttention", "b2,8,256,64 b2,4,256,64 b2,4,256,64 m2,1,256,256"), (2, 8, 4, 256, 256), 0),
        (call("FlashAttentionScore", "b512,2,1024 b512,2,256 b512,2,256 m2048,2048", "f2,16,512,8"),
         (2, 16, 4, 512, 512), 1),
        (call("PagedAttentionMaskNdKernel", "b8,28,128 b900,128,4,128 b900,128,4,128 i8,3"), (8, 28, 4, 1, 384), 0),
        (call("PagedAttentionDecoderNzMaskKernel", "b1,128,16,16z b90,64,128,16z b90,64,128,16z i2,4"),
         (2, 16, 8, 1, 512), 0),
        (call("MLAKernel", "b16,128,512 b16,128,64 b900,128,1,512 b900,128,1,64 i16,32"), (16, 128, 1, 1, 1024), 0),
    ],
)  # fmt: skip
def test_attention_s_sizes_follow_from_its_operands(row, sizes, is_causal):
    job = Job(A2, row, Placement("AI_CORE", "", row.op_type))
    found, _ = attention_sizes.read(job, operators.find(row.op_type).argument)
    assert (found[:5], found.band is not None) == (sizes, bool(is_causal))


def test_a_prediction_says_what_it_assumed():
    inputs = f"b12,32,128 {CACHES} l12 i12,288"
    assumed, given = (
        replay.predict(replay.prepare(A2, call("FusedInferAttentionScore", inputs, **known)))
        for known in ({}, {"seq": 8192})
    )
    assert (assumed.note, given.note, given.fidelity) == ("assumes 1024 keys for each sequence", None, "tile")
    assert given.predicted_us > 12 * 8192 * 512 * 4 / A2.chip.dram_gbps / 1e3  # inside a model, L2 has lost the cache


@pytest.mark.parametrize(
    ("row", "read_bytes"),
    [
        (call("GroupedMatmul", "b4,1024 b128,1024,512 l128", "b4,512"), 2 * 4 * 1024 * 513),
        (call("GroupedMatmul", "b512,1024 b1024,512 b1024,512 l2", "b512,512"), 2 * 1024 * (512 + 2 * 512)),
        (call("GroupedMatmul", "b64,512 b64,256 l4", "b4,512,256"), 2 * 64 * (512 + 256)),
        (call("GroupedMatmulSwigluQuant", "q64,512 q2,8,32,16,32z f2,256 f64 l2", "q64,128 f64"), 512 * (64 + 2 * 256)),
        (call("WeightQuantBatchMatmulV2", "b1,4096 i4096,128 b32,1024", "b1,1024"), 4096 * (2 + 1024 // 2)),
        (call("ScatterPaKvCache", "b12,4,128 b900,128,4,128 i12 b12,4,128 b900,128,4,128", "b900,128,4,128"), 24576),
        (call("RopeWithSinCosCache", "l16 b16,4096 b16,1024 b40960,128", "b16,4096 b16,1024"), 2 * 16 * (5120 + 256)),
    ],
)  # fmt: skip
def test_a_kernel_reads_only_what_it_uses(row, read_bytes):
    (launcher,) = replay.prepare(A2, row).executor.launchers
    assert launcher.cost.demand.read_bytes == read_bytes


def test_odd_shapes_get_a_time_or_a_reason():
    rng = random.Random(0)

    def some():
        shapes = (",".join(str(rng.choice((1, 3, 16, 128))) for _ in range(rng.randint(1, 4))) for _ in range(4))
        return " ".join(rng.choice("bbbfiq") + shape for shape in list(shapes)[: rng.randint(1, 4)])

    for row in chips.read_table("transformer_operators.csv", replay.__name__):
        found = replay.predict(replay.prepare(A2, call(row["op_types"].split()[0], some(), some())))
        assert found.reason or found.predicted_us > 0
