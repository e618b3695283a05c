"""A Llama-style decoder written with the vendor's operators, against the same one in standard ONNX."""

import numpy as np
import pytest
from support.graph import A2, A5, P3, by_onnxruntime, model, node

import ascend_sim as sim

HEADS, KEY_HEADS, DEPTH, INNER = 4, 2, 16, 96
WIDTH = HEADS * DEPTH


class Decoder:
    """One layer with 8-bit weights, then a norm. Heads are [batch, heads, tokens, depth]."""

    def __init__(self, is_vendors, is_prefill):
        self.is_vendors, self.rng, self.nodes, self.constants = is_vendors, np.random.default_rng(1), [], {}
        normed = self.norm("x")
        q, k, v = (self.heads(self.linear(normed, WIDTH, n * DEPTH), n) for n in (HEADS, KEY_HEADS, KEY_HEADS))
        q, k = self.rotary(q), self.rotary(k)
        self.nodes += [node("Concat", f"past_k,{k}", "keys", axis=2), node("Concat", f"past_v,{v}", "values", axis=2)]
        mixed = self.add("Transpose", self.attention(q, is_prefill), perm=[0, 2, 1, 3])
        mixed = self.linear(self.add("Reshape", mixed, np.int64([0, 0, WIDTH])), WIDTH, WIDTH)
        normed, total = self.add_and_norm("x", mixed)
        gate, up = self.linear(normed, WIDTH, INNER), self.linear(normed, WIDTH, INNER)
        gated = self.add("Mul", self.add("Mul", gate, self.add("Sigmoid", gate)), up)
        self.nodes.append(node("Identity", self.add_and_norm(total, self.linear(gated, INNER, WIDTH))[0], "y"))

    def add(self, op_type, *inputs, outputs=1, **attributes):
        name = f"v{len(self.nodes)}"
        self.constants |= {f"{name}c{at}": x for at, x in enumerate(inputs) if not isinstance(x, str)}
        ports = ",".join(x if isinstance(x, str) else f"{name}c{at}" for at, x in enumerate(inputs))
        results = [f"{name}o{at}" for at in range(outputs)]
        domain = "npu" * op_type.startswith("NPU")
        self.nodes.append(node(op_type, ports, ",".join(results), domain=domain, **attributes))
        return results if outputs > 1 else results[0]

    def gamma(self):
        return np.float32(self.rng.uniform(0.5, 1.5, WIDTH))

    def norm(self, x):
        if self.is_vendors:
            return self.add("NPURmsNorm", x, self.gamma(), outputs=2, epsilon=1e-6)[0]
        mean = self.add("ReduceMean", self.add("Mul", x, x), np.int64([-1]))
        return self.add(
            "Mul", self.add("Div", x, self.add("Sqrt", self.add("Add", mean, np.float32(1e-6)))), self.gamma()
        )

    def add_and_norm(self, a, b):
        if self.is_vendors:
            return self.add("NPUAddRmsNorm", a, b, self.gamma(), outputs=3)[::2]
        total = self.add("Add", a, b)
        return self.norm(total), total

    def linear(self, x, k, n):
        weight, scale = self.rng.integers(-127, 128, (k, n), np.int8), np.float32(self.rng.uniform(1e-3, 2e-3, n))
        if self.is_vendors:
            return self.add("NPUWeightQuantBatchMatmulV2", x, weight, scale, *[np.float32([])] * 4, dtype=1)
        return self.add("MatMul", x, weight * scale)

    def heads(self, x, count):
        return self.add("Transpose", self.add("Reshape", x, np.int64([0, 0, count, DEPTH])), perm=[0, 2, 1, 3])

    def rotary(self, x):
        if self.is_vendors:
            return self.add("NPURotaryMul", x, "cos", "sin", rotary_mode="half")
        first, second = self.add("Split", x, outputs=2, axis=-1, num_outputs=2)
        turned = self.add("Concat", self.add("Neg", second), first, axis=-1)
        return self.add("Add", self.add("Mul", x, "cos"), self.add("Mul", turned, "sin"))

    def attention(self, q, is_prefill):
        if self.is_vendors:
            given = {"num_heads": HEADS, "num_key_value_heads": KEY_HEADS, "input_layout": "BNSD"}
            given |= {"scale_value": DEPTH**-0.5} | ({"pre_tokens": 2147473647, "next_tokens": 0} if is_prefill else {})
            op_type = "NPUPromptFlashAttention" if is_prefill else "NPUIncreFlashAttention"
            return self.add(op_type, q, "keys", "values", "", "mask", "", **given)
        k, v = (self.add("Gather", x, np.arange(HEADS) * KEY_HEADS // HEADS, axis=1) for x in ("keys", "values"))
        scores = self.add("MatMul", q, self.add("Transpose", k, perm=[0, 1, 3, 2]))
        scores = self.add("Where", "mask", np.float32(-1e4), self.add("Mul", scores, np.float32(DEPTH**-0.5)))
        return self.add("MatMul", self.add("Softmax", scores), v)


def feeds_for(tokens, past=None):
    past = past or [np.zeros((1, KEY_HEADS, 0, DEPTH), np.float32)] * 2
    seen = past[0].shape[2]
    angles = np.arange(seen, seen + tokens)[None, None, :, None] * np.tile(1e4 ** -np.linspace(0, 1, DEPTH // 2), 2)
    return {
        "x": np.random.default_rng(seen).standard_normal((1, tokens, WIDTH), np.float32),
        "cos": np.float32(np.cos(angles)), "sin": np.float32(np.sin(angles)), "past_k": past[0], "past_v": past[1],
        "mask": ~np.tri(tokens, seen + tokens, seen, dtype=bool),
    }  # fmt: skip


def decoder(is_vendors, is_prefill):
    made = Decoder(is_vendors, is_prefill)
    return model(made.nodes, feeds_for(1), "y,keys,values", made.constants, domains=["npu"] * is_vendors)


@pytest.mark.parametrize("soc", [P3, A2, A5])
def test_a_prefill_and_two_steps_match_standard_onnx(soc):
    ours = theirs = None
    for tokens in (16, 1, 1):
        session = sim.InferenceSession(decoder(True, tokens > 1), soc)
        y, *ours = session.run(None, feeds_for(tokens, ours))
        wanted, *theirs = by_onnxruntime(decoder(False, tokens > 1), feeds_for(tokens, theirs))
        np.testing.assert_allclose(y, wanted, atol=0.01)
        assert not np.array_equal(y, wanted)  # it ran in float16
        tasks = session.last_profile.tasks
        assert not [task.reason for task in tasks if task.engine == "AI_CPU"]
        assert [task.fidelity for task in tasks if "RmsNorm" in task.op_type] == ["instruction"] * 3


def test_a_long_prefill_keeps_no_scores():
    shapes = {name: x.shape for name, x in feeds_for(4096).items()}
    fused, plain = (
        sim.InferenceSession(decoder(is_vendors, True), A2).estimate(shapes) for is_vendors in (True, False)
    )
    scores = HEADS * 4096**2 * 2
    assert not fused.notes
    assert fused.peak_bytes < scores / 4 < scores < plain.peak_bytes
    assert fused.duration_us < plain.duration_us


def estimated(op_type, shapes, inputs, soc="Ascend910B2", **attributes):
    feeds = {name: np.broadcast_to(np.ones((), dtype), shape) for name, (dtype, shape) in shapes.items()}
    session = sim.InferenceSession(model([node(op_type, inputs, "y", **attributes)], feeds, "y"), soc)
    (task,) = session.estimate({name: x.shape for name, x in feeds.items()}).tasks
    return task


def prefill(batch, tokens, heads, key_heads, inputs="q,k,k,,m", **attributes):
    shapes = {"q": (np.float16, (batch, tokens, heads, 128)), "k": (np.float16, (batch, tokens, key_heads, 128))}
    shapes["m"] = bool, (tokens, tokens)
    return estimated("NPUPromptFlashAttention", shapes, inputs, num_heads=heads, input_layout="BSND", **attributes)


def test_the_vendor_s_attention_and_the_standard_s_share_a_schedule():
    theirs, shape = prefill(2, 512, 8, 8, sparse_mode=3), (2, 512, 1024)
    feeds = {"q": np.ones(shape, np.float16)}
    made = model([node("Attention", "q,q,q", "y", is_causal=1, q_num_heads=8, kv_num_heads=8)], feeds, "y", opset=23)
    (standard,) = sim.InferenceSession(made, "Ascend910B2").estimate({"q": shape}).tasks
    assert (standard.fidelity, standard.engine, standard.cycles) == (theirs.fidelity, "AI_CORE", theirs.cycles)
    assert standard.fidelity == "tile" and standard.reason.startswith("assumed")


def test_only_a_mask_and_its_attributes_together_skip_blocks():
    whole = prefill(1, 8192, 8, 8, sparse_mode=1).operations
    assert whole == 2 * 2 * 8 * 8192**2 * 128  # two products
    assert prefill(1, 8192, 8, 8, "q,k,k", pre_tokens=65535).operations == whole
    assert prefill(1, 8192, 8, 8, pre_tokens=65535, next_tokens=65535).operations == whole
    for inputs in ("q,k,k,,m", "q,k,k,m"):
        assert prefill(1, 8192, 8, 8, inputs, pre_tokens=65535).operations == pytest.approx(whole / 2, rel=0.03)


def test_a_step_reads_half_the_bytes_with_8_bit_weights():
    x, shape = (np.float16, (1, 16384)), (16384, 16384)
    plain = estimated("MatMul", {"x": x, "w": (np.float16, shape)}, "x,w")
    shapes = {"x": x, "w": (np.int8, shape), "s": (np.float16, (16384,))}
    narrow = estimated("WeightQuantBatchMatmulV2", shapes, "x,w,s")
    assert narrow.dram_bytes == pytest.approx(plain.dram_bytes / 2, rel=0.02)
    assert 0.45 * plain.duration_us < narrow.duration_us < plain.duration_us


def test_the_standard_s_attention_reads_its_past_and_writes_its_present():
    feeds = {"q": np.ones((1, 4, 1, 64), np.float16), "past": np.ones((1, 4, 999, 64), np.float16)}
    made = model([node("Attention", "q,q,q,,past,past", "y,keys,values")], feeds, "y,keys,values", opset=23)
    (task,) = sim.InferenceSession(made, "Ascend910B2").estimate({name: x.shape for name, x in feeds.items()}).tasks
    assert task.read_bytes == task.written_bytes == 4 * 64 * 2 * (1 + 2 * 1000)
