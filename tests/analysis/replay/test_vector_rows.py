"""The forms that rows of norms, reductions and broadcasts have in profiles."""

import pytest
from support.replay import record, text_of, written

import ascend_sim as sim
from ascend_sim.analysis import replay
from ascend_sim.profiling.reading.profiler_csv import read_rows

A2, P3 = sim.Device("Ascend910B2"), sim.Device("Ascend310P3")
BLOCKED = ("NC1HWC0", "NC1HWC0")


@pytest.fixture
def prepared(tmp_path):
    def prepare(*row, device=A2, is_static=False, **more):
        (found,) = read_rows(written(tmp_path, text_of([record(*row, **more)])))
        return replay.prepare(device, found.call._replace(is_static=is_static))

    return prepare


def shapes(kernel):
    return [launcher.inputs[0].shape for launcher in kernel.executor.launchers]


def test_a_norm_s_row_is_as_long_as_its_scale_and_not_its_shape_input(prepared):
    kernel = prepared("LayerNormV4", "6,8,32;2;8,32;8,32", "6,8,32", "FLOAT16;INT32;FLOAT16;FLOAT16")
    assert shapes(kernel) == [(6, 256)]


@pytest.mark.parametrize("rows", [1, 64])
def test_a_norm_with_an_addend_is_one_task(prepared, rows):
    kernel = prepared("InplaceAddRmsNorm", f"{rows},512;{rows},512;512", f"{rows},512;{rows},1;{rows},512")
    (task,) = kernel.executor.launchers
    assert (task.op_type, task.cost.demand.written_bytes) == ("AddRmsNorm", 2 * rows * 512 * 2)


@pytest.mark.parametrize(("x", "y"), [("1000003", "1"), ("100003,64", "64")])
def test_all_cores_share_a_reduction_of_prime_length(prepared, x, y):
    (task,) = prepared("ReduceSum", x, y, "FLOAT").executor.launchers
    assert task.cost.block_dim == 48


def test_a_blocked_row_is_timed_as_in_a_model(prepared):
    at = {"device": P3, "is_static": True, "formats": BLOCKED}
    assert shapes(prepared("ReduceMeanD", "2,4,8,8,16", "2,4,1,1,16", **at)) == [(2, 64, 8, 8)]
    assert shapes(prepared("Mul", "2,4,7,7,16;2,4,1,1,16", "2,4,7,7,16", **at)) == [(2, 64, 7, 7)]
    (task,) = prepared("SoftmaxV2", "1,2,4,100,16", "1,2,4,100,16", **at).executor.launchers
    assert task.attributes["axes"] == [1]


def test_a_static_kernel_emulates_64_bit_lanes_too(prepared):
    kernel = prepared("Add", "4;4", "4", "INT64", is_static=True)
    assert kernel.overheads.loops == {"wide_integer_cycles": 4, "wide_integer_start_cycles": 1}
