"""Odd arrays just work, and indices and shapes that are out of range leave the session usable."""

import numpy as np
import pytest
from support.graph import A2, A5, assert_same, by_onnxruntime, model, node

import ascend_sim as sim

X = np.arange(6, dtype=np.float32).reshape(2, 3)
PLANE = X.reshape(1, 1, 2, 3)
SEQUENCE = node("SequenceConstruct", "x,x", "s")
JOINED = node("ConcatFromSequence", "t", "y", axis=0)

# The nodes, which read `x` and the index `i`; `x`; a good index; and other constants.
INDEXED = {
    "Gather": ([node("Gather", "x,i", "y")], X, [1], {}),
    "GatherElements": ([node("GatherElements", "x,i", "y")], X, [[1]], {}),
    "GatherND": ([node("GatherND", "x,i", "y")], X, [[1]], {}),
    "ScatterElements": ([node("ScatterElements", "x,i,u", "y")], X, [[1]], {"u": X[:1, :1]}),
    "ScatterND": ([node("ScatterND", "x,i,u", "y", reduction="add")], X, [[1]], {"u": X[:1]}),
    "MaxUnpool": ([node("MaxUnpool", "x,i", "y", kernel_shape=[2])], X[None, :1, :1], [[[1]]], {}),
    "TopK": ([node("TopK", "x,i", "y,at")], X, [1], {}),
    "CumSum": ([node("CumSum", "x,i", "y")], X, 1, {}),
    "ReduceSum": ([node("ReduceSum", "x,i", "y")], X, [1], {}),
    "Unsqueeze": ([node("Unsqueeze", "x,i", "y")], X, [1], {}),
    "Slice": ([node("Slice", "x,a,b,i", "y")], X, [1], {"a": [0], "b": [1]}),
    "Pad": ([node("Pad", "x,p,,i", "y")], X, [1], {"p": [1, 1]}),
    "Reshape": ([node("Reshape", "x,i", "y")], X, [6], {}),
    "Split": ([node("Split", "x,i", "y")], X, [2], {}),
    "ReverseSequence": ([node("ReverseSequence", "x,i", "y")], X, [1, 1, 2], {}),
    "RoiAlign": ([node("RoiAlign", "x,r,i", "y")], PLANE, [0], {"r": np.float32([[0, 0, 1, 1]])}),
    "NegativeLogLikelihoodLoss": ([node("NegativeLogLikelihoodLoss", "x,i", "y")], X, [0, 2], {}),
    "SoftmaxCrossEntropyLoss": ([node("SoftmaxCrossEntropyLoss", "x,i", "y")], X, [0, 2], {}),
    "SequenceAt": ([SEQUENCE, node("SequenceAt", "s,i", "y")], X, 1, {}),
    "SequenceInsert": ([SEQUENCE, node("SequenceInsert", "s,x,i", "t"), JOINED], X, 1, {}),
    "SequenceErase": ([SEQUENCE, node("SequenceErase", "s,i", "t"), JOINED], X, 1, {}),
}  # fmt: skip


@pytest.mark.parametrize("name", INDEXED)
def test_an_index_out_of_range_is_refused_when_fed_or_folded(name):
    nodes, x, good, constants = INDEXED[name]
    feeds = {"x": x, "i": np.array(good)}
    proto = model(nodes, feeds, "y", constants)
    session = sim.InferenceSession(proto, A2, precision_mode="origin")
    for index in (7, -8, 2**32, 2**63 - 1, -(2**63)):
        wrong = feeds | {"i": np.full_like(good, index)}
        with pytest.raises(sim.SimError, match="node 'n_"):
            session.run(None, wrong)
        with pytest.raises(sim.SimError, match="node 'n_"):
            sim.InferenceSession(model(nodes, {}, "y", constants | wrong), A2).run(None, {})
        np.testing.assert_allclose(session.run(None, feeds)[0], by_onnxruntime(proto, feeds)[0], 1e-5)


def test_a_scalar_has_no_axes():
    with pytest.raises(sim.SimError, match="a scalar has no axis"):
        sim.InferenceSession(model([node("Squeeze", "x,a", "y")], {}, "y", {"x": X[0, 0], "a": [0]}), A5).run(None, {})


def odd_forms(array):
    frozen, unaligned = array.copy(), np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    frozen.flags.writeable, unaligned[...] = False, array
    swapped = array.astype(array.dtype.newbyteorder())
    return [swapped, frozen, unaligned, np.asfortranarray(swapped), np.repeat(array[::-1], 2, 0)[::-2]]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int16", "int64"])
def test_strided_read_only_unaligned_and_byte_swapped_arrays_just_work(dtype):
    x, shape = X.astype(dtype), np.int64([3, 2])
    nodes = [node("Reshape", "x,shape", "r"), node("Add", "x,x", "twice"), node("Identity", "x", "same")]
    nodes += [node("SequenceAt", "s,zero", "first"), node("Trilu", "x", "upper")]
    proto = model(nodes, {"x": x, "shape": shape, "s": [x]}, "r,twice,same,first,upper", {"zero": 0})
    general, kept = (sim.InferenceSession(m, A5) for m in (proto, model(nodes[1:3], {"x": x}, "twice,same")))
    device = sim.Device(A5)
    for odd, odd_shape in zip(odd_forms(x), odd_forms(shape), strict=True):
        outputs = general.run(None, {"x": odd, "shape": odd_shape, "s": [odd]})
        assert_same(outputs, [x.reshape(3, 2), x + x, x, x, np.triu(x)])
        assert_same(kept.run(None, {"x": odd}), [x + x, x])
        (copied := device.empty(x.shape, odd.dtype)).copy_from(odd)
        assert_same([device.tensor(odd).numpy(), copied.numpy()], [x, x])


def test_what_numpy_would_silently_turn_into_other_numbers_is_refused():
    device = sim.Device(A5)
    x, small = device.empty(2, np.float32), np.uint8([1])
    session = sim.InferenceSession(model([node("Identity", "x", "y")], {"x": small}, "y"), A5)
    for call, cause in [
        (lambda: x.copy_from(None), "None"),
        (lambda: device.tensor([1, None], np.float32), "None"),
        (lambda: x.view(">f4"), "little-endian"),
        (lambda: session.run(None, {"x": [np.int64(257)]}), "uint8"),
        (lambda: sim.Device(A5, threads=2**70), "threads"),
    ]:
        with pytest.raises(sim.SimError, match=cause):
            call()


@pytest.mark.parametrize("op_type", ["Add", "Max"])
@pytest.mark.parametrize("shape", [(), (3,), (2, 1)])
def test_a_small_operand_broadcasts_on_the_host_too(op_type, shape):
    feeds = {"x": np.arange(6).reshape(2, 3), "b": np.full(shape, 2)}
    proto = model([node(op_type, "x,b", "y")], feeds, "y")
    assert_same(sim.InferenceSession(proto, A2).run(None, feeds), by_onnxruntime(proto, feeds))


@pytest.mark.parametrize("mode", ["fp16", "origin"])
def test_nine_dimensions_run_in_any_mode(mode):
    feeds = {"x": np.arange(-256, 256, dtype=np.float32).reshape((2,) * 9)}
    proto = model([node("Relu", "x", "r"), node("Transpose", "r", "t"), node("Add", "t,x", "y")], feeds, "y")
    assert_same(sim.InferenceSession(proto, A2, precision_mode=mode).run(None, feeds), by_onnxruntime(proto, feeds))
