"""The mechanisms that set the time of Softmax, the norms and the activations."""

import numpy as np
import onnx.parser
import pytest

import ascend_sim as sim
from ascend_sim import chips
from ascend_sim.ops import elementwise, layout
from ascend_sim.ops.common import elementwise_schedule
from ascend_sim.ops.reductions import norms
from ascend_sim.ops.reductions.softmax import softmax
from ascend_sim.runtime.executor import Executor
from ascend_sim.timing.task_timing import Misses

P3, B1, A2 = (sim.Device(soc) for soc in ("Ascend310P3", "Ascend310B1", "Ascend910B2"))


def task(operator, device, *shapes, **options):
    executor = Executor(device)
    operator(*(device.empty(shape, np.float16) for shape in shapes), executor=executor, **options)
    (launcher,) = executor.launchers
    return launcher


@pytest.mark.parametrize(("device", "length", "rows_charged"), [(P3, 197, 100), (P3, 208, 0), (B1, 197, 0)])
def test_only_a_chip_without_data_copy_pad_pays_for_each_ragged_row(device, length, rows_charged):
    demand = task(softmax, device, (100 * device.chip.vector_cores, length)).cost.demand
    free, dear = (
        demand.timing(device.chip.with_timing({"ragged_row_cycles": chips.Constant(cycles, "assumed")}), Misses(0, 0))
        for cycles in (0, 500)
    )
    assert dear.cycles - free.cycles == pytest.approx(500 * rows_charged, abs=1)


def test_a_310b_folds_its_rows_without_global_memory():
    demand = task(softmax, B1, (512, 64)).cost.demand
    assert demand.read_bytes == demand.written_bytes == 512 * 64 * 2


def test_rms_norm_takes_long_rows_one_at_a_time():
    merged, alone = (task(norms.rms_norm, A2, (4800, n), (n,)).cost.pipe_cycles["V"] / n for n in (1984, 2048))
    assert alone > 1.25 * merged


def test_strips_read_a_long_inner_axis_once():
    shape = (48, 256, 128)
    wide, strips = (task(softmax, A2, shape, axis=1, in_strips=each).cost.demand for each in (False, True))
    assert (wide.read_bytes, strips.read_bytes) == (3 * 2 * np.prod(shape), 2 * np.prod(shape))


@pytest.mark.parametrize(("op_type", "is_short"), [("Sigmoid", True), ("Mish", True), ("Gelu", True), ("Tanh", False)])
def test_an_epilogue_is_timed_by_the_vendor_s_shorter_formula(op_type, is_short):
    alone = task(lambda x, **at: elementwise.apply(op_type, x, **at), B1, (1 << 20,))
    share = elementwise_schedule.epilogue_cycles(alone) / alone.cost.pipe_cycles["V"]
    assert share < 0.7 if is_short else share == 1


@pytest.mark.parametrize(("heads", "side", "fidelity"), [(2, 197, "instruction"), (192, 208, "tile")])
def test_fractal_nz_pads_ragged_rows_that_reach_dram(heads, side, fidelity):
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["": 17]>
    scores (float16[{heads},197,64] q, float16[{heads},64,197] k) => (float16[{heads},197,197] y) {{
        s = MatMul(q, k)  y = Softmax(s)
    }}""")
    (found,) = (each for each in sim.InferenceSession(model, P3.chip).estimate().tasks if each.op_type == "SoftmaxV2")
    assert found.fidelity == fidelity
    assert found.read_bytes == heads * side * 208 * 2  # a plain row is also read as 13 blocks


def test_a_transpose_of_whole_fractals_is_timed_as_a_copy():
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]>
    heads (float16[8,512,64] x, float16[64,768] w) => (float16[8,48,512,16] y) <int64[4] to = {8,512,48,16}> {
        p = MatMul(x, w)  r = Reshape(p, to)  y = Transpose<perm=[0,2,1,3]>(r)
    }""")
    (found,) = (each for each in sim.InferenceSession(model, P3.chip).estimate().tasks if each.op_type == "Transpose")
    plain = task(layout.transpose, P3, (8, 512, 48, 16), perm=(0, 2, 1, 3))
    assert found.cycles < plain.cost.demand.timing(P3.chip, Misses(0, 0)).cycles
