"""The TransData tasks around the cube."""

import numpy as np
import pytest
from support.graph import A2, A5, P3, model, node
from support.passes import parsed

import ascend_sim as sim

CONSTANTS = {
    "w": np.full((16, 16, 1, 1), 1 / 16, np.float16), "m": np.eye(64, dtype=np.float16), "flat": np.array([2, -1]),
    "heads": np.array([2, -1, 2, 32]), "row": np.ones(16, np.float16),
}  # fmt: skip


def tasks(nodes, shape=(2, 16, 2, 2), outputs="y", soc=P3, **options):
    """Each task's type, with `>` for a conversion to blocks and `<` for one back. A run and an estimate agree."""
    feeds = {"x": np.ones(shape, np.float16)}
    session = sim.InferenceSession(model(nodes, feeds, outputs, CONSTANTS), soc, **options)
    estimated = session.estimate({"x": shape}).tasks
    for _ in range(2):
        session.run(None, feeds)
        assert session.last_profile.tasks == estimated
    return " ".join(
        "><"[task.attributes["dst_format"] == "ND"] if task.op_type == "TransData" else task.op_type
        for task in estimated
    )


CLASSIFIER = [
    node("Conv", "x,w", "a"), node("Relu", "a", "b"), node("Conv", "b,w", "c"), node("Add", "c,x", "d"),
    node("Reshape", "d,flat", "e"), node("MatMul", "e,m", "y"),
]  # fmt: skip


@pytest.mark.parametrize(
    ("soc", "fusion", "expected"),
    [
        (P3, True, "> Conv2D Conv2D < > MatMulV2 <"),
        (P3, False, "> Conv2D Relu Conv2D Add < > MatMulV2 <"),
        (A2, True, "> Conv2D Conv2D < MatMulV2"),
        (A5, True, "Conv2DV2 Relu Conv2DV2 Add MatMulV3"),
    ],
)
def test_a_tensor_is_converted_once_on_entering_and_leaving_a_layout(soc, fusion, expected):
    assert tasks(CLASSIFIER, soc=soc, fusion=fusion) == expected


def test_an_output_is_made_plain_and_its_blocked_copy_still_serves():
    nodes = [node("Conv", "x,w", "a"), node("Transpose", "a", "s"), node("Conv", "a,w", "y")]
    assert tasks(nodes, outputs="a,s,y") == "> Conv2D < Transpose Conv2D <"


@pytest.mark.parametrize(("tokens", "expected"), [(32, "Transpose <"), (17, "< Transpose")])
def test_only_whole_fractals_are_transposed_in_place(tokens, expected):
    nodes = [
        node("MatMul", "x,m", "a"),
        node("Reshape", "a,heads", "b"),
        node("Transpose", "b", "y", perm=[0, 2, 1, 3]),
    ]
    assert tasks(nodes, (2, tokens, 64)) == f"> BatchMatMulV2 {expected}"


def test_nothing_is_converted_for_the_aicpu():
    nodes = [node("Cast", "x", "a", to=1), node("Cast", "w", "v", to=1), node("Conv", "a,v", "y")]
    assert tasks(nodes, precision_mode="origin") == "Cast Conv2D"


def test_what_follows_from_weights_alone_is_not_converted():
    nodes = [node("Conv", "x,w", "a"), node("BatchNormalization", "a,row,row,row,row", "y")]
    assert tasks(nodes, fusion=False).count(">") == 1


def converted(body, shape, **constants):
    """The tasks of a graph from x to y, written as `tasks` writes them."""
    text = f"g (float16[{','.join(map(str, shape))}] x) => (float16[] y) {{ {body} }}"
    found = sim.InferenceSession(parsed(text, CONSTANTS | constants), P3).estimate().tasks
    return " ".join("><"[t.attributes["dst_format"] == "ND"] if t.op_type == "TransData" else t.op_type for t in found)


@pytest.mark.parametrize(
    ("widths", "is_blocked"), [((16, 5), True), ((5, 16), False), ((4, 4), True), ((1, 3), True), ((3, 3), False)]
)
def test_channels_are_joined_in_blocks_only_where_a_kernel_can(widths, is_blocked):
    u, v = (np.full((width, 16, 1, 1), at, np.float16) for at, width in enumerate(widths))
    found = converted("a = Conv(x, u) b = Conv(x, v) c = Tanh(b) y = Concat<axis=1>(a, c)", (2, 16, 2, 2), u=u, v=v)
    assert found == "> Conv2D Conv2D " + ("ConcatD <" if is_blocked else "< < ConcatD")


@pytest.mark.parametrize(
    ("start", "stop", "axis", "is_blocked"), [(16, 99, 1, True), (0, 16, 1, True), (8, 24, 1, False), (1, 2, 2, True)]
)
def test_channels_are_sliced_only_between_blocks(start, stop, axis, is_blocked):
    given = {"s": np.array([start]), "e": np.array([stop]), "a": np.array([axis]), "u": np.ones((40, 16, 1, 1), "f2")}
    found = converted("c = Conv(x, u) y = Slice(c, s, e, a)", (2, 16, 2, 2), **given)
    assert found == ("> Conv2D StridedSlice <" if is_blocked else "> Conv2D < StridedSlice")


@pytest.mark.parametrize(("tokens", "expected"), [(32, "LayerNorm <"), (17, "< LayerNorm")])
def test_a_layer_norm_keeps_fractals_only_if_its_rows_fill_them(tokens, expected):
    found = converted("a = MatMul(x, m) y = LayerNormalization(a, g)", (2, tokens, 64), g=np.ones(64, np.float16))
    assert found == f"> BatchMatMulV2 {expected}"


def test_where_takes_only_plain_tensors():
    found = converted("a = MatMul(x, m) y = Where(keep, a, x)", (16, 64), keep=np.eye(16, 64, dtype=bool))
    assert found == "> MatMulV2 < SelectV2"


def test_a_blocked_image_takes_memory_for_its_padding():
    text, pixels = "g (float16[1,1,128,128] x) => (float16[] y) { y = Conv(x, u) }", 128 * 128
    profile = sim.InferenceSession(parsed(text, {"u": np.ones((1, 1, 1, 1), np.float16)}), P3).estimate()
    # During the Conv: the plain input, and its operand and result with 16 channels each.
    assert 2 * 33 * pixels <= profile.peak_bytes < 2 * 34 * pixels
