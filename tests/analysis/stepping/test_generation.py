"""Generation with each form of export. The models are NumPy functions behind ONNX signatures.

Each cache entry is a token times its position plus one, and the next token is a sum of the entries that the mask shows.
So a wrong mask, position or cache gives other tokens than `plainly` does.
"""

import numpy as np
import onnx.parser
import pytest

from ascend_sim import SimError
from ascend_sim.analysis.stepping.decoder import Decoder
from ascend_sim.analysis.stepping.generation import Generation
from ascend_sim.analysis.stepping.pairing import pairs
from ascend_sim.graph import loading
from ascend_sim.graph.execute import feeds

WORDS, PROMPT = 97, [3, 14, 15]


def plainly(text, count=4):
    text = list(text)
    for _ in range(count):
        text.append(sum(token * at for at, token in enumerate(text, 1)) % WORDS)
    return text[-count:]


def signature(inputs, outputs, body=None):
    body = body or " ".join(f"{name} = Constant <value_float = 0.0> ()" for name in outputs)
    ports = ", ".join(f"float[b, n, w] {name}" for name in outputs)
    header = '<ir_version: 8, opset_import: ["": 17]>'
    return loading.read(onnx.parser.parse_model(f"{header} m ({inputs}) => ({ports}) {{ {body} }}"))


def generate(inputs, outputs, run, count=4, **given):
    model = signature(inputs, outputs)
    decoder, given = Decoder.of(model, pairs(model)), {"input_ids": np.array([PROMPT])} | given
    steps = Generation(decoder.inputs, lambda _: given, count, decoder.pairs, decoder=decoder)
    made = steps.run(lambda feed: dict(zip(outputs, run(**feeds.checked(model.inputs, feed)), strict=True)))
    return np.stack([step.tokens for step in made], 1).tolist()


def entries(ids, positions):
    return np.float32(ids * (positions + 1))[:, None, :, None]


def logits(cache, mask):
    return np.eye(WORDS, dtype=np.float32)[np.int64(cache[:, 0, :, 0] * mask).cumsum(1) % WORDS]


OPEN = "int64[b, s] input_ids, int64[b, t] attention_mask, int64[b, s] position_ids, float[b, 1, p, 1] past_0"
ONE = "int64[1, 1] input_ids, int64[1, 1] position_ids, float[1, 1, 6, 1] past_0"


def growing(input_ids, attention_mask, position_ids, past_0, only_new=False):
    cache = np.concatenate([past_0, new := entries(input_ids, position_ids)], 2)
    return logits(cache, attention_mask)[:, -input_ids.shape[1] :], new if only_new else cache


@pytest.mark.parametrize("only_new", [False, True])
@pytest.mark.parametrize("inputs", [OPEN, f"{ONE}, int64[1, 7] attention_mask"])
def test_a_cache_that_grows_or_has_a_fixed_length(inputs, only_new):
    assert generate(inputs, ["logits", "present_0"], lambda **f: growing(**f, only_new=only_new)) == [plainly(PROMPT)]


def test_a_batch_padded_on_the_left():
    given = {"input_ids": np.array([PROMPT, [50, 9, 2]]), "attention_mask": np.array([[1, 1, 1], [0, 1, 1]])}
    assert generate(OPEN, ["logits", "present_0"], growing, **given) == [plainly(PROMPT), plainly([9, 2])]
    with pytest.raises(SimError, match="on the right"):
        generate(OPEN, ["logits", "present_0"], growing, **given | {"attention_mask": given["attention_mask"][:, ::-1]})


def test_it_goes_on_from_a_given_cache():
    given = {"past_0": entries(np.array([PROMPT[:2]]), np.arange(2)), "input_ids": np.array([PROMPT[2:]])}
    assert generate(OPEN, ["logits", "present_0"], growing, **given) == [plainly(PROMPT)]


def test_a_static_cache_with_an_additive_mask():
    def run(input_ids, cache_position, attention_mask, past_0):
        cache = np.where(np.arange(6)[:, None] < cache_position[0], past_0, 77).astype(np.float32)
        cache[:, :, cache_position] = entries(input_ids, cache_position)
        assert (attention_mask[0, 0] == 0).sum(1).tolist() == (cache_position + 1).tolist()
        return logits(cache, attention_mask[:, 0, -1] == 0)[:, -1:], cache

    inputs = "int64[1, s] input_ids, int64[s] cache_position, float[1, 1, s, 6] attention_mask, float[1,1,6,1] past_0"
    assert generate(inputs, ["logits", "present_0"], run) == [plainly(PROMPT)]
    with pytest.raises(SimError, match="at most 4"):
        generate(inputs, ["logits", "present_0"], run, 5)


@pytest.mark.parametrize("length", ["s", 8])
def test_a_model_with_no_cache_takes_the_whole_text(length):
    def run(input_ids, attention_mask):
        return [logits(entries(input_ids, np.arange(input_ids.shape[1])), attention_mask)]

    inputs = f"int64[1, {length}] input_ids, int64[1, {length}] attention_mask"
    assert generate(inputs, ["logits"], run) == [plainly(PROMPT)]


def test_a_merged_decoder_keeps_the_encoders_cache_of_its_first_run():
    def run(use_cache_branch, past_encoder_0, encoder_hidden_states, encoder_attention_mask, **own):
        assert use_cache_branch.item() == bool(own["past_0"].size) and encoder_attention_mask.tolist() == [[1, 1]]
        assert past_encoder_0.ravel().tolist() == [5, 5] * use_cache_branch.item()
        return *growing(**own), np.zeros((0, 1, 1, 1)) if use_cache_branch else encoder_hidden_states[:, None]

    inputs = f"""{OPEN}, bool[1] use_cache_branch, float[b, 1, e_len, 1] past_encoder_0,
        float[b, e, 1] encoder_hidden_states, int64[b, e] encoder_attention_mask"""
    states = np.full((1, 2, 1), 5, np.float32)
    outputs = ["logits", "present_0", "present_encoder_0"]
    assert generate(inputs, outputs, run, encoder_hidden_states=states) == [plainly(PROMPT)]


def test_outputs_are_paired_by_name_by_structure_and_by_pattern():
    inputs = ", ".join(f"float[b, n, w] {name}" for name in ("past_key_1", "past_key_values_value_cache_0", "h3_in"))
    body = """present_1_key = Neg(h3_in) cat = Concat <axis = 1> (past_key_values_value_cache_0, h3_in)
        h3_out = Neg(h3_in) present_1_value = Neg(h3_in)"""
    model = signature(inputs, ["present_1_value", "present_1_key", "cat", "h3_out"], body)
    found = {"past_key_1": "present_1_key", "past_key_values_value_cache_0": "cat"}
    assert pairs(model) == found
    assert pairs(model, {"h*_out": "h*_in"}) == found | {"h3_in": "h3_out"}


def test_constants_may_share_a_name_as_in_merged_decoders():
    assert signature("", "ab", "[c] a = Constant <value_int = 1> () [c] b = Constant <value_int = 2> ()").outputs
