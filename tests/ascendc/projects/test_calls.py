"""Calls the small operators of samples/, which between them use every part of the calling convention."""

import functools
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.ascendc import needs_compiler

from ascend_sim import Device, KernelError, KernelWarning, SimError, ascendc, tune

pytestmark = needs_compiler
SAMPLES = Path(__file__).parent / "samples"


@functools.cache
def operator(op_type):
    return ascendc.load_operator(SAMPLES, op_type=op_type)


@pytest.fixture(scope="module")
def dev():
    return Device("Ascend950PR_9589")


def floats(dev, *values):
    return dev.tensor(values, np.float32)


def test_lists_and_an_optional_input(dev):
    xs = [floats(dev, 1, 2, 3), floats(dev, 5), floats(dev)]
    assert [y.numpy().tolist() for y in operator("ScaleList")(xs)] == [[1, 2, 3], [10], []]
    ys = operator("ScaleList")(xs[:2], bias=floats(dev, 0.5), weights=np.array([-1, 4]))
    assert [y.numpy().tolist() for y in ys] == [[-0.5, -1.5, -2.5], [20.5]]


def test_a_strided_input_is_made_dense(dev):
    (y,) = operator("ScaleList")([floats(dev, 1, 2, 3, 4)[::2]])
    assert y.numpy().tolist() == [1, 3]


def test_empty_outputs_launch_nothing(dev):
    with dev.profile() as profile:
        (y,) = operator("ScaleList")([floats(dev)])
    assert (y.shape, profile.tasks) == ((0,), [])


def test_the_tiling_can_be_read_and_changed(dev):
    call = operator("ScaleList").prepare([floats(dev, 1, 2)], floats(dev, 0))
    assert (call.tiling["tensors"], call.tiling["extent"]["flag"], call.block_dim, call.tiling_key) == (1, 1, 1, 0)
    assert call.tiling["weights"].tolist() == [1, 2, 3]
    call.tiling["weights"][0] = 7
    assert call.launch()[0].numpy().tolist() == [7, 14]
    assert (call.task.name, call.task.fidelity) == ("ScaleList", "instruction")
    call.block_dim = 2
    with pytest.raises(KernelError, match="ys_0") as caught:
        call.launch()
    assert caught.value.kind == "cross-block"
    with pytest.warns(UserWarning):
        call.launch(allow=["cross-block"])
    assert call.task.block_dim == 2


def test_a_kernel_reports_its_outputs_shape(dev):
    x = dev.tensor([3, -1, 0, 8], np.int32)
    with pytest.raises(SimError, match=r"no shape function.*output_shapes.*largest"):
        operator("Positive")(x)
    assert operator("Positive")(x, output_shapes=[4]).numpy().tolist() == [3, 8]
    assert operator("Positive")(x[1:3], output_shapes={"y": (2,)}).shape == (0,)


def test_in_place_outputs_initial_values_and_the_workspace(dev):
    x = dev.tensor([1, 2, 3], np.int32)
    same, total = operator("Count")(x)
    assert same is x
    assert (x.numpy().tolist(), total.numpy().tolist()) == ([2, 3, 4], [106])
    given = dev.tensor([-1, -1], np.int32)
    operator("Count")(x, outputs={"total": given[1:]})
    assert given.numpy().tolist() == [-1, 109]
    with pytest.raises(SimError, match="strided"):
        operator("Count")(x[::2])


def test_too_small_a_workspace_is_a_finding(dev):
    call = operator("Count").prepare(dev.tensor([1], np.int32))
    call.workspace_bytes -= 4
    with pytest.raises(KernelError, match="beyond the end of global tensor `workspace`"), pytest.warns(KernelWarning):
        call.launch()


def test_an_output_that_is_partly_unwritten_warns(dev):
    call = operator("Convert").prepare(floats(dev, 1), dev.tensor([5], np.int64), 0, 50)
    np.frombuffer(call.tiling_data, np.uint32)[0] = 3
    with pytest.warns(KernelWarning, match="leaves 2 of the 5 elements of `y` unwritten, the first at index 3") as seen:
        call.launch()
    assert seen[0].filename == __file__


def test_mistakes_in_changing_a_tiling(dev):
    call = operator("Convert").prepare(floats(dev, 1), dev.tensor([5], np.int64), 0, 50)
    with pytest.raises(AttributeError):
        call.blockdim = 2
    with pytest.raises(SimError, match="takes bytes"):
        call.tiling_data = "text"
    call.tiling_data = np.zeros(0, np.uint32)
    with pytest.raises(KernelError, match="set 0 bytes of tiling data"):
        call.launch()


def test_a_store_into_the_frameworks_padding_only_warns(dev):
    call = operator("Convert").prepare(floats(dev, 1), dev.tensor([5], np.int64), 0, 50)
    np.frombuffer(call.tiling_data, np.uint32)[0] = 8
    with pytest.warns(KernelWarning, match="padding"):
        assert call.launch().numpy().tolist() == [51] * 5
    np.frombuffer(call.tiling_data, np.uint32)[0] = 129
    with pytest.raises(KernelError, match="out-of-bounds"), pytest.warns(KernelWarning):
        call.launch()


def test_tuning_holds_an_operator_to_its_own_tiling(dev):
    convert, arguments = pickle.loads(pickle.dumps(operator("Convert"))), (floats(dev, 1, 2), dev.tensor([5], np.int64))
    tuning = tune(convert, None, *arguments, 0, 50, configs={"results": [3, 0]}, prune=lambda c: not c["results"])
    assert [each.config for each in tuning.candidates] == [{}, {"results": 3}]
    assert tuning.candidates[1].reads_data  # it stores through a pointer
    assert (tuning.output.device, tuning.output.numpy().tolist()) == (dev, [51, 52, 51, 52, 51])


def test_a_key_that_the_kernel_does_not_test(dev):
    call = operator("Count").prepare(dev.tensor([1], np.int32))
    call.tiling_key = 8
    with pytest.raises(SimError, match=r"tiling key is 8, but count\.cpp tests only 7"):
        call.launch()


@pytest.mark.parametrize(
    ("named", "dtype", "key"),
    [
        ({"step": 50, "output_dtypes": [np.float32]}, np.float32, 5 << 9),
        ({"step": -11, "dst_type": np.int32}, np.int32, 3 | 1 << 8 | 4 << 9),
    ],
)
def test_a_key_stands_for_template_arguments(dev, named, dtype, key):
    call = operator("Convert").prepare(floats(dev, 1, 2), dev.tensor([2, 3], np.int64), **named)
    y = call.launch()
    assert (call.tiling_key, y.dtype) == (key, dtype)
    np.testing.assert_array_equal(y.numpy(), np.resize([1, 2], (2, 3)) + named["step"])
    assert call.tiling.tolist() == (6, 2)
    call.tiling_data = bytes(4)  # too short for the kernel's struct
    with pytest.raises(SimError, match="frombuffer"):
        _ = call.tiling


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ({"step": 2}, "does not infer which of these it gives: y float32; y int32.*output_dtypes"),
        ({"step": 2, "dst_type": np.int8}, "does not infer which"),
        ({"dst_type": 0}, r"needs `step`. It is Convert\(x, dims, dst_type=-1, step\)"),
        ({"dst_type": 0, "step": 2.5}, "`step` takes an integer, not 2.5"),
        ({"dst_type": 0, "step": 2, "steps": 1}, "no input or attribute `steps`"),
        ({"dst_type": 0, "step": 2, "x": None}, "`x` twice"),
        ({"dst_type": 0, "step": 2, "output_shapes": [(1,), (2,)]}, "an entry for each of: y"),
        ({"dst_type": 0, "step": 2, "formats": {"x": "NHWX"}}, "not a format"),
        ({"dst_type": 0, "step": 2, "formats": {"x": "FRACTAL_NZ"}}, "`x` in the format ND, and not FRACTAL_NZ"),
        ({"step": 2, "output_dtypes": [np.int8]}, "does not take x float32, dims int64, y int8"),
        ({"dst_type": 0, "step": 3}, "STEP = 3, which no ASCENDC_TPL_ARGS_SEL lists"),
        ({"dst_type": 0, "step": 4}, "(?s)tiling.*STEP is not declared with the value 4"),
    ],
)
def test_a_wrong_call_names_its_cause(dev, named, message):
    with pytest.raises(SimError, match=message):
        operator("Convert")(floats(dev, 1), dev.tensor([2], np.int64), **named)


def test_a_type_attribute_that_the_definition_overrules_warns(dev):
    with pytest.warns(UserWarning, match="`dst_type` of Convert makes `y` int8, but .* only float32"):
        operator("Convert").prepare(floats(dev, 1), dev.tensor([2], np.int64), np.int8, 2, output_dtypes=[np.float32])


def test_wrong_tensors(dev):
    with pytest.raises(SimError, match=r"does not take xs float16\. Its definition lists: xs float32"):
        operator("ScaleList")([dev.tensor([1], np.float16)])
    with pytest.raises(SimError, match="one dtype"):
        operator("ScaleList")([floats(dev, 1), dev.tensor([1], np.float16)])
    with pytest.raises(SimError, match=r"`bias` takes a tensor from dev\.tensor, not a ndarray"):
        operator("ScaleList")([floats(dev, 1)], np.ones(1, np.float32))
    with pytest.raises(SimError, match=r"dev\.tensor"):
        operator("Count")(np.ones(1, np.int32))


def test_a_folder_of_several_operators_needs_a_name(dev):
    with pytest.raises(SimError, match=r"defines .*Positive.*op_type="):
        ascendc.load_operator(SAMPLES)(floats(dev, 1))


def test_a_call_after_an_edit_runs_the_new_code(dev, tmp_path):
    (tmp_path / "step.h").write_text("#define STEP 1\n")
    folder = shutil.copytree(SAMPLES, tmp_path / "edited")
    kernel = folder / "op_kernel" / "positive.cpp"
    kernel.write_text('#include "step.h"\n' + kernel.read_text().replace("= value;", "= value + STEP;"))
    positive = ascendc.load_operator(folder, op_type="Positive", include_dirs=tmp_path)
    x = dev.tensor([3], np.int32)
    assert positive(x, output_shapes=[1]).numpy().tolist() == [4]
    (tmp_path / "step.h").write_text("#define STEP 2\n")
    assert positive(x, output_shapes=[1]).numpy().tolist() == [5]
