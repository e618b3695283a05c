"""The upper bounds on what a change would gain, against making that change."""

import numpy as np
import pytest
from support.profiles import FILL, PRODUCT, changed, profile_of

import ascend_sim as sim
from ascend_sim import kernel
from ascend_sim.profiling import gains

SIZE = 8 * 8192


def exp(y, x, tile, buffers):
    pipe, loaded, done = kernel.TPipe(), kernel.TQue("VECIN"), kernel.TQue("VECOUT")
    pipe.init_buffer(loaded, buffers, 4 * tile)
    pipe.init_buffer(done, buffers, 4 * tile)
    for start in range(kernel.get_block_idx() * tile, SIZE, kernel.get_block_num() * tile):
        kernel.data_copy(part := loaded.alloc_tensor(np.float32), x[start:], tile)
        loaded.en_que(part)
        kernel.exp(result := done.alloc_tensor(np.float32), loaded.de_que(), tile)
        done.en_que(result)
        loaded.free_tensor(part)
        kernel.data_copy(y[start:], done.de_que(), tile)
        done.free_tensor(result)


def launched(blocks, tile, buffers):
    dev = sim.Device("Ascend910B4")
    with dev.profile() as profile:
        dev.launch(exp, blocks, dev.empty(SIZE, np.float32), dev.tensor(np.ones(SIZE, np.float32)), tile, buffers)
    return profile


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ((1, 2048, 2), (32, 2048, 2), "39 of the 40 cores are idle"),
        ((1, 2048, 1), (1, 2048, 2), "cycles at test_gains.py:"),
        ((1, 256, 2), (1, 8192, 2), "move 1.0 KiB each"),
    ],
)
def test_a_kernel_gains_much_of_the_bound_and_no_more(before, after, words):
    slow = launched(*before)
    (gain,) = (gain for gain in gains.best(slow, slow.chip) if words in gain.evidence)
    assert gain.is_upper_bound and gain.saved_us / 3 < slow.duration_us - launched(*after).duration_us <= gain.saved_us


def test_the_page_opens_with_the_inputs_the_speed_and_the_largest_gains(tmp_path):
    layout = changed(PRODUCT, op_type="TransData", engine="AI_VECTOR_CORE", duration_us=8.0)
    profile = profile_of(PRODUCT, layout, changed(FILL, duration_us=20.0))
    profile.input_shapes, profile.batch_size = {"<image>": (4, 3)}, 4
    # Half of the product's 10 us of cycles can go.
    shares = [(gain.topic, gain.share) for gain in gains.best(profile, profile.chip)]
    assert shares == [("aicpu", 0.5), ("layouts", 0.2), ("int8", 0.125)]
    opening = profile.export(tmp_path)[0].read_text("utf-8").partition("<h2>Timeline")[0]
    for said in ("&lt;image&gt; [4,3]", "<dd>100,000<", "Assumed time</dt><dd>50%", "at most 50%", "AICPU (Fill)"):
        assert said in opening
