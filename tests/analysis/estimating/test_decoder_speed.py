"""A decoder's first token, tokens a second and longest context, against an estimate of each step by itself."""

from pathlib import Path

import onnx
import pytest
from support.cli import call

import ascend_sim as sim

SOC, WIDTH, MEMORY = "small.toml", 256, 8 << 20
WEIGHTS = f"<int64[2] dims = {{64, {WIDTH}}}, int64[1] one = {{1}}>"
EMBED = "table = ConstantOfShape<value = float16[1] {0}>(dims) x = Gather(table, input_ids)"
ATTEND = "t = Transpose<perm = [0, 2, 1]>(present) s = MatMul(x, t) logits = MatMul(s, present)"
GROW = "present = Concat<axis = 1>(past, x)"


@pytest.fixture(autouse=True)
def _in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(SOC).write_text(f'version = 2\nbase = "Ascend310B1"\n[chip]\ndram_bytes = {MEMORY}\n')


def decoder(tokens="sequence", past="past_length", more="", body=f"{GROW} {ATTEND}", weights=WEIGHTS):
    cache = f", float16[batch, {past}, {WIDTH}] past" * bool(past)
    present = f", float16[batch, total, {WIDTH}] present" * bool(past)
    text = f"""<ir_version: 8, opset_import: ["": 17]>
        g (int64[batch, {tokens}] input_ids{cache}{more}) => (float16[batch, sequence, {WIDTH}] logits{present})
        {weights} {{ {EMBED} {body} }}"""
    onnx.save(onnx.parser.parse_model(text), "m.onnx")
    return sim.InferenceSession("m.onnx", SOC)


def generation(prompt, new, *flags):
    lengths = "--prompt-length", str(prompt), "--new-tokens", str(new)
    (found,) = call("estimate", "m.onnx", "--soc", SOC, *lengths, "--json", *flags).json["generations"]
    return found


def run(session, tokens, past, batch=1):
    return session.estimate({"input_ids": (batch, tokens), "past": (batch, past, WIDTH)})


def test_the_sampled_steps_stay_close_to_the_sum_of_all():
    session, found = decoder(), generation(5, 70, "--batch-size", "16")
    steps = [run(session, 1, past, batch=16).duration_us for past in range(5, 74)]
    assert steps[-1] > 1.1 * steps[0]
    assert found["tokens_per_second"] == pytest.approx(16 * 69 / sum(steps) * 1e6, rel=0.02)
    assert found["first_token_us"] == pytest.approx(run(session, 5, 0, batch=16).duration_us)
    low, high = found["tokens_per_second_range"]
    assert low < found["tokens_per_second"] < high


def test_the_longest_context_fits_and_a_longer_one_does_not():
    session, found = decoder(), generation(4, 2, "--batch-size", "16")
    fitting, longer = (run(session, 1, int(found["longest_context"] * k) - 1, 16).peak_bytes for k in (1, 1.03))
    assert fitting <= MEMORY < longer
    assert found["fits"] and found["context_limited_by"] == "memory"


def test_a_prompt_that_is_too_large_for_one_run_goes_in_pieces():
    session, found = decoder(), generation(2000, 2)
    assert run(session, 2000, 0).peak_bytes > MEMORY and found["fits"] and found["prompt_runs"] == 4
    assert found["first_token_us"] == pytest.approx(sum(run(session, 500, 500 * at).duration_us for at in range(4)))


def test_a_model_for_one_token_takes_the_prompt_in_steps():
    session, found = decoder(tokens=1), generation(4, 2)
    assert found["prompt_runs"] == 4
    assert found["first_token_us"] == pytest.approx(sum(run(session, 1, past).duration_us for past in range(4)))


def test_a_merged_decoder_is_timed_in_the_branch_that_runs():
    branches = ", ".join(
        f"{name}_branch = {name} () => (float16[b, n, w] {name}_out) {{ {name}_out = {node} }}"
        for name, node in (("then", "Concat<axis = 1>(past, x)"), ("else", "Exp(x)"))
    )
    decoder(more=", bool[1] use_cache_branch", body=f"present = If<{branches}>(use_cache_branch) {ATTEND}")
    prompt, step = call("estimate", "m.onnx", "--soc", SOC, "--new-tokens", "2", "--json").json["estimates"]
    assert prompt["untimed_nodes"] == step["untimed_nodes"] == 0
    assert "Exp" in prompt["by_operator"] and "Exp" not in step["by_operator"]


def test_a_fixed_cache_sets_the_context_and_every_step_costs_the_same():
    session = decoder(1, 32, ", int64[batch, 32] attention_mask", f"present = Add(past, x) {ATTEND}")
    found, step_us = generation(10, 20), run(session, 1, 32).duration_us
    assert (found["step_us"], found["first_token_us"]) == pytest.approx((step_us, 10 * step_us))
    assert (found["longest_context"], found["context_limited_by"]) == (32, "shapes")


def test_without_a_cache_each_step_runs_the_whole_text():
    session, found = decoder(past="", body="logits = Exp(x)"), generation(100, 3)
    times = [session.estimate({"input_ids": (1, length)}).duration_us for length in (100, 101, 102)]
    assert (found["first_token_us"], 2 * found["step_us"]) == pytest.approx((times[0], times[1] + times[2]))


@pytest.mark.parametrize(("index", "limit"), [("Add(position_ids, two)", 38), ("Mod(position_ids, two)", None)])
def test_a_table_of_positions_limits_the_context(index, limit):
    weights = WEIGHTS.replace(">", f", int64 two = {{2}}, float16[40, 1] places = {{{', '.join('0' * 40)}}}>")
    body = f"i = {index} p = Gather(places, i) {GROW} logits = Add(x, p)"
    decoder(more=", int64[batch, sequence] position_ids", body=body, weights=weights)
    found, beyond = (
        generation(4, 2),
        call("estimate", "m.onnx", "--soc", SOC, "--prompt-length", "39", "--new-tokens=1"),
    )
    assert (found["longest_context"] if found["context_limited_by"] == "positions" else None) == limit
    assert (beyond.status, "at most 38" in beyond.err) == ((2, True) if limit else (0, False))


def test_the_first_three_lines_answer_and_a_page_shows_the_prompt_and_a_step():
    decoder()
    out = call("estimate", "m.onnx", "--soc", SOC, "--new-tokens", "2", "--report", "r").out.splitlines()
    assert "first token" in out[0] and "tokens a second" in out[1] and "longest context" in out[2] and len(out) <= 60
    assert sorted(path.name for path in Path("r", "small").iterdir()) == ["prompt", "step"]
