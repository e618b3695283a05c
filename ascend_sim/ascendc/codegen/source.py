"""Writes the source file: the traits, the vector function, and a kernel that calls it on each tile."""

from __future__ import annotations

from collections.abc import Iterable

from ascend_sim import chips
from ascend_sim.ascendc.codegen import casts, transfers
from ascend_sim.ascendc.codegen.chain import Argument, Chain
from ascend_sim.ascendc.codegen.cpp_syntax import API, quoted, type_name
from ascend_sim.ascendc.codegen.function import MASK, Comment, MicroCall, Transfer, VectorFunction, VirtualRegister
from ascend_sim.ascendc.codegen.registers import Variables
from ascend_sim.dtypes import DType
from ascend_sim.errors import invalid_argument
from ascend_sim.isa.instructions import REGISTER_BYTES

_TILES = (4096, 2048, 1024, 512, 256)
_LINE_WIDTH = 116
_Buffers = list[tuple[Argument, DType]]


def _indented(lines: Iterable[str]) -> list[str]:
    return [line and f"    {line}" for line in lines]


def _listing(opening: str, items: list[str], closing: str) -> list[str]:
    line = opening + ", ".join(items) + closing
    if len(line) <= _LINE_WIDTH:
        return [line]
    return [opening, *_indented([*(f"{item}," for item in items[:-1]), items[-1] + closing])]


def _vector_function(function: VectorFunction, buffers: _Buffers) -> list[str]:
    body: list[MicroCall | Comment] = []
    for step in function.body:
        body += transfers.calls(step, function.lane_type.bits) if isinstance(step, Transfer) else [step]
    variables = Variables(function.constants.values(), [step for step in body if isinstance(step, MicroCall)])

    def line(call: MicroCall) -> str:
        arguments = (variables[each] if isinstance(each, VirtualRegister) else str(each) for each in call.arguments)
        return f"{API}{call.name}({', '.join(arguments)});"

    loop: list[str] = []
    for each in body:
        loop += ["", f"// {each.text}"] if isinstance(each, Comment) else [line(each)]
    pointers = [f"__ubuf__ {type_name(dtype)}* {argument.stem}_ub" for argument, dtype in buffers]
    statements = [
        *variables.declarations(),
        *(line(MicroCall("Duplicate", (register, literal))) for (_, literal), register in function.constants.items()),
        "const uint16_t trips = (count + LANES - 1) / LANES;",
        "for (uint16_t i = 0; i < trips; ++i) {",
        f"    {API}MaskReg {MASK} = {API}UpdateMask<{type_name(function.lane_type)}>(count);",
        *_indented(loop),
        "}",
    ]
    head = _listing("__simd_vf__ inline void Compute(", [*pointers, "uint32_t count"], ")")
    return [*head, "{", *_indented(statements), "}"]


def _sync(event: str) -> list[str]:
    return [f"AscendC::{call}<AscendC::HardEvent::{event}>(EVENT_ID0);" for call in ("SetFlag", "WaitFlag")]


def _kernel(chain: Chain, buffers: _Buffers) -> list[str]:
    setup, copies_in, pointers, copies_out = [], [], [], []
    for (_, stem, _, is_output), dtype in buffers:
        element = type_name(dtype)
        reads_on = not is_output and transfers.reads_ahead(dtype, chain.function.lane_type.bits)
        room = "TILE + LANES>();  // a load reads two trips' worth" if reads_on else "TILE>();"
        setup += [
            f"AscendC::GlobalTensor<{element}> {stem}_global;",
            f"{stem}_global.SetGlobalBuffer({stem}_gm, count);",
            f"AscendC::LocalTensor<{element}> {stem}_local = ub.Alloc<{element}, {room}",
        ]
        pointers.append(f"(__ubuf__ {element}*){stem}_local.GetPhyAddr()")
        if is_output:
            copies_out.append(f"AscendC::DataCopyPad({stem}_global[start], {stem}_local, Burst<{element}>(length));")
        else:
            copy = f"AscendC::DataCopyPad({stem}_local, {stem}_global[start], Burst<{element}>(length), {{}});"
            copies_in.append(copy)
    tile = [
        "const uint32_t length = count - start < TILE ? count - start : TILE;",
        *copies_in, *_sync("MTE2_V"),
        *_listing("asc_vf_call<Compute>(", [*pointers, "length"], ");"),
        *_sync("V_MTE2"), *_sync("V_MTE3"),
        *copies_out, *_sync("MTE3_V"),
    ]  # fmt: skip
    parameters = [
        f"GM_ADDR {stem}_gm" if dtype is None else f"__gm__ {type_name(dtype)}* {stem}_gm"
        for _, stem, dtype, _ in chain.arguments
    ]
    statements = [
        f"using namespace {chain.name}_tile;",
        "AscendC::LocalMemAllocator<AscendC::Hardware::UB> ub;",
        *setup,
        "",
        "for (uint64_t start = AscendC::GetBlockIdx() * TILE; start < count; start += AscendC::GetBlockNum() * TILE) {",
        *_indented(tile),
        "}",
    ]
    head = _listing(f"__global__ __vector__ void {chain.name}_kernel(", [*parameters, "uint64_t count"], ")")
    return [*head, "{", *_indented(statements), "}"]


def _tile(buffers: _Buffers, lanes: int) -> int:
    element_bytes, room = sum(dtype.nbytes(1) for _, dtype in buffers), chips.find(casts.SOC).ub_bytes
    for tile in _TILES:
        if (tile + lanes) * element_bytes <= room:
            return tile
    raise invalid_argument(f"the model's {len(buffers)} inputs and outputs do not fit UB together; split the chain")


def _legend(argument: Argument) -> str:
    role = "output" if argument.is_output else "input"
    return f"//   {argument.stem}_gm: {role} {quoted(argument.name)}, {argument.dtype or 'never read'}"


def write(chain: Chain) -> str:
    function, buffers = chain.function, [(each, each.dtype) for each in chain.arguments if each.dtype is not None]
    lanes = REGISTER_BYTES // function.lane_type.nbytes(1)
    paragraphs = [
        [
            "// Generated by ascend_sim for a 950. The kernel runs on any number of blocks, over `count` elements of:",
            *map(_legend, chain.arguments),
            '#include "kernel_operator.h"',
        ],
        [f"namespace {chain.name}_tile {{"],
        [
            f"constexpr uint32_t TILE = {_tile(buffers, lanes)};",
            f"constexpr uint32_t LANES = {lanes};  // each element keeps to the low end of a "
            f"{function.lane_type.bits}-bit lane",
        ],
        [line for trait in sorted(function.traits) for line in casts.trait_definition(trait)],
        _vector_function(function, buffers),
        [
            "template <typename T>",
            "__aicore__ inline AscendC::DataCopyExtParams Burst(uint32_t length)",
            "{",
            "    return {1, uint32_t(length * sizeof(T)), 0, 0, 0};",
            "}",
        ],
        [f"}}  // namespace {chain.name}_tile"],
        _kernel(chain, buffers),
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"
