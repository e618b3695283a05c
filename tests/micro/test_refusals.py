"""Unsupported instructions and bad arguments always raise a KernelError at the user's line."""

import inspect

import numpy as np
import pytest
from support.generators.programs import SHAPES, Program, cases
from support.micro import DEVICE, run
from support.reference.machine_types import ANY, TYPES

from ascend_sim import KernelError, dtypes, micro
from ascend_sim.isa import catalogue


def refusal(line, dtype="float32", record=False):
    source = f"""def body(t):
        a, b, c, m = micro.RegTensor(dtype), micro.RegTensor(dtype), micro.RegTensor(dtype), micro.create_mask(dtype)
        h, pair, u = micro.RegTensor("float16"), micro.RegTensor("int64", 2), micro.UnalignRegForStore()
        {line}"""
    names = {"micro": micro, "dtype": dtype}
    exec(compile(source, "<user>", "exec"), names)
    with pytest.raises(KernelError) as caught:
        run(names["body"], np.zeros(256, np.float32), check=False, record=record)
    assert ("<user>", 4) in caught.value.lines
    return caught.value


def test_the_table_of_dtypes_is_the_vendors():
    ours = {}
    for name, costs in catalogue.register_instructions().items():
        ours.setdefault(name.partition(".")[0], []).append({dtype.name for dtype in costs} - {"float64"})
    special = {"log", "load", "store", "update_mask", "move_mask", "interleave", "de_interleave"}
    for name in TYPES.keys() - special:
        assert all(variant == set(TYPES[name]) for variant in ours[name.rstrip("_")]), name


@pytest.mark.parametrize("name", sorted(SHAPES.keys() - {"select", "move"}))
def test_other_dtypes_are_refused_with_the_legal_ones(name):
    operands = ", ".join({"v": "a", "m": "m", "s": "1"}[letter] for letter in SHAPES[name])
    for dtype in sorted(set(ANY.split()) - set(TYPES[name])):
        error = refusal(f"micro.{name}({operands})", dtype)
        assert error.kind == "unsupported"
        assert all(legal in str(error) for legal in (dtype, *TYPES[name]))


@pytest.mark.parametrize("record", [False, True])
@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("micro.mul(a, b, c, m, 'MERGING')", "MERGING"),
        ("micro.move(a, b, m, 'ZEROING')", "only MERGING"),
        ("micro.and_(m, m, m, m, 'MERGING')", "no MERGING"),
        ("micro.truncate(a, b, m, 'ODD')", "ODD"),
        ("micro.exp(a, b, m, algo='PRECISION_0ULP_FTZ_TRUE')", "only for div"),
        ("micro.add(a, b, h, m)", "one type"),
        ("micro.add(a, b, c)", "micro.add takes (dst, a, b, mask, mode)"),
        ("micro.abs(a, b, m, count=3)", "micro.abs takes"),
        ("micro.add(a, b, 1.0, m)", "expected a RegTensor"),
        ("micro.RegTensor('float17')", "not an Ascend dtype"),
        ("micro.neg(a.view('float64'), b.view('float64'), m)", "float64"),
        ("micro.RegTensor('float32', 2)", "cannot take 2"),
        ("micro.update_mask('float32', 1.5)", "must be an integer"),
        ("micro.move_mask('int64')", "16- and 32-bit"),
        ("micro.mask_gen_with_reg_tensor(m, a, 32)", "32"),
        ("micro.load_align(a, t[1:])", "32"),
        ("micro.load_align(a, t[512:])", "out-of-bounds"),
        ("micro.load_align(a, t, m)", "mask only with block_stride"),
        ("micro.load_align(a, t, step=8)", "Pointer"),
        ("micro.load_align(a, t, dist='BDINTLV')", "choices are"),
        ("micro.load_align(a, t, dist='DINTLV_B32')", "2 registers"),
        ("micro.load_align(a, a, t, dist='DINTLV_B32')", "must differ"),
        ("micro.load_align(a, t, repeat_stride=1)", "needs a block_stride"),
        ("micro.load_align(a, t, m, block_stride=65536)", "65535"),
        ("micro.load_align(m, t, m, block_stride=1)", "no block-strided"),
        ("micro.load_align(pair, t, micro.AddrReg())", "two-register"),
        ("micro.store_align(t[200:], a, m)", "out-of-bounds"),
        ("micro.store_align(micro.Pointer(t), a, b, m, dist='INTLV_B32', step=8)", "no post-update"),
        ("micro.store(t, a, 65)", "256"),
        ("micro.store_unalign(t, pair, u)", "by count"),
        ("micro.gather(a, t, b, m)", "uint32"),
        ("micro.gather(pair, pair, a.view('uint32'))", "two-register"),
        ("micro.interleave(a, a, b, c)", "must differ"),
        ("micro.pack(a.view('int16'), b.view('int32'))", "uint16"),
        ("micro.muls_cast(a.view('float16'), a, 2, m)", "cannot write"),
        ("micro.local_mem_bar('VEC_LOAD', 'VEC_LOAD')", "only VEC_STORE, SCALAR_STORE"),
        ("micro.move(a, b if m else c)", "no truth value"),
    ],
)
def test_a_mistake_is_named(line, words, record):
    assert words in str(refusal(line, record=record))


def test_calls_outside_a_vector_function_are_refused():
    with pytest.raises(KernelError, match="vector_function"):
        DEVICE.launch(lambda: micro.RegTensor(np.float32), 1)
    with pytest.raises(KernelError, match="inside a kernel"):
        micro.create_mask(np.float32)


def test_no_wrong_operand_gives_anything_but_a_kernel_error():
    """Each operand of each form of each call is replaced by each of many wrong things."""
    one_of_each = {(name, registers, str(variant)[-6:]): (name, dtype, registers, variant)
                   for name, dtype, registers, variant in cases() if name != "cast" or dtype == "float32"}  # fmt: skip
    program, tried, escaped = Program(0, one_of_each.values()), set(), []

    def body(ub, pool):
        junk = [None, "x", 1.5, -1, 2**70, [1], np.zeros(3), np.uint8(200), object(), ub, micro.MaskReg()]
        junk += [micro.RegTensor("int64", 2), micro.RegTensor("int4"), micro.AddrReg(), dtypes.FLOAT64]

        class Spoiler:
            def __getattr__(self, name):
                return lambda *args, **options: spoil(getattr(micro, name), args, options)

        def spoil(call, args, options):
            if (form := (call, *map(type, args), *options)) not in tried and call is not micro.CastTrait:
                tried.add(form)
                keywords = [p.name for p in inspect.signature(call).parameters.values() if p.default is not p.empty]
                for wrong in junk:
                    for at in range(len(args) + 1):
                        attempt(call, (*args[:at], wrong, *args[at + 1 :]), options)
                    for keyword in keywords:
                        attempt(call, args, options | {keyword: wrong})
            return attempt(call, args, options)

        def attempt(call, args, options):
            try:
                return call(*args, **options)
            except KernelError:
                return None
            except Exception as error:
                escaped.append(f"{call.__name__}: {error!r}")

        names = {"micro": Spoiler(), "ub": ub, "pool": pool}
        for line in (line for group in program.groups for line in group):
            exec(line, names)

    run(body, np.zeros(4096, np.uint8), np.zeros(min(len(program.pool), 1 << 17), np.uint8), check=False, record=False)
    assert len(tried) > 100
    assert not sorted(set(escaped))


@pytest.mark.parametrize("name", ["ln", "log"])
def test_an_alias_is_reported_by_its_own_name(name):
    with pytest.raises(KernelError, match=rf"micro\.{name} takes"):
        run(lambda: getattr(micro, name)())
