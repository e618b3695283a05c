"""Random graphs made of the patterns that the converter fuses, and of patterns that only look like them.

A motif takes a float32 image batch and gives another. `g.usually` picks the form that fuses most of the time.
"""

import math

import numpy as np
from support.graph import model, node


class Builder:
    def __init__(self, rng):
        self.rng, self.numbers = rng, np.random.default_rng(rng.randrange(1 << 32))
        self.nodes, self.constants, self.outputs = [], {}, []
        self.shape = [rng.choice([1, 2]), 16, 4, rng.choice([4, 5])]
        self.feeds = {"x": self.normal(*self.shape)}

    def normal(self, *shape):
        return self.numbers.standard_normal(shape).astype(np.float32)

    def usually(self, usual, *others):
        return usual if self.rng.random() < 0.85 else self.rng.choice(others)

    def _name(self, operand):
        if isinstance(operand, str):
            return operand
        name = f"k{len(self.constants)}"
        self.constants[name] = np.float32(operand) if isinstance(operand, int | float) else np.asarray(operand)
        if np.ndim(operand) and self.constants[name].dtype == np.float32 and self.rng.random() < 0.03:
            self.feeds[name] = self.constants[name]
        return name

    def __call__(self, op_type, *operands, count=1, **attributes):
        """Add a node. Numbers and arrays become constants, or seldom inputs. Its result is seldom an output too."""
        names = list(map(self._name, operands))
        if op_type in ("Add", "Mul"):
            self.rng.shuffle(names)
        results = [f"v{len(self.nodes)}_{at}" for at in range(count)]
        self.nodes.append(node(op_type, ",".join(names), ",".join(results), **attributes))
        if self.rng.random() < 0.03 and op_type != "Pad":
            self.outputs.append(results[0])
        return results if count > 1 else results[0]

    def conv(self, x, size=3, *, bias=None, groups=1, op_type="Conv", **attributes):
        """A convolution that keeps 16 channels and, by default, the size."""
        rank = attributes.pop("rank", 2)
        weights = self.normal(16, 16 // groups, *[size] * rank) / np.float32(math.sqrt(16 // groups * size**rank))
        has_bias = self.rng.random() < 0.5 if bias is None else bias
        attributes = {"pads": [size // 2] * 2 * rank, "group": groups} | attributes
        return self(op_type, x, weights, *[self.normal(16)] * has_bias, **attributes)

    def norm(self, x):
        rows = self.normal(16), self.normal(16), self.normal(16), 0.5 + self.normal(16) ** 2
        return self("BatchNormalization", x, *rows, epsilon=self.rng.choice([1e-5, 0.3]))

    def per_channel(self):
        shape = self.usually(self.rng.choice([(16, 1, 1), (1, 16, 1, 1), ()]), (self.shape[3],), (4, 1), (16, 4, 1))
        return self.normal(*shape)

    def row(self):
        width = self.shape[3]
        return self.normal(*self.usually((width,), (1, 1, width), (4, 1), (4, width), ()))

    def padded(self, x, fill):
        """A Pad that adds 2 to the height and the width."""
        top, left = self.usually(1, 0, 2), self.usually(1, 0, 2)
        amounts, mode = [top, left, 2 - top, 2 - left], self.usually("constant", "edge", "reflect")
        if self.rng.random() < 0.5:
            return self("Pad", x, np.int64([0, 0, *amounts[:2], 0, 0, *amounts[2:]]), fill, mode=mode)
        return self("Pad", x, np.int64([left, top, 2 - left, 2 - top]), fill, np.int64([-1, 2]), mode=mode)

    def mean(self, x, axes):
        return self("ReduceMean", x, np.int64(axes))

    def axes(self):
        return self.usually([-1], [3], [2, 3], [2], [1])


def dropout(g, x):
    return g.norm(g("Dropout", g.conv(x)))


def transposes(g, x):
    there, back = g.usually(([0, 2, 3, 1], [0, 3, 1, 2]), ([0, 2, 3, 1], [0, 2, 3, 1]), ([0, 1, 3, 2], [1, 0, 2, 3]))
    return g("Reshape", g("Neg", g("Transpose", g("Transpose", x, perm=there), perm=back)), np.int64(g.shape))


def _window(g):
    return g.usually({"pads": [0] * 4}, {"pads": [1, 0, 1, 2], "size": 5}, {"pads": [1] * 4, "size": 5})


def pad_conv(g, x):
    return g.conv(g.padded(x, g.usually(0, 1)), groups=g.rng.choice([1, 16]), **_window(g))


def _pool(g, op_type, x, **attributes):
    window = _window(g)
    return g(op_type, x, kernel_shape=[window.pop("size", 3)] * 2, **window, **attributes)


def pad_average_pool(g, x):
    return _pool(g, "AveragePool", g.padded(x, g.usually(0, 1)), count_include_pad=g.rng.randrange(2))


def pad_max_pool(g, x):
    x, fill = g.usually(g.rng.choice([(x, -math.inf), (g("Relu", x), 0)]), (x, 0), (x, 1))
    return _pool(g, "MaxPool", g.padded(x, fill))


def conv_add_norm(g, x):
    return g.norm(g("Add", g.conv(x, bias=g.usually(False, True)), g.per_channel()))


def conv_mul_add(g, x):
    return g("Add", g("Mul", g.conv(x, groups=g.rng.choice([1, 4])), g.per_channel()), g.per_channel())


def conv_transpose_norm(g, x):
    return g("Relu", g.norm(g.conv(x, op_type="ConvTranspose", groups=g.usually(1, 2))))


def lone_norm(g, x):
    return g("Relu", g("Add", g("Mul", g.norm(g("Softsign", x)), g.per_channel()), g.per_channel()))


def layer_norm(g, x):
    axes = g.axes()
    centred = g("Sub", x, g.mean(x, axes))
    deviation = g(
        "Sqrt", g("Add", g.mean(g("Pow", centred, g.usually(2, 4)), g.usually(axes, [2])), g.usually(0.05, 1))
    )
    return g("Add", g("Mul", g("Div", centred, deviation), g.row()), g.row())


def rms_norm(g, x):
    square = g.rng.choice([lambda: g("Mul", x, x), lambda: g("Pow", x, g.usually(2, 4))])()
    power = g("Add", g.mean(square, g.axes()), g.rng.choice([0.05, 0.5]))
    divided = g.usually(x, g("Abs", x)) if g.rng.random() < 0.3 else x
    forms = [
        lambda: g("Div", divided, g("Sqrt", power)),
        lambda: g("Div", divided, g("Pow", power, g.usually(0.5, -0.5, 1))),
        lambda: g("Mul", divided, g("Reciprocal", g("Sqrt", power))),
        lambda: g("Mul", divided, g("Div", g.usually(1, 2), g("Sqrt", power))),
        lambda: g("Mul", divided, g("Pow", power, g.usually(-0.5, 0.5))),
    ]
    return g("Mul", g.rng.choice(forms)(), g.row())


def _residual(g, x):
    return g("Add", g("Tanh", x), g.usually(x, g.row()))


def add_layer_norm(g, x):
    total, width = _residual(g, x), g.shape[3]
    other = g("Neg", total) if g.rng.random() < 0.5 else x
    rows = [g.normal(width) for _ in range(g.rng.choice([1, 2]))]
    return g("Sub", g("LayerNormalization", total, *rows, axis=g.usually(-1, 3, 2), epsilon=0.05), other)


def add_rms_norm(g, x):
    total = _residual(g, x)
    return g("Sub", rms_norm(g, total), g.rng.choice([total, x]))


def _gated(g, x, curve):
    factors = [g.usually(x, g("Neg", x)), g.usually(0.5, 0.7), g("Add", curve, g.usually(1, 2))]
    g.rng.shuffle(factors)
    return g("Mul", g("Mul", *factors[:2]), factors[2])


def gelu(g, x):
    return _gated(g, x, g("Erf", g("Div", x, g.usually(math.sqrt(2), 2))))


def tanh_gelu(g, x):
    cubic = g("Mul", g("Pow", x, g.usually(3, 2)), g.usually(0.044715, 0.4))
    return _gated(g, x, g("Tanh", g("Mul", g("Add", cubic, x), g.usually(math.sqrt(2 / math.pi), 0.5))))


def mish(g, x):
    return g("Mul", x, g("Tanh", g("Softplus", x)))


def matmul_bias(g, x):
    return g("Relu", g("Add", g("MatMul", x, g.normal(g.shape[3], g.shape[3]) / 2), g.row()))


def attention(g, x):
    keys = g("Transpose", g("Tanh", x), perm=[0, 1, 3, 2])
    weights = g("Transpose", g("Softmax", g("MatMul", x, keys)), perm=g.usually([0, 1, 3, 2], [0, 1, 2, 3]))
    return g("MatMul", weights, x)


def gemm(g, x):
    flat, is_flipped = g("Transpose", g("Reshape", x, np.int64([16, -1]))), g.rng.randrange(2)
    operands = (g.normal(16, 16) / 4, flat) if is_flipped else (flat, g.normal(16, 16) / 4)
    return g("Reshape", g("Relu", g("Gemm", *operands, transB=is_flipped)), np.int64(g.shape))


def repeats(g, x):
    first = g("Softmax", g("Mul", x, 2), axis=1)
    return g("Add", first, g("Abs", g("Softmax", g("Mul", x, g.usually(2, 3)), axis=g.usually(1, 2))))


def residual_block(g, x):
    first = g.conv(x)
    return g("Relu", g("Add", first, g.rng.choice([lambda: x, lambda: g.conv(x, 1), lambda: g("Softmax", x)])()))


def separable_conv(g, x):
    return g("Relu", g.conv(g("Clip", g.conv(x, groups=16), 0, 6), 1))


def conv_swish(g, x):
    y = g.conv(x, groups=g.rng.choice([1, 16]))
    return g("Mul", g.usually(y, x), g("Sigmoid", y))


def conv_hard_swish(g, x):
    y = g.conv(x)
    return g("Div", g("Mul", g.usually(y, x), g("Clip", g("Add", y, 3), 0, 6)), 6)


def volume(g, x):
    y = g.conv(g("Unsqueeze", x, np.int64([2])), 1, rank=3, op_type=g.rng.choice(["Conv", "ConvTranspose"]))
    return g("Squeeze", g("Relu", y), np.int64([2]))


def chain(g, x):
    for _ in range(g.rng.choice([2, 8])):
        x = g(g.rng.choice(["Neg", "Softsign", "Abs"]), x)
    return g("Add", x, g.row())


def inception(g, x):
    branches = [g(g.usually("Relu", "Tanh"), g.conv(x, size)) for size in (1, 3)]
    return g("Split", g("Softmax", g("Concat", *branches, axis=1)), count=2, axis=1, num_outputs=2)[0]


def halves(g, x):
    axis = g.usually(1, 2)
    left, right = g("Split", g("Softsign", x), count=2, axis=axis, num_outputs=2)
    return g("Concat", g("Tanh", right), g("Neg", left), axis=axis)


def random_model(rng, motifs):
    """A model of these motifs in a row, and its feeds."""
    g, value = Builder(rng), "x"
    for motif in motifs:
        value = motif(g, value)
    constants = {name: array for name, array in g.constants.items() if name not in g.feeds}
    return model(g.nodes, g.feeds, ",".join(dict.fromkeys([value, *g.outputs])), constants), g.feeds
