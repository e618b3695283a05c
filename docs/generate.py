"""Writes docs/instructions.md from the records that the engine reads. Run it after changing an instruction table."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from ascend_sim import chips, dtypes, kernel, micro
from ascend_sim.core import catalogue, target
from ascend_sim.core.catalogue import call_name
from ascend_sim.dtypes import DType

PAGE = Path(__file__).with_name("instructions.md")
COLUMNS = {"910A": "910", "310P": "310P", "310B": "310B", "A2, A3": "910B", "950": "950"}
_SELECT_MODES = {mode.value: mode.name for mode in kernel.SelMode}
# Register instructions that are a form of another call, and (None) those that only the engine issues.
_MICRO_CALLS = {
    "and": "`and_`", "or": "`or_`", "not": "`not_`", "create_mask": "`create_mask`, `update_mask`",
    "duplicate_lane": "`duplicate` from a register", "gather_register": "`gather` from a register",
    "load_blocks": "`load_align` by blocks", "store_blocks": "`store_align` by blocks",
    "mask_and": "`and_` on masks", "mask_or": "`or_` on masks", "mask_not": "`not_` on masks", "ln": "`ln`, `log`",
    **dict.fromkeys(("declare", "loop", "load_bits", "store_bits")),
}  # fmt: skip
_UNTYPED = ("local_mem_bar", "clear_spr")


def _types(found: Collection[DType]) -> str:
    """Whole classes are named as such, as the page's first table explains."""
    widths = [name for name in ("b8", "b16", "b32", "b64") if set(dtypes.named(name)) <= set(found)]
    if set(dtypes.named(" ".join(widths))) == set(found):
        return " ".join(widths) or "-"
    classes = ["ints"] if set(dtypes.named("ints")) <= set(found) else []
    rest = set(found) - set(dtypes.named(" ".join(classes)))
    return " ".join(classes + [dtype.name for dtype in dtypes.ALL if dtype in rest])


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _merged(rows: Iterable[tuple[str, str, tuple[str, ...]]]) -> list[tuple[str, ...]]:
    """One row for each call, and more only where its variants differ."""
    by_call: dict[str, dict[tuple[str, ...], list[str]]] = {}
    for call, variant, cells in rows:
        by_call.setdefault(call, {}).setdefault(cells, []).append(variant)
    return [
        (f"{call} {', '.join(filter(None, variants))}".strip() if len(groups) > 1 else call, *cells)
        for call, groups in sorted(by_call.items())
        for cells, variants in groups.items()
    ]


def tensor_rows(families: Sequence[chips.Family]) -> list[tuple[str, ...]]:
    tables = [catalogue.tensor_instructions(family.instruction_set) for family in families]
    rows = []
    for name in tables[0].keys() - {"cast"}:
        calls = [call_name(name), *([f"whole_{call_name(name)}"] if name.startswith("reduce.") else [])]
        shown = ", ".join(f"`{getattr(kernel, call).__name__}`" for call in calls)
        rows.append((shown, _SELECT_MODES.get(name, name.partition(".")[2]), tuple(_types(t[name]) for t in tables)))
    atomics = [
        (f"`set_atomic_{kind}`", *(_types(target.atomics(family)[kind]) for family in families))
        for kind in target.atomics(families[0])
    ]
    return _merged(sorted(rows)) + atomics


def _micro_call(name: str) -> str | None:
    if name in _MICRO_CALLS:
        return _MICRO_CALLS[name]
    call = name if hasattr(micro, name) else name.removeprefix("mask_")
    if not hasattr(micro, call):
        raise LookupError(f"which call of ascend_sim.micro issues {name}? Add it to _MICRO_CALLS")
    return f"`{call}`" + ("" if call == name else " on masks")


def register_rows() -> list[tuple[str, ...]]:
    rows = []
    for instruction, costs in catalogue.register_instructions().items():
        name, _, variant = instruction.partition(".")
        if call := _micro_call(name):
            untyped = name in _UNTYPED or (call.endswith("on masks") and len(costs) == 1)
            rows.append((call, variant, ("untyped" if untyped else _types(costs),)))
    return _merged(rows)


def _modes(modes: catalogue.CastModes | None) -> str:
    if modes is None:
        return "-"
    names = " ".join(mode.name.removeprefix("CAST_") for mode in modes.rounds)
    return "scaled" if modes.scaled else names.replace("RINT FLOOR CEIL ROUND TRUNC", "five") or "exact"


def cast_rows(families: Sequence[chips.Family]) -> list[tuple[str, ...]]:
    tables = [*map(catalogue.tensor_casts, families), catalogue.register_casts()]
    pairs = sorted(set().union(*tables), key=lambda pair: (pair[0].code, pair[1].code))
    return [(src.name, dst.name, *(_modes(table.get((src, dst))) for table in tables)) for src, dst in pairs]


def page() -> str:
    families = [chips.families()[name] for name in COLUMNS.values()]
    classes = [(name, " ".join(map(str, dtypes.named(name)))) for name in ("ints", "b8", "b16", "b32", "b64")]
    return f"""\
# Instructions by chip and dtype

`python docs/make_instructions.py` writes this page from the tables that the engine reads. A call with any other
dtype is refused. "-" means that the chip lacks the call.

{_table(("Class", "Dtypes"), classes)}

## Tensor level: `ascend_sim.kernel`

[kernels.md](kernels.md) describes these calls.

{_table(("Call", *COLUMNS), tensor_rows(families))}

## Register level: `ascend_sim.micro`

Only a 950 has these.

{_table(("Call", "Dtypes"), register_rows())}

## Cast

The cells are the legal rounding modes, of `kernel.cast` on each family and then of `micro.cast`. "five" is RINT, FLOOR,
CEIL, ROUND and TRUNC. "exact" takes no mode. "scaled" multiplies by `set_deq_scale` and ignores the mode.

{_table(("From", "To", *COLUMNS, "`micro.cast`"), cast_rows(families))}
"""


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
