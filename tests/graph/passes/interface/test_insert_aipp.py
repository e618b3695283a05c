"""`insert_op_conf`, from a file to values and tasks."""

import json

import numpy as np
import onnx
import pytest
from support.cli import call
from support.passes import parsed

import ascend_sim as sim

RANDOM = np.random.default_rng(0)
RGB = "input_format: RGB888_U8"
CROP = "src_image_size_h: 12 src_image_size_w: 20 crop: true load_start_pos_h: 2 load_start_pos_w: 4"
PADDED = "src_image_size_h: 6 src_image_size_w: 8 padding: true top_padding_size: 2 padding_value: 7"
SCALED = """min_chn_0: 123.675 min_chn_1: 116.28 mean_chn_2: 104
    var_reci_chn_0: 0.0171 var_reci_chn_1: 0.0175 var_reci_chn_2: 0.0174"""


def passed_on(shape="N,3,8,8"):
    return parsed(f"g (float[{shape}] x) => (float[?,?,?,?] y) {{ y = Identity(x) }}")


def convolved(attributes="pads=[1,1,1,1]", kernel=3, shape="1,3,8,8", rest="y = Relu(c)"):
    w = np.random.default_rng(1).normal(0, 0.1, (16, 3, kernel, kernel)).astype(np.float32)
    return parsed(f"g (float[{shape}] x) => (float[?,?,?,?] y) {{ c = Conv<{attributes}>(x, w) {rest} }}", {"w": w})


def stem(side=224):
    pool = "r = Relu(c) y = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(r)"
    return convolved("pads=[3,3,3,3], strides=[2,2]", 7, f"1,3,{side},{side}", pool)


def quantised():
    nodes = "q = QuantizeLinear(x, s, z) d = DequantizeLinear(q, s, z) v = DequantizeLinear(w, s, z) y = Conv(d, v)"
    constants = {"w": RANDOM.integers(-9, 9, (16, 3, 3, 3), np.int8), "s": np.float32(0.02), "z": np.int8(0)}
    return parsed(f"g (float[1,3,8,8] x) => (float[?,?,?,?] y) {{ {nodes} }}", constants)


def pixels(*shape):
    return RANDOM.integers(0, 256, shape, np.uint8)


@pytest.fixture
def file(tmp_path):
    def file(*blocks, mode="static"):
        (path := tmp_path / "aipp.cfg").write_text("".join(f"aipp_op {{ aipp_mode: {mode} {b} }}\n" for b in blocks))
        return path

    return file


@pytest.fixture
def session(file):
    def session(model, *blocks, soc="Ascend310P3", **options):
        return sim.InferenceSession(model, soc, insert_op_conf=file(*blocks), **options)

    return session


@pytest.fixture
def atc(tmp_path):
    def atc(model, config, *flags, soc="Ascend310P3"):
        onnx.save(model, path := tmp_path / "m.onnx")
        line = f"--model={path}", "--framework=5", "--output=m", f"--soc_version={soc}", f"--insert_op_conf={config}"
        return json.loads(call("atc", *line, *flags, "--json")[1])

    return atc


def op_types(profile):
    return [task.op_type for task in profile.tasks]


@pytest.mark.parametrize(
    ("declared", "block", "fed"),
    [
        ("N,3,8,8", RGB, ["N", 8, 8, 3]),
        ("N,3,8,8", f"{RGB} {CROP}", ["N", 12, 20, 3]),
        ("2,3,8,8", f"input_format: YUV420SP_U8 {CROP}", [2, 18, 20, 1]),
        ("1,3,H,W", "input_format: XRGB8888_U8", [1, "H", "W", 4]),
        ("1,1,H,W", "input_format: YUV400_U8 src_image_size_h: 4 src_image_size_w: 6", [1, 4, 6, 1]),
    ],
)
def test_the_input_becomes_the_raw_image(session, declared, block, fed):
    (port,) = session(passed_on(declared), block).get_inputs()
    assert (port.name, port.type, port.shape) == ("x", "tensor(uint8)", fed)


@pytest.mark.parametrize("soc", ["Ascend310", "Ascend310P1", "Ascend910B2C", "Ascend950PR_9589"])
def test_crop_swap_and_scale(session, soc):
    image = pixels(2, 12, 20, 3)
    (got,) = session(passed_on(), f"{RGB} {CROP} {SCALED} rbuv_swap_switch: true", soc=soc).run(None, {"x": image})
    wanted = (image[:, 2:10, 4:12, ::-1] - np.array([123.675, 116.28, 104])) * [0.0171, 0.0175, 0.0174]
    np.testing.assert_allclose(got, wanted.transpose(0, 3, 1, 2), atol=4e-3)
    assert got.dtype == np.float32


def test_the_default_colour_conversion_is_bt601_to_bgr(session):
    image = pixels(1, 12, 8, 1)
    (got,) = session(passed_on(), "input_format: YUV420SP_U8 csc_switch: true").run(None, {"x": image})
    y = (image[0, :8, :, 0] - 16.0) * 255 / 219
    u, v = ((np.kron(image[0, 8:, at::2, 0], np.ones((2, 2))) - 128) * 255 / 224 for at in (0, 1))
    wanted = [y + 1.772 * u, y - 0.344136 * u - 0.714136 * v, y + 1.402 * v]
    np.testing.assert_allclose(got[0], np.clip(wanted, 0, 255), atol=1)


def test_padding_is_not_normalised(session):
    image = pixels(1, 6, 8, 3)
    (got,) = session(passed_on(), f"{RGB} {PADDED} mean_chn_0: 100").run(None, {"x": image})
    np.testing.assert_array_equal(got[0, 0], np.vstack([np.full((2, 8), 7), image[0, :, :, 0] - 100.0]))


def test_open_sizes_follow_the_image(session):
    loaded = session(passed_on("N,3,H,W"), "input_format: YUV420SP_U8")
    for fed, wanted in (((1, 6, 4, 1), (1, 3, 4, 4)), ((2, 9, 10, 1), (2, 3, 6, 10))):
        assert loaded.run(None, {"x": pixels(*fed)})[0].shape == wanted


def test_each_block_chooses_its_input(session):
    model = parsed("g (float[1,3,2,2] a, float[1] k, float[1,3,2,2] b) => (float[1,3,2,2] y) { y = Sum(a, k, b) }")
    loaded = session(model, "input_format: YUV400_U8 related_input_rank: 2", f"{RGB} mean_chn_1: 9")
    a, b = pixels(1, 2, 2, 3), pixels(1, 2, 2, 1)
    (got,) = loaded.run(None, {"a": a, "k": np.float32([0.5]), "b": b})
    np.testing.assert_array_equal(got, (a - np.array([0, 9, 0]) + 0.5 + b * [1, 0, 0]).transpose(0, 3, 1, 2))


def test_input_shape_is_the_models_and_sizes_the_crop(session):
    loaded = session(passed_on("N,3,H,W"), f"{RGB} {CROP}", input_shape="x:2,3,5,6")
    assert loaded.run(None, {"x": pixels(2, 12, 20, 3)})[0].shape == (2, 3, 5, 6)


@pytest.mark.parametrize(
    ("flags", "read_bytes"),
    [
        (["--input_shape=x:-1,3,8,8", "--dynamic_batch_size=4,1"], [4 * 96, 96]),
        (["--input_shape=x:1,3,-1,-1", "--dynamic_image_size=8,8;16,32"], [96, 768]),
    ],
)
def test_each_gear_has_its_own_image(atc, file, flags, read_bytes):
    found = atc(convolved(shape="N,3,H,W"), file("input_format: YUV420SP_U8"), *flags)
    assert found["converts"]
    assert [each["tasks"][0]["inputs"][0]["shape"] for each in found["estimates"]] == [[n] for n in read_bytes]


@pytest.mark.parametrize(
    ("model", "block", "soc", "first"),
    [
        (convolved(), RGB, "Ascend310P3", ["Conv2D"]),
        (convolved(), f"{RGB} {CROP}", "Ascend310B1", ["Conv2D"]),
        (quantised(), RGB, "Ascend310P3", ["Conv2D"]),
        (convolved(), RGB, "Ascend910B3", ["Aipp", "Conv2D"]),
        (convolved(), f"{RGB} {PADDED}", "Ascend310P3", ["Aipp", "Conv2D"]),
        (convolved("strides=[1,1]", 1), RGB, "Ascend310P3", ["Aipp", "Conv2D"]),
        (convolved("strides=[2,2]", 1), RGB, "Ascend310P3", ["Conv2D"]),
        (convolved("pads=[3,0,0,0]"), RGB, "Ascend310P3", ["Aipp", "Conv2D"]),
        (convolved("strides=[16,16]", 16, "1,3,16,4096"), RGB, "Ascend310P3", ["Aipp", "Conv2D"]),
        (convolved(rest="y = Concat<axis=1>(c, x)"), RGB, "Ascend310P3", ["Aipp", "Conv2D"]),
    ],
)
def test_the_first_conv_needs_no_cast_or_transdata_and_may_take_aipp_in(session, model, block, soc, first):
    assert op_types(session(model, block, soc=soc).estimate())[: len(first)] == first


def test_a_float32_conv_gets_one_cast(session):
    profile = session(convolved(), RGB, soc="Ascend910B3", precision_mode="origin").estimate()
    assert op_types(profile)[:3] == ["Aipp", "Cast", "Conv2D"]


@pytest.mark.parametrize(
    ("soc", "side", "small", "is_fused"),
    [("Ascend310P3", 224, 1, True), ("Ascend310P3", 224, 0, False), ("Ascend310P3", 112, 1, False),
     ("Ascend310B1", 224, 1, False)],
)  # fmt: skip
def test_a_resnets_max_pool_joins_them(session, soc, side, small, is_fused):
    profile = session(stem(side), RGB, soc=soc, enable_small_channel=small).estimate()
    assert ("MaxPoolV3" not in op_types(profile)) == is_fused


@pytest.mark.parametrize(("model", "side"), [(convolved(), 8), (quantised(), 8), (stem(), 224)])
@pytest.mark.filterwarnings("error:nothing here has these names")
def test_fusion_saves_time_and_changes_no_bit(session, model, side):
    off, feed = "TbeAippCommonFusionPass:off;TbeAippConvReluMaxpoolingFusion:off", {"x": pixels(1, side, side, 3)}
    fused, apart = (
        session(model, f"{RGB} {SCALED}", enable_small_channel=True, optimization_switch=each) for each in (None, off)
    )
    np.testing.assert_array_equal(fused.run(None, feed)[0], apart.run(None, feed)[0])
    assert ("Aipp" in op_types(fused.last_profile), "Aipp" in op_types(apart.last_profile)) == (False, True)
    assert fused.last_profile.duration_us < apart.last_profile.duration_us


@pytest.mark.parametrize(
    ("shape", "block", "flags", "words"),
    [
        ("1,3,8,8", f"{RGB} src_image_size_h: 9", [], "a height of 9, but the model takes 8"),
        ("1,3,11,8", f"{RGB} {CROP}", [], "ends at 2 + 11, beyond src_image_size_h"),
        ("1,3,8,8", f"{RGB} crop: true", [], "need src_image_size_w"),
        ("1,3,8,8", f"{RGB} resize: true", [], "resize must be false"),
        ("1,3,8,8", f"{RGB} mean_chn_0: 300", [], "mean_chn_0 must be from 0 to 255"),
        ("1,3,8,8", "input_format: RAW10", [], "not RAW10"),
        ("1,3,7,8", "input_format: YUV420SP_U8", [], "even height"),
        ("1,3,8,5000", RGB, [], "not 8 by 5000"),
        ("1,224,224,3", RGB, [], "is it NCHW?"),
        ("3,8,8", RGB, [], "NCHW tensor"),
        ("1,3,8,8", f"{RGB} related_input_rank: 1", [], "the model's inputs are 'x'"),
        ("1,3,8,8", f'{RGB} related_input_name: "x"', [], "only for Caffe models; write related_input_rank: 0"),
        ("N,3,8,8", RGB, ["--input_shape=x:1~4,3,8,8"], "shape range"),
        ("1,3,H,W", f"{RGB} {CROP}", ["--input_shape=x:1,3,-1,-1", "--dynamic_image_size=4,4;8,8"], "dynamic_image"),
    ],
)
def test_what_the_converter_refuses_is_a_blocker(atc, file, shape, block, flags, words):
    found = atc(passed_on(shape), file(block), *flags)
    assert not found["converts"]
    assert words in str(found["blockers"])


@pytest.mark.parametrize(
    ("shape", "block", "refusing", "taking"),
    [
        ("1,3,8,8", f"input_format: YUV420SP_U8 {CROP.replace('w: 4', 'w: 3')}", "Ascend910B3", "Ascend950PR_9589"),
        ("1,3,8,1088", f"{RGB} {PADDED.replace('w: 8', 'w: 1088')}", "Ascend310P3", "Ascend310B1"),
    ],
)
def test_limits_depend_on_the_chip(atc, file, shape, block, refusing, taking):
    assert [atc(passed_on(shape), file(block), soc=soc)["converts"] for soc in (refusing, taking)] == [False, True]


def test_dynamic_aipp_converts_and_the_rest_is_timed(atc, file):
    config = file("max_src_image_size: 192", mode="dynamic")
    found = atc(convolved(), config)
    assert found["converts"] and "dynamic AIPP" in str(found["not_simulated"])
    assert "Conv2D" in [task["op_type"] for task in found["estimates"][0]["tasks"]]
    with pytest.raises(sim.SimError, match="aipp_mode: static"):
        sim.InferenceSession(convolved(), "Ascend310P3", insert_op_conf=config).run(None, {"x": pixels(1, 8, 8, 3)})


@pytest.mark.parametrize(
    ("command", "block", "hint"),
    [
        ("check", "input_format: YUV420SP_U8", "x:1,3,64,64"),
        ("estimate", RGB, "x:N,3,H,W"),
        ("run", f"{RGB} {CROP} crop_size_h: 5 crop_size_w: 6", "x:1,3,5,6"),
    ],
)
def test_a_suggested_input_shape_is_the_models(tmp_path, file, command, block, hint):
    onnx.save(passed_on("N,3,H,W"), path := tmp_path / "m.onnx")
    _, out, err = call(command, str(path), "--soc=Ascend310P3", f"--insert_op_conf={file(block)}")
    assert f'"{hint}"' in out + err and "fail" not in out


def test_a_seeded_image_has_every_level(tmp_path, file):
    onnx.save(passed_on("1,3,64,64"), path := tmp_path / "m.onnx")
    call("run", str(path), "--soc=Ascend310P3", f"--insert_op_conf={file(RGB)}", "-o", str(tmp_path / "y.npz"))
    with np.load(tmp_path / "y.npz") as saved:
        assert len(np.unique(saved["y"])) == 256
