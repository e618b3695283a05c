"""The time of compute-bound nodes at `reference` fidelity."""

import numpy as np
import pytest
from support.graph import A2, A5, P3, model, node

import ascend_sim as sim


def session(op_type, shapes, constants=None, outputs="y", soc=A2, dtype=np.float32, opset=24, **attributes):
    """Its inputs have these shapes, and the constants follow them."""
    feeds = {f"x{at}": np.broadcast_to(dtype(0.5), shape) for at, shape in enumerate(shapes)}
    nodes = [node(op_type, ",".join([*feeds, *(constants or ())]), outputs, **attributes)]
    return sim.InferenceSession(model(nodes, feeds, outputs, constants, opset), soc), feeds


def main_task(profile):
    (task,) = (task for task in profile.tasks if task.name == "n_y")
    return task


def estimated(*args, **keywords):
    made, feeds = session(*args, **keywords)
    return main_task(made.estimate({name: x.shape for name, x in feeds.items()}))


def lstm(steps, batch, hidden=1024, ways=1, **keywords):
    x = (batch, steps, hidden) if keywords.get("layout") else (steps, batch, hidden)
    return estimated("LSTM", [x, *[(ways, 4 * hidden, hidden)] * 2], hidden_size=hidden, **keywords)


@pytest.mark.parametrize("soc", [P3, A2, A5])
def test_the_steps_of_an_lstm_wait_for_each_other(soc):
    serial, parallel = lstm(1000, 1, soc=soc), lstm(1, 1000, soc=soc)
    projection = estimated("MatMul", [(1000, 1024), (1024, 4096)], soc=soc)
    assert (serial.fidelity, serial.engine) == ("tile", "AI_CORE")
    assert [serial.operations, parallel.operations] == pytest.approx([2 * projection.operations] * 2, rel=0.01)
    assert serial.duration_us > 5 * parallel.duration_us > 5 * projection.duration_us
    assert max(serial.pipe_cycles.values()) <= serial.cycles
    assert lstm(1000, 1, soc=soc, layout=1).cycles == serial.cycles
    assert lstm(1000, 1, soc=soc, ways=2, direction="bidirectional").cycles == pytest.approx(2 * serial.cycles, 0.01)


def test_ten_million_steps_are_planned_like_a_thousand():
    assert lstm(10**7, 1, 64).cycles == pytest.approx(10**4 * lstm(1000, 1, 64).cycles, rel=0.1)


def test_weights_that_l2_cannot_hold_come_from_dram_at_every_step():
    assert lstm(100, 1, 2048, soc=P3).dram_bytes > 100 * 4 * 2048**2 * 2
    assert lstm(100, 1, 256, soc=P3).dram_bytes < 4 * 4 * 256**2 * 2


COUNTS = [
    ("RNN", [(5, 2, 3), (1, 4, 3), (1, 4, 4)], {"hidden_size": 4}, 5 * 2 * 4 * (3 + 4 + 6)),
    ("Gemm", [(3, 5), (7, 3)], {"transA": 1, "transB": 1, "alpha": 2.0, "dtype": np.int32}, 5 * 7 * 3),
    ("MatMul", [(2, *[1] * 6, 3, 4), (4, 5)], {}, 2 * 3 * 4 * 5),
    ("MatMul", [(2, *[1] * 6, 3, 4), (4,)], {}, 2 * 3 * 4),
    ("Conv", [(2, 4, *[1] * 6, 9), (6, 2, *[1] * 6, 3)], {"group": 2}, 2 * 6 * 7 * 2 * 3),
    ("ConvTranspose", [(2, 4, *[1] * 6, 9), (4, 3, *[1] * 6, 3)], {"group": 2}, 2 * 4 * 9 * 3 * 3),
    ("DeformConv", [(1, 2, 4, 4), (5, 2, 2, 2), (1, 8, 3, 3)], {}, 9 * 2 * 4 * (5 + 4)),
    ("Einsum", [(2, 3), (3, 5), (5, 7)], {"equation": "ij,jk,kl"}, 2 * 3 * 5 + 2 * 5 * 7),
    ("Einsum", [(4, 2, 3), (1, 3, 5)], {"equation": "...ij, ...jk -> ...ik"}, 4 * 2 * 3 * 5),
    ("Einsum", [(4, 4)], {"equation": "ii->i"}, 0),
    ("Attention", [(2, 4, 3, 8), (2, 2, 5, 8), (2, 2, 5, 6)], {}, 2 * 4 * 3 * 5 * (8 + 5 + 6)),
    ("Attention", [(2, 3, 32), (2, 5, 16), (2, 5, 12)], {"q_num_heads": 4, "kv_num_heads": 2}, 2 * 4 * 3 * 5 * 19),
    ("DFT", [(3, 16, 1)], {"onesided": 1}, 3 * 16 * 2 * 4),
    ("DFT", [(2, 64, 4, 2)], {"constants": {"length": np.int64(64), "axis": np.int64(1)}}, 2 * 4 * 64 * 2 * 6),
    ("STFT", [(2, 40, 1)], {"constants": {"step": np.int64(8), "window": np.ones(16)}}, 2 * 4 * 16 * 2 * 4),
    ("Det", [(2, 6, 6)], {}, 2 * 6**3 // 3),
    ("MatMul", [(0, *[1] * 6, 3, 4), (4, 5)], {}, 0),
]


@pytest.mark.parametrize(("op_type", "shapes", "keywords", "multiply_adds"), COUNTS)
def test_the_work_is_the_textbook_count_in_a_run_and_an_estimate(op_type, shapes, keywords, multiply_adds):
    keywords = {"dtype": np.float64} | keywords
    made, feeds = session(op_type, shapes, **keywords)
    made.run(None, feeds)
    task = main_task(made.last_profile)
    assert (task.fidelity, task.operations) == ("reference", 2 * multiply_adds)
    assert estimated(op_type, shapes, **keywords).duration_us == task.duration_us


def test_the_aicpu_takes_as_long_for_attention_as_for_its_products():
    attention = estimated("Attention", [(1, 8, 1024, 64)] * 3, dtype=np.float64)
    product = estimated("MatMul", [(8, 1024, 64), (8, 64, 1024)], dtype=np.float64)
    assert attention.engine == product.engine == "AI_CPU"
    assert attention.duration_us == pytest.approx(2 * product.duration_us, rel=0.1)


def test_shapes_that_only_a_run_would_refuse_get_an_error():
    with pytest.raises(sim.SimError, match=r"n_y.*shapes of its inputs"):
        estimated("LSTM", [(5, 2, 3), (1, 16, 3), (16,)], hidden_size=4)


@pytest.mark.parametrize("soc", [P3, A2, A5])
def test_an_einsum_of_three_takes_about_two_products_on_the_cube(soc):
    square = (2048, 2048)
    chain, one = (
        estimated("Einsum", [square] * 3, soc=soc, equation="ij,jk,kl"),
        estimated("MatMul", [square] * 2, soc=soc),
    )
    assert (chain.fidelity, chain.engine) == ("reference", "AI_CORE")
    assert chain.duration_us == pytest.approx(2 * one.duration_us, rel=0.3)
