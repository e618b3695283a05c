"""Which files an output may replace, and what it keeps of them."""

import os
import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.cli import call
from support.graph import A2, model, node

X = np.float32([300, -300])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nodes = [node("Mul", "x,x", "square"), node("Sqrt", "square", "root"), node("Add", "root,w", "y")]
    proto = model(nodes, {"x": X}, "y", {"w": X})
    onnx.save(proto, "trace.json", format="protobuf")
    onnx.save(proto, "m.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    os.symlink("m.onnx", "link")
    np.savez("a=b.npz", x=X)
    Path("own.py").write_text("pass\n")
    Path("keep.npz").write_text("n_y\n")
    Path("chip.toml").write_text(call("socs", "--export", A2).out)


def contents():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    "line",
    [
        "compare m.onnx -o m.onnx",
        "compare --model m.onnx -o ./link",
        "compare m.onnx -o weights",
        "compare m.onnx -o chip.toml",
        "compare m.onnx --operators own.py -o own.py",
        "compare m.onnx -i a=b.npz -o a=b.npz",
        "run m.onnx -i x=a=b.npz -o a=b.npz",
        "run m.onnx --keep-dtype-file keep.npz -o keep.npz",
        "generate link -o m.onnx",
        "calibrate own.py own.py --soc Ascend910B4,chip.toml -o chip.toml",
    ],
)
def test_no_output_replaces_an_input(line):
    before = contents()
    result = call(*shlex.split(line), *(["--soc", "chip.toml"] if line.startswith(("compare", "run")) else []))
    assert result.status == 2 and "would be lost" in result.err
    assert contents() == before


def test_nor_does_a_report():
    before = contents()
    result = call("estimate", "trace.json", "--soc", A2, "--input-shape", "x:2", "--report", ".")
    assert result.status == 1 and "would be lost" in result.err
    assert contents() == before


def test_a_keep_list_is_extended_in_place():
    call("compare", "m.onnx", "--soc", A2, "-i", "a=b.npz", "--no-fusion", "--keep_dtype", "keep.npz", "-o", "keep.npz")
    assert {"n_y", "n_square"} <= set(Path("keep.npz").read_text().split())


@pytest.mark.parametrize("mode", [0o600, 0o666, 0o750])
def test_a_replaced_file_keeps_its_permissions(mode):
    (output := Path("out.npz")).touch()
    output.chmod(mode)
    assert call("run", "m.onnx", "--soc", A2, "-i", "a=b.npz", "-o", "out.npz").status == 0
    assert output.stat().st_mode & 0o777 == mode and "y" in np.load(output)


def test_a_new_file_has_the_usual_permissions():
    assert call("run", "m.onnx", "--soc", A2, "-i", "a=b.npz", "-o", "out.npz").status == 0
    assert os.stat("out.npz").st_mode == os.stat("own.py").st_mode
