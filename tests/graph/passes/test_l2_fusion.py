"""Slicing a batch so that activations stay in L2, and the cost of starting a model."""

import dataclasses

import numpy as np
import pytest
from support.graph import P3
from support.passes import parsed

import ascend_sim as sim
from ascend_sim import chips

MIB = 1 << 20
CHAIN = "a = Softmax(x) b = Exp(a) c = Softmax(b) d = Neg(c) y = Softmax(d)"
CONSTANTS = {"pads": np.array([0, 0, 0, 0, 1, 0])}


def chip(**constants):
    """A 310P with 2 MiB of L2."""
    found = dataclasses.replace(chips.find(P3), l2_bytes=2 * MIB)
    values = {"l2_fusion_share": 1, "slice_us": 0, "model_launch_us": 0, **constants}
    return found.with_timing({name: found.family.timing[name]._replace(value=n) for name, n in values.items()})


def estimate(batch, body=CHAIN, rows=256, soc=None, **options):
    """By default a sample has 256 KiB, so four of them and their results fill L2."""
    model = parsed(f"g (float16[{batch},{rows},512] x) => (float16[] y) {{ {body} }}", CONSTANTS)
    return sim.InferenceSession(model, soc or chip(), **options).estimate()


def slices(profile):
    return [task.attributes.get("l2_slices", 1) for task in profile.tasks]


def dram_bytes(profile):
    return sum(task.dram_bytes for task in profile.tasks)


def test_only_the_ends_of_a_sliced_chain_pass_through_dram():
    sliced, whole, size = estimate(32), estimate(32, buffer_optimize="off_optimize"), 8 * MIB
    assert set(slices(whole)) == {1} and len(set(slices(sliced))) == 1 and slices(sliced)[0] >= 8
    assert dram_bytes(whole) > 0.9 * 10 * size  # five tasks read it and write it
    assert 2 * size * 0.9 < dram_bytes(sliced) < 4 * size


@pytest.mark.parametrize(("batch", "rows"), [(2, 256), (1, 8192), (2, 16384)])
def test_a_batch_that_fits_and_a_sample_that_does_not_are_left_whole(batch, rows):
    assert set(slices(estimate(batch, rows=rows))) == {1}


def test_a_task_that_cannot_be_sliced_ends_a_chain():
    found = slices(estimate(32, CHAIN.replace("y =", "e =") + " f = Pad(e, pads) g = Exp(f) h = Softmax(g) y = Neg(h)"))
    assert found[5] == 1 and min(found[:5] + found[6:]) > 1


def test_a_task_that_works_across_the_batch_is_not_sliced():
    found = slices(estimate(32, CHAIN.replace("y =", "e =") + " y = Softmax<axis=0>(e)"))
    assert found[5] == 1 and min(found[:5]) > 1


def test_each_further_slice_takes_time_and_the_share_scales_the_whole_effect():
    sliced = estimate(32)
    extra_us = estimate(32, soc=chip(slice_us=2)).duration_us - sliced.duration_us
    assert extra_us == pytest.approx(2 * sum(count - 1 for count in slices(sliced)))
    assert (
        estimate(32, soc=chip(l2_fusion_share=0)).duration_us
        == estimate(32, buffer_optimize="off_optimize").duration_us
    )


def test_a_model_is_started_once_even_if_a_loop_repeats_its_first_task():
    body = """n = Constant<value_int=20>() y = Loop(n, "", x)<body = b (int64 i, bool go, float16[1,1,512] s)
        => (bool go, float16[1,1,512] t) { t = Neg(s) }>"""
    free, charged = (estimate(1, body, 1, chip(model_launch_us=us)) for us in (0, 40))
    assert len(free.tasks) >= 20 and charged.duration_us - free.duration_us == pytest.approx(40)


def test_an_unknown_mode_is_refused():
    with pytest.raises(sim.SimError, match="buffer_optimize"):
        estimate(1, buffer_optimize="l3_optimize")
