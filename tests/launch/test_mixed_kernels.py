"""Where cube and mixed kernels run, and how their cores wait for each other. Values pass through the scalar unit."""

import functools
import warnings

import numpy as np
import pytest
from support.checker import A2, A5, OLD

import ascend_sim as sim
from ascend_sim import kernel


def launch(function, blocks=1, *args, soc=A2, threads=1, **options):
    dev = sim.Device(soc, threads=threads)
    mail = dev.tensor(np.zeros(4096, np.int32))
    return dev.launch(function, blocks, mail, *args, **options), mail.numpy()


def error_of(function, blocks=1, *args, **options):
    with pytest.raises(sim.KernelError) as caught:
        launch(function, blocks, *args, **options)
    return caught.value


def post(mail, slot, value):
    kernel.write_gm_by_pass_dcache(mail[16 * slot :], value)


def fetch(mail, slot):
    kernel.data_cache_clean_and_invalid(mail)
    return int(mail.get_value(16 * slot))


def place(mail, seen):
    kind = "C" * kernel.is_aic() + "V" * kernel.is_aiv()
    assert kernel.get_task_ratio() == kernel.get_sub_block_num()
    numbers = kernel.get_block_idx(), kernel.get_sub_block_idx(), kernel.get_task_ratio(), kernel.get_block_num()
    seen.append(kind + "".join(map(str, numbers)))


@pytest.mark.parametrize(
    ("declare", "soc", "places", "engine"),
    [
        (kernel.vector, A2, "V0012 V1012", "AI_VECTOR_CORE"),
        (kernel.mix(0, 1), A2, "V0012 V1012", "AI_VECTOR_CORE"),
        (kernel.cube, A2, "C0012 C1012", "AI_CORE"),
        (kernel.mix(1, 0), A5, "C0012 C1012", "AI_CORE"),
        (kernel.mix(1, 1), A2, "C0012 V0012 C1012 V1012", "MIX_AIC"),
        (kernel.mix(1, 2), A5, "C0012 V0022 V1122 C1012 V2022 V3122", "MIX_AIC"),
        (kernel.mix(1, 2), OLD, "CV0012 CV1012", "AI_CORE"),
    ],
)
def test_each_core_knows_its_place(declare, soc, places, engine):
    seen = []
    task, _ = launch(functools.partial(declare(place), seen=seen), 2, soc=soc)
    assert (seen, task.engine, task.block_dim) == (places.split(), engine, 2)


def test_there_are_only_four_mixes():
    with pytest.raises(sim.SimError, match=r"no mix\(2, 1\); the choices are mix\(0, 1\)"):
        kernel.mix(2, 1)


def round_trips(mail, trips):
    """The cube core adds up what its vector cores make of its last number."""
    ratio = 1 if kernel.is_aic() else kernel.get_task_ratio()
    base, total = 3 * (kernel.get_block_idx() // ratio), 1
    for _ in range(trips):
        if kernel.is_aic():
            post(mail, base, total)
            kernel.cross_core_set_flag(2, "FIX", 3)
            kernel.cross_core_wait_flag(3)
            total = fetch(mail, base + 1) + fetch(mail, base + 2)
        else:
            kernel.cross_core_wait_flag(3)
            post(mail, base + 1 + kernel.get_sub_block_idx(), fetch(mail, base) * (2 + kernel.get_sub_block_idx()))
            kernel.cross_core_set_flag(2, "MTE3", 3)
    if kernel.is_aic():
        post(mail, base, total)


@pytest.mark.parametrize("soc", [A2, A5])
@pytest.mark.parametrize(("vectors", "total"), [(1, 2**4), (2, 5**4)])
def test_mode_2_hands_values_back_and_forth_in_more_blocks_than_cores(soc, vectors, total):
    results = [launch(kernel.mix(1, vectors)(round_trips), 35, 4, soc=soc, threads=threads) for threads in (1, 2)]
    assert (results[0][1][: 35 * 48 : 48] == total).all()
    assert results[0][0] == results[1][0]


def test_each_hand_over_takes_its_time_and_later_blocks_wait_for_a_whole_group():
    flag, flush = map(sim.Device(A2).chip.timing, ("group_flag", "write_latency"))
    once, twice = (launch(kernel.mix(1, 2)(round_trips), 1, trips)[0].cycles for trips in (1, 2))
    assert 2 * flag < twice - once < 2 * flag + 3 * flush + 100  # and a few calls
    full, over = (launch(kernel.mix(1, 2)(round_trips), blocks, 1)[0].cycles for blocks in (20, 21))
    assert (full, over) == (once, pytest.approx(2 * once, abs=1))


def test_mode_4_joins_the_cube_core_with_one_vector_core():
    @kernel.mix(1, 2)
    def relay(mail, second_id):
        if kernel.is_aic():
            kernel.cross_core_wait_flag(5, 4)
            post(mail, 1, fetch(mail, 0) + 1)
            kernel.cross_core_set_flag(4, "S", second_id)
        elif kernel.get_sub_block_idx() == 0:
            post(mail, 0, 41)
            kernel.cross_core_set_flag(4, "V", 5)
        else:
            kernel.cross_core_wait_flag(5, 4)
            post(mail, 2, fetch(mail, 1))

    assert launch(relay, 1, 21, soc=A5)[1][32] == 42
    error = error_of(relay, 1, 5, soc=A5)
    assert (error.kind, error.block) == ("deadlock", 1)
    assert "AIV block 1: cross_core_wait_flag(5) waits for AIC block 0, which ends" in str(error)
    assert "set flag 21 in mode 4" in str(error)


@pytest.mark.parametrize(("aiv_only", "mode"), [(False, None), (True, None), (True, 0)])
def test_a_barrier_joins_all_cores_or_those_of_one_kind(aiv_only, mode):
    @kernel.mix(1, 2)
    def gather(mail, slots, seen):
        post(mail, kernel.get_block_idx() + 3 * kernel.is_aiv(), 1)
        if mode is None:
            kernel.sync_all(aiv_only=aiv_only)
        else:
            kernel.cross_core_set_flag(0, "MTE2", 1)
            kernel.cross_core_wait_flag(1)
        seen.append(sum(fetch(mail, slot) for slot in slots or (range(3) if kernel.is_aic() else range(3, 9))))

    seen = []
    launch(gather, 3, None, seen)
    assert sorted(seen) == [3] * 3 + [6] * 6
    if aiv_only:
        assert error_of(gather, 3, range(9), []).kind == "cross-block"
    else:
        launch(gather, 3, range(9), seen)
        assert seen[9:] == [9] * 9
    assert "runs only 20 at a time" in str(error_of(gather, 21, None, []))


def test_mode_1_pairs_the_vector_cores_of_a_block():
    @kernel.mix(1, 2)
    def swap(mail):
        if kernel.is_aiv():
            index = kernel.get_block_idx()
            post(mail, index, index + 1)
            kernel.cross_core_set_flag(1, "MTE3", 0)
            kernel.cross_core_wait_flag(0)
            post(mail, 4 + index, fetch(mail, index ^ 1))

    assert launch(swap, 2)[1][64:128:16].tolist() == [2, 1, 4, 3]


@pytest.mark.parametrize(
    ("declare", "soc", "mode", "text"),
    [
        (kernel.cube, A2, 0, r"declare it as mix\(1, 0\)"),
        (kernel.mix(1, 0), A2, 2, "has no mode 2, only 0"),
        (kernel.mix(1, 1), A5, 4, "has no mode 4, only 0, 1, 2"),
        (kernel.mix(1, 2), A5, 3, "has no mode 3"),
        (kernel.mix(1, 2), A2, 4, "Ascend910B4 has no cross-core mode 4"),
        (kernel.mix(1, 2), A2, 1, "mode 1 is for the vector cores"),
    ],
)
def test_a_mode_that_the_kernel_lacks_is_refused(declare, soc, mode, text):
    with pytest.raises(sim.KernelError, match=text) as caught:
        launch(declare(lambda mail: kernel.cross_core_set_flag(mode, "FIX", 0)), soc=soc)
    assert caught.value.kind == "unsupported"


def test_the_cube_core_needs_a_set_from_both_vector_cores():
    @kernel.mix(1, 2)
    def lopsided(mail):
        if kernel.is_aic():
            kernel.cross_core_wait_flag(2)
        elif kernel.get_sub_block_idx() == 0:
            kernel.cross_core_set_flag(2, "MTE3", 2)

    text = str(error_of(lopsided))
    assert "deadlock in AIC block 0" in text
    assert "waits for AIV block 1, which ends without setting it" in text
    assert "make both vector cores set flag 2 in mode 2" in text


def test_a_deadlock_shows_every_wait_of_the_block_and_the_sets_that_nobody_took():
    @kernel.mix(1, 1)
    def wrong_id(mail):
        if kernel.is_aic():
            kernel.cross_core_set_flag(2, "FIX", 3)
        kernel.cross_core_wait_flag(kernel.is_aic() + 4)

    text = str(error_of(wrong_id))
    assert "AIV block 0 is in cross_core_wait_flag(4)" in text
    assert "AIC block 0 has set flag 3 in mode 2, and AIV block 0 has not taken it" in text


def test_a_950_drops_a_set_on_a_pipe_that_the_core_lacks():
    @kernel.mix(1, 1)
    def wrong_pipe(mail):
        kernel.cross_core_set_flag(2, "MTE3", 0) if kernel.is_aic() else kernel.cross_core_wait_flag(0)

    launch(wrong_pipe, soc=A2)
    assert error_of(wrong_pipe, soc=A5).kind == "deadlock"


@kernel.mix(1, 1)
def many_sets(mail, sets, gate, from_cube):
    """With `gate`, the waits start only after the last set."""
    if kernel.is_aic() == from_cube:
        for _ in range(sets):
            kernel.cross_core_set_flag(2, "MTE2", 0)
        kernel.cross_core_set_flag(2, "MTE2", 1)
    else:
        for flag in [1] * gate + [0] * sets + [1] * (not gate):
            kernel.cross_core_wait_flag(flag)


@pytest.mark.parametrize("from_cube", [True, False])
def test_a_counter_overflows_only_if_no_wait_can_come_first(from_cube):
    launch(many_sets, 1, 15, True, from_cube)
    launch(many_sets, 1, 40, False, from_cube)
    error = error_of(many_sets, 1, 16, True, from_cube)
    assert error.kind == "flag-set-twice"
    assert "counts only 15 sets" in str(error)


def warnings_of(function, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        launch(function, 2, **options)
    return [each.message for each in caught]


def test_a_set_that_nobody_waits_for_warns_once():
    @kernel.mix(1, 2)
    def forgetful(mail):
        if kernel.is_aic():
            kernel.cross_core_set_flag(2, "FIX", 7)
        elif kernel.get_sub_block_idx() == 0:
            kernel.cross_core_wait_flag(7)

    (warning,) = warnings_of(forgetful)
    assert warning.kind == "flag-left-set"
    assert "AIV block 1 never waits for 1 of the sets of cross-core flag 7" in str(warning)
    assert warnings_of(forgetful, check=False) == []


@pytest.mark.parametrize(("flag", "kinds"), [(12, {"flag-shared"}), (10, set())])
def test_an_id_that_sync_all_uses_must_be_idle(flag, kinds):
    @kernel.mix(1, 1)
    def overlapping(mail):
        if kernel.is_aic():
            kernel.cross_core_set_flag(2, "FIX", flag)
        kernel.sync_all(aiv_only=False)
        if kernel.is_aiv():
            kernel.cross_core_wait_flag(flag)

    assert {warning.kind for warning in warnings_of(overlapping)} == kinds


@kernel.mix(1, 2)
def through_ssbuffer(mail, how):
    shared = kernel.get_ssbuf_base_addr().view(np.int32)
    if kernel.is_aic():
        shared.set_value(8, 0)
    kernel.sync_all(aiv_only=False)
    if kernel.is_aiv() and kernel.get_sub_block_idx():
        shared.set_value(767, 100 + kernel.get_block_idx())
        shared.set_value(8, 1)
    elif kernel.is_aic():
        while how == "poll" and not shared.get_value(8):
            pass
        post(mail, kernel.get_block_idx(), shared.get_value({"past the end": 768, "unwritten": 5}.get(how, 767)))


def test_each_block_has_its_own_ssbuffer_and_may_poll_it():
    assert launch(through_ssbuffer, 2, "poll", soc=A5)[1][:32:16].tolist() == [101, 103]
    assert error_of(through_ssbuffer, 2, "past the end", soc=A5).kind == "out-of-bounds"
    assert error_of(through_ssbuffer, 2, "unwritten", soc=A5).kind == "uninitialised"
    assert error_of(through_ssbuffer, 2, "at once", soc=A5).kind in ("cross-block", "uninitialised")
    assert "has no SSBuffer" in str(error_of(through_ssbuffer, 2, "poll", soc=A2))


def test_outside_a_mixed_kernel_a_core_has_one_kib_of_ssbuffer():
    def own(mail):
        shared = kernel.get_ssbuf_base_addr()
        shared.set_value(1023, 7)
        post(mail, 0, shared.size + int(shared.get_value(1023)))

    assert launch(own, soc=A5)[1][0] == 1031


def test_a_cube_core_cannot_reach_ub():
    def scribble(mail):
        tile = kernel.alloc(np.int32, 8)
        tile.set_value(0, 5)
        post(mail, kernel.is_aic(), tile.get_value(0))

    assert launch(kernel.mix(1, 1)(scribble))[1][:32:16].tolist() == [5, 0]
    error = error_of(kernel.cube(scribble))
    assert error.kind == "wrong-core"
    assert "declare the kernel @kernel.vector" in str(error)
