"""Random calls into the engine must give an error or a result. `make sanitize` also catches stray accesses."""

import contextlib
import enum
import inspect
import warnings

import ml_dtypes
import numpy as np
import pytest
from support.fuzz import EDGES, each_seed
from support.kernel import FAMILIES, REGISTERS, device

import ascend_sim as sim
from ascend_sim import dtypes, kernel, micro
from ascend_sim.host._threads import ThreadPool
from ascend_sim.isa import _array_loops
from ascend_sim.runtime import _aicpu_kernels
from ascend_sim.runtime._aicpu_kernels import Kind, Operation

TYPES = ["float16", "float32", "int32", "uint32", "int16", "uint16", "uint8", "int8", "int64", "bfloat16", "int4"]
RECORDS = [name for name in kernel.__all__ if name.endswith("Params")]
CALLS = {
    module: [f for name in module.__all__ if inspect.isroutine(f := getattr(module, name)) and "vector_f" not in name]
    for module in (kernel, micro)
}


class Caller:
    """Makes up arguments from a function's annotations. Most are plausible, so that calls reach the engine."""

    def __init__(self, rng, module, memory=()):
        self.rng, self.module, self.memory, self.buffers = rng, module, memory, []
        self.main_type, self.accepted = rng.choice(TYPES[:7]), 0

    def number(self):
        rng = self.rng
        return rng.choice([*EDGES, 2**64, 2**70] if rng.random() < 0.15 else [0, 1, 1, 2, 3, 8, 8, 32, 64, 128, 255])

    def dtype(self):
        return self.main_type if self.rng.random() < 0.8 else self.rng.choice(TYPES)

    def view(self, tensors):
        tensor = self.rng.choice(tensors).view(self.dtype())
        return tensor[self.rng.choice([0, 0, 0, 32, 64, tensor.size - 32, self.number()]) :]

    def record(self, name):
        made = getattr(kernel, name)
        return made(*(self.number() for _ in inspect.signature(made).parameters))

    def value(self, kind):
        makers = {
            "int": self.number, "None": lambda: None, "bool": lambda: self.rng.random() < 0.5, "DTypeLike": self.dtype,
            "Scalar": lambda: self.rng.choice([self.number(), 1, 0.5, np.nan]), "str": lambda: "AR",
            "LocalTensor": lambda: self.view(self.buffers), "GlobalTensor": lambda: self.view(self.memory),
            "KernelTensor": lambda: self.view(self.rng.choice([self.buffers, self.memory])),
            "Mask": lambda: self.rng.choice([self.number(), [self.number(), self.number()]]),
            "RegTensor": self.register, "MaskReg": lambda: micro.update_mask(self.dtype(), self.number()),
            "AddrReg": lambda: micro.create_addr_reg(self.dtype(), self.number(), self.number()),
            "UnalignRegForLoad": lambda: self.unaligned[0], "UnalignRegForStore": lambda: self.unaligned[1],
            "CastTrait": lambda: micro.cast_trait_name(self.dtype(), self.dtype()),
        }  # fmt: skip
        aliases = {"_Local": "LocalTensor", "_Either": "RegTensor | MaskReg", "Merge": "MaskMergeMode"}
        kind = self.rng.choice(aliases.get(kind, kind).removesuffix(" | str").split(" | "))
        if kind in aliases:
            return self.value(kind)
        if isinstance(members := getattr(self.module, kind, None), enum.EnumType):
            return self.rng.choice(list(members))
        return self.record(kind) if kind in RECORDS else makers.get(kind, self.number)()

    def register(self):
        made = micro.RegTensor(self.dtype())
        with contextlib.suppress(sim.KernelError):
            micro.load_align(made, self.buffers[0].view(made.dtype))
        return made

    def rest(self, parameter):
        """Make up `*extent` or `*operands`: a count or repeats, or a place in UB and a mask."""
        if parameter.name == "extent":
            shape = self.rng.choice(
                [[], ["UnaryRepeatParams"], ["BinaryRepeatParams"], ["CopyRepeatParams"], ["int"] * 3]
            )
            return list(map(self.value, ["Mask", "int", *shape] if shape else ["int"]))
        return list(map(self.value, self.rng.choice([["LocalTensor"], ["MaskReg"], ["LocalTensor", "AddrReg"], []])))

    def call(self):
        function, args, keywords = self.rng.choice(CALLS[self.module]), [], {}
        loads = function is micro.load_align
        kinds = {"dst": "RegTensor" if loads else "LocalTensor", "dist": "LoadDist" if loads else "StoreDist"}
        # A kernel may catch a fault and go on, so the engine has to stay sound after one.
        with contextlib.suppress(sim.KernelError):
            for p in inspect.signature(function).parameters.values():
                kind = kinds.get(p.name, "MaskReg") if p.annotation == "Any" else p.annotation
                if p.kind is p.VAR_POSITIONAL:
                    args += self.rest(p)
                elif p.kind is p.POSITIONAL_OR_KEYWORD:
                    args.append(self.value(kind))
                elif p.kind is p.KEYWORD_ONLY and (p.default is p.empty or self.rng.random() < 0.4):
                    keywords[p.name] = self.value(kind)
            function(*args, **keywords)
            self.accepted += 1

    def run(self, *memory):
        self.memory = memory
        self.buffers = [kernel.alloc(np.uint8, self.rng.choice([256, 4096, 32768])) for _ in range(3)]
        for buffer in self.buffers[:2]:
            kernel.data_copy(buffer, memory[0], min(buffer.size, 4096))
        kernel.pipe_barrier("ALL")
        (self.calls if self.module is kernel else micro.vector_function(lambda: self.calls()))()

    def calls(self):
        if self.module is micro:
            self.unaligned = micro.UnalignRegForLoad(), micro.UnalignRegForStore()
        for _ in range(30):
            self.call()


@pytest.mark.parametrize("module", [kernel, micro], ids=lambda module: module.__name__)
def test_a_kernel_of_wild_calls_stays_inside_its_tensors(module, monkeypatch):
    monkeypatch.setattr(
        "ascend_sim.launch.call_sites._nodes", lambda file: ()
    )  # parsing this file for each report is slow

    def trial(rng):
        dev = device(REGISTERS if module is micro else rng.choice(FAMILIES), threads=rng.choice([1, 2]))
        data = np.frombuffer(rng.randbytes(3 * 4096), np.uint8) & rng.choice([0xFF, 0x20, 0])
        whole, caller = dev.tensor(data), Caller(rng, module)
        with contextlib.suppress(sim.KernelError), warnings.catch_warnings(action="ignore"):
            dev.launch(caller.run, rng.choice([1, 1, 2]), whole[4096:8192], check=rng.random() < 0.4)
        assert np.array_equal(whole.numpy().reshape(3, -1)[::2], data.reshape(3, -1)[::2])
        return caller.accepted

    assert np.mean(each_seed(40, trial)) > 2


def test_conversions_of_any_strided_arrays_equal_numpys():
    def strided(rng, shape, dtype):
        steps = [rng.choice([1, 1, 2, -1, -3]) for _ in shape]
        whole = np.zeros([n * abs(step) for n, step in zip(shape, steps, strict=True)][::-1], dtype).T
        return (whole if rng.random() < 0.3 else whole.copy())[(*(slice(None, None, step) for step in steps), ...)]

    def trial(rng):
        shape = [rng.choice([0, 1, 1, 2, 3, 7]) for _ in range(rng.randrange(3))] + [rng.choice([1, 15, 17, 513, 1100])]
        types = rng.sample([np.float32, rng.choice([np.float16, ml_dtypes.bfloat16])], 2)
        source, target = (strided(rng, shape, dtype) for dtype in types)
        source[...] = np.random.default_rng(rng.getrandbits(32)).standard_normal(shape)
        bits = (array.view(f"u{array.itemsize}") for array in (target, source))
        _array_loops.convert(*bits, *(dtypes.of(dtype).code for dtype in types), 0)
        assert np.array_equal(target, source.astype(target.dtype))

    each_seed(150, trial)


def test_an_aicpu_kernel_with_wild_strides_stays_inside_its_memory():
    pool = ThreadPool(2)
    kinds = [(Kind.BOOL, 1), (Kind.INT, 1), (Kind.INT, 8), (Kind.UINT, 2), (Kind.UINT, 4), (Kind.BFLOAT, 2)]
    kinds += [(Kind.FLOAT, 2), (Kind.FLOAT, 4), (Kind.FLOAT, 8), (Kind.COMPLEX, 8), (Kind.COMPLEX, 16)]

    def trial(rng):
        operation, shape = rng.choice(list(Operation)), [rng.choice([1, 2, 3, 20]) for _ in range(rng.randint(1, 3))]
        memory = np.frombuffer(bytearray(rng.randbytes(5 * 4096)), np.uint8).reshape(5, -1)
        before, kind, operands = memory.copy(), rng.choice(kinds), []
        for row in [3, 0, 1][: 3 if operation in (Operation.ADD, Operation.MUL) else 2]:
            kind = rng.choice(kinds) if operation == Operation.CAST else kind
            dense = np.empty(shape, f"V{kind[1]}").strides
            wild = [rng.choice(EDGES) // 16 * 16 if rng.random() < 0.15 else usual for usual in (0, *dense)]
            operands.append((memory[row].ctypes.data, 4096, wild[0], wild[1:], *kind))
        try:
            failed = _aicpu_kernels.run(pool, 2, operation, shape, operands, rng.choice([1, 7, 512, 2**63 - 1]))
        except ValueError:
            failed = 0
        assert np.array_equal(np.delete(memory, 3, 0), np.delete(before, 3, 0))
        return failed < 0

    assert 0.1 < np.mean(each_seed(400, trial)) < 0.9
