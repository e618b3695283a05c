"""The schedules of the fused operators, against bounds worked out by hand."""

import pytest

import ascend_sim as sim
from ascend_sim import chips, dtypes
from ascend_sim.ops.transformer import attention, products
from ascend_sim.ops.transformer.attention import Attention
from ascend_sim.ops.transformer.products import Product
from ascend_sim.timing.task_timing import Misses

A2 = sim.Device("Ascend910B2")
PROMPT = Attention(batch=1, heads=24, key_heads=8, queries=4096, keys=4096, depth=128, value_depth=128)
STEP = PROMPT._replace(batch=24, queries=1)
CUBE_MACS = 4096


def timed(sizes, chip=A2.chip):
    return attention.cost(chip, sizes).uncached


def dram_us(nbytes, chip=A2.chip):
    return nbytes / chip.dram_gbps / 1e3


@pytest.mark.parametrize("soc", ["Ascend910A", "Ascend310P3", "Ascend310B1", "Ascend910B2", "Ascend950PR_9589"])
def test_attention_never_beats_the_cube_or_dram(soc):
    chip = chips.find(soc)
    least = 24 * 4096**2 * 256 / (CUBE_MACS * chip.cube_cores)
    assert least <= timed(PROMPT, chip).cycles < 6 * least
    assert timed(STEP, chip).duration_us >= dram_us(24 * 8 * 4096 * 256 * 2, chip)


def test_masks_skip_blocks_and_a_gradient_has_five_products():
    whole, causal, window = (timed(PROMPT._replace(band=band)) for band in (None, (-4096, 0), (-256, 0)))
    assert causal.operations == whole.operations * 33 // 64  # 32 blocks of queries see 1 to 32 blocks of keys
    assert window.cycles < causal.cycles < 0.75 * whole.cycles
    assert timed(PROMPT._replace(has_mask=True)).cycles > whole.cycles
    gradient = timed(PROMPT._replace(is_gradient=True))
    assert gradient.operations == 2.5 * whole.operations and gradient.cycles > 1.5 * whole.cycles


def test_a_step_costs_its_cache_and_not_its_heads():
    assert timed(STEP._replace(heads=64)).cycles == pytest.approx(timed(STEP).cycles, rel=0.1)
    assert timed(STEP._replace(keys=8192)).cycles == pytest.approx(2 * timed(STEP).cycles, rel=0.1)
    assert timed(STEP._replace(cache_dtype=dtypes.INT8)).read_bytes == pytest.approx(
        timed(STEP).read_bytes / 2, rel=0.01
    )
    latent = STEP._replace(key_heads=1, depth=576, value_depth=512, values_are_keys=True)
    assert timed(latent).read_bytes == 2 * 576 * 24 * (4096 + 24)


def test_idle_cores_share_the_keys_of_a_long_step():
    assert timed(STEP._replace(batch=1, key_heads=2, keys=1024)).block_dim == 2
    assert timed(STEP._replace(batch=1, key_heads=2, keys=32768)).block_dim == 24


def test_the_tapes_of_attention_do_not_grow_with_it():
    assert timed(PROMPT._replace(batch=1000, keys=10**6)).cycles > 10**5 * timed(PROMPT).cycles


def test_few_rows_reach_few_experts():
    assert [products.experts_in_use(128, rows) for rows in (1, 8, 128, 4096)] == [1, 8, 81, 128]


@pytest.mark.parametrize(("dtype", "bits"), [("float16", 16), ("float16", 8), ("int8", 8), ("int8", 4), ("int4", 4)])
def test_a_product_of_few_rows_takes_the_time_of_its_weights(dtype, bits):
    found = products.cost(A2, Product(16, 4, 4096, 4096, dtypes.of(dtype), bits, 16 * 4 * 4096 * 2)).uncached
    weights = 16 * 4096**2 * bits // 8
    assert found.dram_bytes == pytest.approx(weights, rel=0.05)
    assert dram_us(weights) < found.duration_us < 2 * dram_us(weights)


def test_scaling_by_token_passes_through_l2_only_where_the_units_have_no_link():
    def slowdown(device):
        plain = Product(1, 2048, 2048, 2048, dtypes.INT8, 8, 2 * 2048**2)
        return products.cost(device, plain._replace(passes=4)).cycles / products.cost(device, plain).cycles

    assert slowdown(A2) > slowdown(sim.Device("Ascend950PR_9589")) > 1


def test_only_plain_8_bit_weights_pay_for_their_rows():
    free, slow = (A2.chip.with_timing({"int8_row_cycles": chips.Constant(n, "assumed")}) for n in (0, 3))

    def lost(**form):
        demand = products.cost(A2, Product(1, 128, 48 * 256, 1024, dtypes.INT8, 8, 128 * 48 * 512, **form)).demand
        return demand.timing(slow, Misses(0, 0)).cycles - demand.timing(free, Misses(0, 0)).cycles

    assert (lost(), lost(transposed=(False, True)), lost(plain=(True, False))) == (2 * 1024 * 3, 0, 0)
