"""Allocates C++ variables to virtual registers, and declares them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ascend_sim import dtypes
from ascend_sim.ascendc.codegen.cpp_syntax import API, Names, type_name
from ascend_sim.ascendc.codegen.function import MicroCall, VirtualRegister
from ascend_sim.dtypes import DType
from ascend_sim.errors import invalid_argument

_VECTORS, _MASKS = 32, 7  # the chip's registers, excluding the loop's own mask
_MAX_VARIABLES = 200  # just under the simulator's limit; the chip would spill long before
_LINE_WIDTH = 116


def _used(call: MicroCall) -> list[VirtualRegister]:
    return [argument for argument in call.arguments if isinstance(argument, VirtualRegister)]


def _kind(dtype: DType) -> str:
    return f"{API}MaskReg" if dtype is dtypes.BOOL else f"{API}RegTensor<{type_name(dtype)}>"


class Variables:
    """Gives each value its own variable until the chip's registers run out, then reuses dead ones."""

    def __init__(self, constants: Iterable[VirtualRegister], calls: Sequence[MicroCall]) -> None:
        self._names = Names()
        self._declared: dict[DType, list[str]] = defaultdict(list)
        self._dead: dict[DType, list[str]] = defaultdict(list)
        self._views: dict[tuple[str, DType], str] = {}
        self._of: dict[VirtualRegister, str] = {}
        last_use = {each.base or each: at for at, call in enumerate(calls) for each in _used(call)}
        for constant in constants:
            self._assign(constant)
            last_use[constant] = len(calls)
        for at, call in enumerate(calls):
            for register in _used(call):
                self._assign(register)
            for register in dict.fromkeys(each.base or each for each in _used(call)):
                if last_use[register] == at:
                    self._dead[register.dtype].append(self._of[register])

    def __getitem__(self, register: VirtualRegister) -> str:
        return self._of[register]

    def _assign(self, register: VirtualRegister) -> None:
        if register in self._of:
            return
        if register.base is None:
            self._of[register] = self._variable(register)
            return
        self._assign(register.base)
        key = self._of[register.base], register.dtype
        if key not in self._views:
            self._views[key] = self._names.fresh(f"{key[0].removesuffix('_reg')}_as_{register.dtype}") + "_reg"
        self._of[register] = self._views[key]

    def _variable(self, register: VirtualRegister) -> str:
        dtype, is_mask = register.dtype, register.dtype is dtypes.BOOL
        masks, total = len(self._declared[dtypes.BOOL]), sum(map(len, self._declared.values()))
        if self._dead[dtype] and (masks >= _MASKS if is_mask else total - masks >= _VECTORS):
            return self._dead[dtype].pop(0)
        if total == _MAX_VARIABLES:
            raise invalid_argument(f"the chain needs more than {total} registers at once; split it")
        self._declared[dtype].append(
            self._names.fresh(f"{register.stem}_mask") if is_mask else self._names.fresh(register.stem) + "_reg"
        )
        return self._declared[dtype][-1]

    def declarations(self) -> list[str]:
        lines: list[str] = []
        for dtype, names in self._declared.items():
            for at, name in enumerate(names):
                if at and len(lines[-1]) + len(name) + 2 <= _LINE_WIDTH:
                    lines[-1] = f"{lines[-1][:-1]}, {name};"
                else:
                    lines.append(f"{_kind(dtype)} {name};")
        return lines + [f"auto& {name} = ({_kind(dtype)}&){base};" for (base, dtype), name in self._views.items()]
