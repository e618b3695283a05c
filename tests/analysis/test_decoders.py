"""A decoder's step cannot be faster than DRAM gives it its weights and its cache."""

import importlib
from pathlib import Path

import pytest

import ascend_sim as sim
from ascend_sim import chips

SOCS = ["Ascend310", "Ascend910A", "Ascend310P3", "Ascend310B1", "Ascend910B2", "Ascend950PR_9589"]


@pytest.fixture
def decoders(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench")
    return importlib.import_module("silicon_decoders")


@pytest.mark.parametrize("soc", SOCS)
def test_a_step_never_beats_the_dram_floor(decoders, soc):
    sizes = decoders.Decoder(layers=1, width=8192, inner=32768, heads=64, cached_heads=64, words=32000)
    step = decoders.Step(batch=1, tokens=1, cached=1023)
    weights, cache = 4 * 8192 * 8192 + 3 * 8192 * 32768 + 8192 * 32000, 2 * 1023 * 8192
    assert sizes.floor_bytes(step) == 2 * (weights + cache)
    floor_us = 2 * (weights + cache) / (chips.find(soc).dram_gbps * 1e3)
    assert floor_us < sim.InferenceSession(decoders.build(sizes, step), soc).estimate().duration_us < 2 * floor_us
