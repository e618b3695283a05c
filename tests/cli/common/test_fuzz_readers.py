"""Damaged input is read, or refused with a SimError."""

import io
from pathlib import Path

import numpy as np
import pytest
from onnx import AttributeProto, numpy_helper
from support.fuzz import EDGES, each_seed, mutated
from support.generators.random_graphs import random_model
from support.graph import A5

import ascend_sim as sim
from ascend_sim.cli.common import options, tensor_files
from ascend_sim.graph.onnx import config_files
from ascend_sim.profiling.reading.profiler_csv import read_rows

NUMBERS = [b"-1", b"9" * 30, b"9" * 5000, b"1e999", b"nan", "²".encode(), "٣".encode()]
TABLE = b"""Op Name,OP Type,Task Type,Task Duration(us),Block Dim,Input Shapes,Input Data Types,Input Formats,\
Output Shapes,Output Data Types,Output Formats
a,Add,AI_VECTOR_CORE,3.5,8,\"\"\"4,64;4,64\"\"\",FLOAT;FLOAT,ND;ND,\"\"\"4,64\"\"\",FLOAT,ND
b,MatMulV2,AI_CORE,7.25,2,\"\"\"16,32;32,16\"\"\",FLOAT16;FLOAT16,ND;ND,\"\"\"16,16\"\"\",FLOAT16,ND
"""


def is_read(read, *args):
    try:
        read(*args)
    except sim.SimError as error:
        assert str(error)
        return False
    return True


def fuzz_file(folder, read, wholes, words):
    def trial(rng):
        (folder / "file").write_bytes(mutated(rng, rng.choice(wholes), words))
        return is_read(read, str(folder / "file"))

    assert 0.02 < np.mean(each_seed(300, trial)) < 0.98


def test_arrays(tmp_path):
    streams = [io.BytesIO() for _ in range(3)]
    np.save(streams[0], np.arange(6, dtype=">i4").reshape(2, 3).T)
    np.savez(streams[1], x=np.ones(3), y=np.int8(2))
    np.savez_compressed(streams[2], x=np.zeros((9, 9), np.float16))
    fuzz_file(tmp_path, tensor_files.read, [stream.getvalue() for stream in streams], [*NUMBERS, b"O", b"(", b","])


def test_tensors_of_test_data(tmp_path):
    def read(path):
        tensor_files.read_proto(Path(path).read_bytes(), path, None)

    wholes = [numpy_helper.from_array(np.ones((2, 3), dtype), "x").SerializeToString() for dtype in ("f", "?")]
    fuzz_file(tmp_path, read, wholes, NUMBERS[:2])


def test_lists_of_names(tmp_path):
    wholes = ["# kept\nfirst\r\n  sécond\n".encode(coding) for coding in ("utf-8", "utf-8-sig", "utf-16")]
    fuzz_file(tmp_path, config_files.read_names, wholes, [b"\n", b"#"])


@pytest.mark.parametrize(
    ("reader", "whole"),
    [
        (config_files.read_fusion_switches, b'{"Switch": {"GraphFusion": {"ALL": "off"}, "UBFusion": {"A": "on"}}}'),
        (config_files.read_fusion_switches, b"APass:off\nBPass:on # why\n"),
        (config_files.read_mixlist, b'{"black-list": {"to-add": ["Mul"]}, // why\n"white-list": {"to-remove": []}}'),
        (config_files.read_impl_modes, b"[ByOpType]\nGelu=high_performance\n[ByNodeName]\na/b=high_precision\n"),
    ],
)
@pytest.mark.filterwarnings("ignore:line .* is ignored")
def test_the_files_of_atcs_flags(tmp_path, reader, whole):
    fuzz_file(tmp_path, reader, [whole, whole.decode().encode("utf-16")], [b"\n", b" ", b"#", b"[]", b"1", b"="])


def test_profiler_tables(tmp_path):
    wholes = [TABLE, TABLE.decode().encode("utf-16")]
    fuzz_file(tmp_path, read_rows, wholes, [*NUMBERS, b'"', b",", b";", b"\r", b"\n", b"N/A"])


def test_shape_flags():
    def trial(rng):
        flag = mutated(rng, b"a:1,3,224;b:0:1~8,-1;c:", [*NUMBERS, b":", b";", b"~"]).decode(errors="surrogateescape")
        return is_read(lambda: options.input_shapes([flag], may_be_open=True))

    assert 0.02 < np.mean(each_seed(500, trial)) < 0.98


def estimate_and_run(source, feeds):
    session = sim.InferenceSession(source, A5, threads=1)
    profile = session.estimate({name: value.shape for name, value in feeds.items()})
    if profile.peak_bytes < 1 << 24 and not any("leave out" in note for note in profile.notes):
        session.run(None, feeds)


def with_a_wild_field(rng, whole):
    """Changes that keep the file readable, and so reach further than changed bytes do."""
    model = type(whole).FromString(whole.SerializeToString())
    node, other = rng.choices(model.graph.node, k=2)
    integers = [tensor for tensor in model.graph.initializer if tensor.data_type == tensor.INT64]
    numbers = [a for each in model.graph.node for a in each.attribute if a.type in (AttributeProto.INT, a.INTS)]
    match rng.randrange(6):
        case 0 | 1 if integers:
            tensor = rng.choice(integers)
            values = numpy_helper.to_array(tensor).copy()
            values.flat[: rng.randint(1, 2)] = rng.choice(EDGES)
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
        case 2 | 3 if numbers:
            attribute = rng.choice(numbers)
            attribute.i, attribute.ints[-1:] = rng.choice(EDGES), rng.choices(EDGES, k=rng.choice([0, 1, 1, 1, 2]))
        case 4:
            node.op_type = other.op_type
        case _:
            node.input[rng.randrange(len(node.input))] = rng.choice(["", "x", "i", *other.input, *other.output])
    return model


def test_models():
    def trial(rng):
        model, feeds = random_model(rng)
        damaged = [mutated(rng, model.SerializeToString()) for _ in range(20)]
        damaged += [with_a_wild_field(rng, model) for _ in range(10)]
        return [is_read(estimate_and_run, source, feeds) for source in damaged]

    assert 0.02 < np.mean(each_seed(6, trial)) < 0.98
