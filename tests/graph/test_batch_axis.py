"""Which axis counts a model's samples."""

import onnx
import pytest

from ascend_sim.graph import batch_axis, loading

W = "<float[1, 4, 1] w = {1, 1, 1, 1}, float[1, 1, 1] r = {1}>"


@pytest.mark.parametrize(
    ("text", "axes"),
    [
        ("(float[seq, batch, 4] x, float[batch] n) => (float[seq, batch, 4] y) { y = Relu(x) }", {"x": 1, "n": 0}),
        (f"(float[9, 2, 4] x, float[1, 2, 1] h) => (float[9, 1, 2, 1] y) {W} {{ y = RNN(x, w, r, , , h) }}",
         {"x": 1, "h": 1}),
        (f"(float[4, 9, 2] x) => (float[2, 1, 9] y) {W} {{ t = Transpose<perm=[2, 0, 1]>(x) y = Conv(t, w) }}",
         {"x": 2}),
        ("(float[s0, 4] x, float[s0, 4] z, float[1, 4] b) => (float[s0, 4] y) { y = Sum(x, z, b) }", {"x": 0, "z": 0}),
        ("(float[3, 8, 8] x) => (float[1, 192] y) { y = Flatten<axis=0>(x) }", None),
        ("(float[3, 8, 8] x) => (float[3, 8, 8] y) { y = Relu(x) }", None),
        ("(float[5, 8] x) => (float[found, 8] y) { y = Relu(x) }", None),
        ("(float[16000] x) => (float[16000] y) { y = Relu(x) }", None),
        ("(float[frames, 80] x) => (float[frames, 80] y) { y = Relu(x) }", None),
    ],
)  # fmt: skip
def test_the_batch_axis(text, axes):
    proto = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> g {text}')
    found = batch_axis.find(loading.read(proto))
    assert (found and found.axes) == axes
