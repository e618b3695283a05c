"""Raw files, ONNX's test data and folders as `--input`."""

from pathlib import Path

import numpy as np
import pytest
from onnx import helper, numpy_helper

from ascend_sim.cli.common.feeds import Feeds, given_shapes
from ascend_sim.cli.common.report import UsageError
from ascend_sim.graph.onnx import protos
from ascend_sim.graph.onnx.input_shapes import InputShapes

X = np.arange(12, dtype=np.float32)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.tofile("x.bin")
    for folder in "many", "few", "empty", "data/test_data_set_0", "data/test_data_set_1":
        Path(folder).mkdir(parents=True)
    for number in 1, 2, 10:
        np.float32([number] * 2).tofile(f"many/{number}.bin")
        np.float32([-number] * 2).tofile(f"few/{number % 2}.bin")
    for run, name in np.ndindex(2, 2):
        tensor = numpy_helper.from_array(np.float32([run, name])).SerializeToString()
        Path(f"data/test_data_set_{run}/input_{name}.pb").write_bytes(tensor)
        Path(f"data/test_data_set_{run}/output_{name}.pb").write_bytes(tensor)
    Path("named.pb").write_bytes(numpy_helper.from_array(X[:2], "b").SerializeToString())
    Path("text.pb").write_text("hello")


def ports(*dims):
    infos = (helper.make_tensor_value_info(name, 1, shape) for name, shape in zip("ab", dims, strict=False))
    return [protos.port(info, must_be_typed=True) for info in infos]


def runs(dims, *sources, **shapes):
    feeds = Feeds(ports(*dims), list(sources), shapes, InputShapes(), 0)
    return [{name: v.tolist() for name, v in feeds.for_run(at).items()} for at in range(feeds.runs_given)]


@pytest.mark.parametrize(("dims", "shapes"), [([3, 4], {}), (["n", 4], {}), (["n", "m"], {"a": (3, 4)})])
def test_a_raw_file_takes_the_inputs_shape(dims, shapes):
    assert runs([dims], "x.bin", **shapes) == [{"a": X.reshape(3, 4).tolist()}]


def test_one_raw_file_settles_a_named_dimension_of_another():
    (found,) = runs([["n", "m"], ["n"]], "x.bin,many/2.bin")
    assert found == {"a": X.reshape(2, 6).tolist(), "b": [2, 2]}


def test_a_folder_gives_a_run_for_each_file_or_fills_batches(capsys):
    assert runs([[1, 2]], "many") == [{"a": [[number] * 2]} for number in (1, 2, 10)]
    assert runs([[2, 2]], "many") == [{"a": [[1, 1], [2, 2]]}, {"a": [[10, 10], [0, 0]]}]
    assert "padded with zeros" in capsys.readouterr().err


def test_a_list_fills_batches_and_gives_each_input_its_files_in_turn():
    assert runs([[2, 2]], "many/10.bin,many/2.bin,many/1.bin") == [{"a": [[10, 10], [2, 2]]}, {"a": [[1, 1], [0, 0]]}]
    found = runs([[2], [2]], "many/1.bin,many/2.bin,few/1.bin,many/10.bin")
    assert found == [{"a": [1, 1], "b": [-1, -1]}, {"a": [2, 2], "b": [10, 10]}]


def test_test_data_go_by_position_or_by_name():
    wanted = [{"a": [run, 0], "b": [run, 1]} for run in (0, 1)]
    assert runs([[2], [2]], "data") == wanted and runs([[2], [2]], "data/test_data_set_1") == wanted[1:]
    assert runs([[2], [2]], "named.pb", "data/test_data_set_1/input_0.pb") == [{"a": [1, 0], "b": [0, 1]}]


def test_a_sequence_in_test_data():
    Path("s.pb").write_bytes(numpy_helper.from_list([X, X[:1]]).SerializeToString())
    port = protos.port(helper.make_tensor_sequence_value_info("s", 1, None), must_be_typed=True)
    assert list(map(len, Feeds([port], ["s.pb"], {}, InputShapes(), 0).for_run(0)["s"])) == [12, 1]


def test_the_size_of_a_raw_file_picks_a_gear():
    assert given_shapes([ports([size, 4]) for size in (1, 3, 8)], ["x.bin"]) == {"a": (3, 4)}
    with pytest.raises(UsageError, match="two gears"):
        given_shapes([ports([3, 4]), ports([4, 3])], ["x.bin"])


@pytest.mark.parametrize(
    ("dims", "source", "message"),
    [
        ([[5]], "x.bin", "takes 20 bytes as .5., but x.bin has 48 bytes$"),
        ([[24]], "x.bin", "that shape in float16"),
        ([[2, 12]], "x.bin", "one sample .*, or of that shape in float16"),
        ([["n", 5]], "x.bin", "a multiple of 20 bytes"),
        ([["n", "m"]], "x.bin", 'several shapes.*--input-shape "a:1,12"'),
        ([[2], [2]], "many", "NAME=PATH"),
        ([[2], [2]], "many,few", "many has 3, few has 2"),
        ([[4, 2], [4, 2]], "many,few", "many has 3, few has 2"),
        ([[2], [2]], "x.bin,x.bin,x.bin", "lists 3 paths"),
        ([[2]], "empty", "it has no .bin"),
        ([[2]], "text.pb", "not an ONNX TensorProto"),
        ([[2]], "data", "input_1.pb.*no input of the model"),
    ],
)
def test_what_does_not_fit_gets_a_message(dims, source, message):
    with pytest.raises(UsageError, match=message):
        runs(dims, source)
