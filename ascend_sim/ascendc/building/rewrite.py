"""Rewrites preprocessed Ascend C as C++: launches, and the qualifier markers left by asim/prelude.h.

Line numbers are preserved, so compiler errors and checker findings point at the user's source.
"""

from __future__ import annotations

import collections
import itertools
import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from ascend_sim.ascendc.building import launchers, pointers, syntax
from ascend_sim.ascendc.building.diagnostics import (
    KERNEL_PREFIX,
    LINE_MARKER,
    UNSUPPORTED,
    Piece,
    error_at,
    header_spans,
    user_code,
)
from ascend_sim.ascendc.building.syntax import LITERAL, NOT_NAMES

_TOKEN = re.compile(rf"(?m)^#.*|{LITERAL}|\w+|::|->|>>>|<<|<=|\S")
_TARGET = re.compile(r"<<<|__asim_(\w+)__|main\s*\(")
_LITERALS = re.compile(rf"(?m)^#.*|{LITERAL}")
_WORKSPACE = re.compile(r"__asim_workspace__[^,()=]*\*[\w\s]*?(\w+)\s*[,)=]")
_ARRAY = re.compile(r"[\w:<>,\s]+?\b(\w+)\s*\[[^;{=]*\](?=\s*;)")
_BRACKETED = re.compile(r"\[(?:(?<=\s\[)|(?<=inline\[)|(?<=__\[)) *(?:host *, *)?aicore *\](?=\s*[\w~])")
_OPENING, _CLOSING = "([{", ")]}"
_ANGLES = {">": 1, ">>>": 3, "<": -1}
_LOOK_BACK = 2000
_QUALIFIER_TYPES = {"cube": "KERNEL_TYPE_AIC_ONLY", "vector": "KERNEL_TYPE_MAX", "mix": "::asim::mixed_type<{}>()"}
_VECTOR_TYPE = re.compile(r"KERNEL_TYPE_(AIV_ONLY|MIX_AIV_1_0|\w*CORE|MAX)|::asim::mixed_type<0,.*")
_PLAIN_QUALIFIERS = ("workspace", "device", "shared", "simt")
_TEMPLATE_CALL = re.compile(r"(?<![\w:.])(?<!->)([A-Z]\w+)\s*<[^;{}]*?>\s*\(")
_OUR_CALL = re.compile(r" ([A-Z]\w+)\((?=[^;]*?::asim::Site site)")
_NOT_CALLED = re.compile(r"\b([A-Z]\w+)\b(?!\s*[<(])")
_TYPE_NAME = re.compile(r"(?:class|struct|using) (\w+)")
_CUBE_MODE = re.compile(r"KernelMode\s*::\s*(?:AIC|MIX)_MODE")


class Program(NamedTuple):
    """What the files of one program share."""

    inferred: Mapping[str, str]
    """The types of the kernels that use the cube, for those that do not give one."""
    launched: Collection[str] = ()
    """The kernels that need an `aclrtlaunch_` function."""
    workspace: int | None = None
    """Which parameter of each kernel is the workspace, counted from the last."""
    tells_types: bool = False
    renamed: Collection[str] = ()
    """The kernels that one of the files sees the C library declare too."""


class RewrittenSource(NamedTuple):
    text: str
    kernels: dict[str, str]
    templates: dict[str, str]
    """The signature of each template kernel, by name."""
    overloaded: list[str]
    """Overloaded kernel names, which Python cannot tell apart."""
    original: str
    """The preprocessed text, with its markers."""
    tells_types: bool
    """Whether calling a kernel tells its type. If not, all are vector kernels. See asim/launch.h."""
    may_use_cube: bool
    renamed: list[str]


class _Function(NamedTuple):
    name: str
    parameters: list[str]
    declared: str
    """The parameter list, on one line."""
    body: tuple[int, int] | None
    is_template: bool

    @property
    def signature(self) -> str:
        return f"{self.name}({','.join(self.parameters)})"


def with_plain_qualifiers(text: str) -> str:
    """Turn `[aicore]` and `[host, aicore]`, which the vendor's qualifiers expand to, into our marker."""
    return _BRACKETED.sub(lambda found: found[0] if _is_quoted(text, found.start()) else " __asim_device__ ", text)


def _tokens(text: str, start: int, end: int | None = None) -> Iterator[re.Match[str]]:
    return (token for token in _TOKEN.finditer(text, start, end or len(text)) if not token[0].startswith("#"))


def _until_closed(tokens: Iterator[re.Match[str]]) -> list[re.Match[str]]:
    """Consume the tokens after an opening bracket, through the closing one."""
    inside, depth = [], 1
    for token in tokens:
        inside.append(token)
        depth += (token[0] in _OPENING) - (token[0] in _CLOSING)
        if not depth:
            break
    return inside


def _before(text: str, end: int) -> list[re.Match[str]]:
    return list(_tokens(text, text.rfind("\n", 0, max(end - _LOOK_BACK, 0)) + 1, end))


def _parameter_names(tokens: list[str]) -> list[str]:
    names, name, depth, has_default = [], "", 0, False
    for token in tokens:
        if not depth and token in ",)":
            names.append(name)
            name, has_default = "", False
        depth += (token in "([{<") - (token in ")]}>") - 3 * (token == ">>>")
        has_default |= token == "="
        if not depth and not has_default and token.isidentifier() and not token.startswith("__"):
            name = token
    return [] if names in ([""], ["void"]) else names


def _function_at(text: str, marker: re.Match[str]) -> _Function:
    """Parse the function that this qualifier belongs to."""
    tokens, name, previous, parameters, body = _tokens(text, marker.end()), "", "", [], None
    declared = ""
    for token in tokens:
        if token[0] == "(":
            inside = _until_closed(tokens)
            if not name and previous not in NOT_NAMES:
                name, parameters = previous, _parameter_names([each[0] for each in inside])
                declared = LINE_MARKER.sub("", text[token.start() : (inside or [token])[-1].end()]).replace("\n", " ")
        elif token[0] in "{;":
            inside = _until_closed(tokens) if token[0] == "{" else []
            body = (token.end(), inside[-1].end()) if inside else None
            break
        previous = token[0]
    earlier = [token[0] for token in reversed(_before(text, marker.start()))]
    declaration = earlier[: next((at for at, token in enumerate(earlier) if token in ";{}"), None)]
    return _Function(name, parameters, declared, body, "template" in declaration)


def _callee(text: str, end: int) -> tuple[int, str]:
    """Return the start of the expression before a `<<<`, and the kernel's name."""
    brackets, angles, name, start, joined = 0, 0, "", end, True
    for token in reversed(_before(text, end)):
        word = token[0]
        if brackets or angles or (word in (">", ">>>", ")", "]") and joined):
            brackets += (word in _CLOSING) - (word in _OPENING)
            angles += 0 if brackets else _ANGLES.get(word, 0)  # inside brackets, `>` may compare
        elif word in ("::", ".", "->"):
            joined = True
        elif word.isidentifier() and joined and word not in ("return", "else", "do"):
            name, joined = name or word, False
        else:
            break
        start = token.start()
    return start, name


def _launcher(signature: str, tag: str) -> tuple[str, str]:
    """Return the text before and after a kernel that makes an asim::Launcher of it."""
    tagged = tag and f", ({{ struct {tag} {{}}; static_cast<{tag}*>(nullptr); }})"
    return f'::asim::Launcher("{signature}", [&](auto&... asim_arguments) {{ ', f"(asim_arguments...); }}{tagged})"


def _launch(text: str, chevrons: re.Match[str], kernels: dict[str, str], tag: str) -> list[tuple[int, int, str]]:
    start, name = _callee(text, chevrons.start())
    name = name or "".join(syntax.WORD.findall(text, start, chevrons.start())[:1])  # it is in brackets
    closing = re.compile(rf">>>(?=(?:\s|{LINE_MARKER.pattern})*\()", re.M).search(text, chevrons.end())
    if not name or closing is None:
        raise error_at(text, chevrons.start(), "a launch has the form kernel<<<blocks, bytes, stream>>>(arguments)")
    before, after = _launcher(kernels.get(name, f"{name}()"), tag)
    return [(start, start, before), (*chevrons.span(), f"{after}.over("), (*closing.span(), ")")]


def export_instance(source: RewrittenSource, instance: str) -> str:
    """Return C++ that exports one instance of a template kernel, such as `add<float>`."""
    path, _, arguments = instance.partition("<")
    scope, colons, name = (part.strip() for part in path.rpartition("::"))
    symbol = f"{scope}{colons}{KERNEL_PREFIX * (name in source.renamed)}{name}<{arguments}"
    return _export(symbol, instance + source.templates[name].removeprefix(name), 10**6, source.tells_types)


def _export(name: str, signature: str, number: int, tells_type: bool, declared: str = "") -> str:
    """Return C++ that exports a kernel to Python. `declared` tells it apart from other functions of its name."""
    model = f" void asim_model_{number}{declared.replace('__asim_workspace__', '')};" if declared else ""
    address = f"static_cast<decltype(&asim_model_{number})>(&{name})" if declared else f"&{name}"
    call = f'::asim::export_kernel<{address}, {int(tells_type)}>("{signature}", {address})'
    return f"{model} static const bool asim_export_{number} = {call};"


def _local_array(text: str, marker: re.Match[str]) -> list[tuple[int, int, str]]:
    """Place an array that is declared in one of the core's memories. See include/tensor_api/tensor.h."""
    if not (array := _ARRAY.match(text, marker.end())):
        return [(*marker.span(), "")]
    placed = "[]() -> uint64_t& { static thread_local uint64_t asim_placed; return asim_placed; }()"
    return [
        (*marker.span(), f"auto& {array[1]} = ::asim::array_in<"),
        (*array.span(1), ""),
        (array.end(), array.end(), f">(::AscendC::TPosition::{marker[1].removeprefix('in_')}, {placed})"),
    ]


def _is_quoted(text: str, position: int) -> bool:
    literals = _LITERALS.finditer(text, text.rfind("\n", 0, position) + 1, text.find("\n", position))
    return any(literal.start() <= position < literal.end() for literal in literals)


def _targets(text: str) -> Iterator[re.Match[str]]:
    return (found for found in _TARGET.finditer(text) if not _is_quoted(text, found.start()))


def _template_names(text: str, pieces: list[Piece]) -> list[tuple[int, int, str]]:
    """Let a call such as `ReduceSum<float>(tensor, ...)` find its function through its arguments' namespace.

    The vendor's compiler does that, as C++20 does. C++17 needs some template of that name to be visible.
    """
    own = "\n".join(text[piece.start : piece.end] for piece in pieces)
    ours = "".join(text[start:end] for start, end in header_spans(text))
    calls = {found[1] for found in _OUR_CALL.finditer(ours)}.intersection(_TEMPLATE_CALL.findall(own))
    calls -= {*_NOT_CALLED.findall(own), *_TYPE_NAME.findall(own), *_TYPE_NAME.findall(ours)}
    names = sorted(calls)
    first = next((token.start() for piece in pieces for token in _tokens(text, piece.start, piece.end)), 0)
    # No argument fits this template, so it never competes with a function of the user's.
    declarations = "struct Never; " + "".join(f"template <Never*> void {name}(); " for name in names)
    return [(first, first, f"namespace asim_names {{ {declarations}}} using namespace asim_names; ")] if names else []


def _is_c_library_name(name: str, text: str, pieces: list[Piece]) -> bool:
    for found in re.finditer(rf"{name}\b(?:\s*[(;])", text):
        before = text[text.rfind("\n", 0, found.start()) + 1 : found.start()]
        is_declared = re.search(r"\bextern [\w *]*[ *]$|\b__builtin_$", before)
        if is_declared and not any(piece.start <= found.start() < piece.end for piece in pieces):
            return True
    return False


def _renaming(name: str, text: str, pieces: list[Piece], is_template: bool) -> Iterator[tuple[int, int, str]]:
    """Rename a kernel where it is declared or launched. Any other use means the C library's."""
    for piece in pieces:
        for found in re.compile(rf"\b{name}\b").finditer(text, piece.start, piece.end):
            before = " ".join(token[0] for token in _before(text, found.start())[-30:])
            after = "".join(token[0] for token in itertools.islice(_tokens(text, found.end()), 2))
            is_declared = after.startswith("(") and re.search(
                r"\bvoid( __asim_\w+| \w+ ::)*$|__asim_kernel__[^;{}]*$", before
            )
            is_instance = is_template and after.startswith("<") and not re.search(r"(?:[sS]td ::|\.|->)$", before)
            if (is_declared or is_instance or after == "<<<") and not _is_quoted(text, found.start()):
                yield found.start(), found.end(), KERNEL_PREFIX + name


class _KernelTypes:
    """Collects what says which cores run each kernel, as C++ expressions of KernelMetaType."""

    def __init__(self, text: str, inferred: Mapping[str, str]) -> None:
        self._text, self._inferred = text, inferred
        self._qualified: dict[tuple[int, int] | str, str] = {}  # by body, or by name for a declaration
        self._macros: list[tuple[int, str, str]] = []

    def read(self, marker: re.Match[str]) -> tuple[int, int, str]:
        """Note a qualifier or a KERNEL_TASK_TYPE, and return the edit that removes it."""
        end, inside = marker.end(), ""
        if marker[1] in ("mix", "task_type"):
            opening, *_ = itertools.islice(tokens := _tokens(self._text, end), 1)
            closing = _until_closed(tokens)[-1]
            end, inside = closing.end(), self._text[opening.end() : closing.start()]
        if marker[1] == "task_type":
            kind, _, condition = inside.partition(",")
            if "TILING_KEY_VAR" not in condition:  # else the program has no key
                self._macros.append((end, kind, condition))
        else:
            function = _function_at(self._text, marker)
            self._qualified[function.body or function.name] = _QUALIFIER_TYPES[marker[1]].format(inside)
        return marker.start(), end, ""

    def choices(self, kernel: _Function, kernels: list[_Function]) -> list[tuple[str, str]]:
        """Return pairs of a condition and a type. The first that holds counts, and the last has no condition."""
        if qualified := self._qualified.get(kernel.body or "") or self._qualified.get(kernel.name):
            return [("", qualified)]

        def owner(position: int) -> _Function | None:
            return next((each for each in kernels if each.body and each.body[0] < position < each.body[1]), None)

        scopes = kernel, None  # its own body, and then the rest of the file
        macros = [(test, kind) for scope in scopes for at, kind, test in self._macros if owner(at) == scope]
        default = next((kind for condition, kind in macros if not condition), None)
        keyed = [(condition, kind) for condition, kind in macros if condition]
        return [*keyed, ("", default or self._inferred.get(kernel.name, "KERNEL_TYPE_MAX"))]


def _type_expression(choices: list[tuple[str, str]]) -> str:
    return "".join(f"({condition}) ? {kind} : " if condition else kind for condition, kind in choices)


def _workspace(function: _Function, position: int | None) -> str:
    """Return the code that sets a kernel's system workspace, if it has one."""
    if marked := _WORKSPACE.search(function.declared):
        return f" ::asim::set_workspace({marked[1]});"
    if position and len(function.parameters) >= -position and (name := function.parameters[position]):
        return f" ::asim::split_workspace({name});"
    return ""


def rewrite(text: str, program: Program) -> RewrittenSource:
    own, types = user_code(text), _KernelTypes(text, program.inferred)
    launches: list[re.Match[str]] = []
    kernels: list[_Function] = []
    edits = _template_names(text, own)
    defined: dict[str, list[_Function]] = collections.defaultdict(list)
    signatures: dict[str, str] = {}
    templates: dict[str, str] = {}
    vector_code: list[tuple[int, int]] = []
    for found in _targets(text):
        start, end = found.span()
        if found[0] == "<<<":
            if not text[:start].endswith("operator"):
                launches.append(found)
        elif not found[1]:
            if head := re.search(r"\b(?:int|int32_t|auto)\s+$", text[max(start - 40, 0) : start]):
                edits.append((start - len(head[0]), start - len(head[0]), '__attribute__((visibility("default"))) '))
        elif found[1] in ("kernel", "vector_function", "callee"):
            edits.append((start, end, ""))
            function = _function_at(text, found)
            kernels += [function] if found[1] == "kernel" else []
            if found[1] == "kernel" and function.name.isidentifier():  # else it specialises a template
                signatures[function.name] = function.signature
                defined[function.name] += [function] if function.body else []
                templates |= {function.name: function.signature} if function.is_template else {}
            if function.body and found[1] == "kernel":
                edits.append((function.body[0], function.body[0], _workspace(function, program.workspace)))
            elif found[1] == "vector_function" and function.body:
                edits.append((function.body[0], function.body[0], " ::asim::VectorScope asim_function;"))
            vector_code += [function.body] if function.body and found[1] != "kernel" else []
        elif found[1] == "scope":
            edits.append((start, end, ""))
            tokens = _tokens(text, end)
            if (brace := next(tokens, None)) and brace[0] == "{" and (inside := _until_closed(tokens)):
                vector_code.append((brace.end(), inside[-1].end()))
        elif found[1].startswith("in_"):
            edits += _local_array(text, found)
        elif found[1] in _PLAIN_QUALIFIERS:
            edits.append((start, end, ""))
        elif found[1] in (*_QUALIFIER_TYPES, "task_type"):
            edits.append(types.read(found))
        else:
            raise error_at(text, start, UNSUPPORTED[found[1]])

    chosen = {kernel.body: types.choices(kernel, kernels) for kernel in kernels if kernel.body}
    kinds = {kind.strip() for choices in chosen.values() for _, kind in choices}
    if any(_CUBE_MODE.search(text, piece.start, piece.end) for piece in own):  # see include/tikicpulib.h
        kinds.add("KERNEL_TYPE_MIX_AIC_1_2")
    tells_types = program.tells_types or bool(kinds - {"KERNEL_TYPE_MAX", "KERNEL_TYPE_AIV_ONLY"})
    for (start, _), choices in chosen.items() if tells_types else ():
        # The two spaces sort this before any other text that starts the body.
        edits.append((start, start, f"  if (::asim::tells_type({_type_expression(choices)})) return;"))
    for number, launch in enumerate(launches):
        edits += _launch(text, launch, signatures, f"asim_launch_{number}" if tells_types else "")

    tracked_to = 0
    for start, end in vector_code:
        if start >= tracked_to:  # else it is nested in the previous range
            edits += pointers.track(list(_tokens(text, start, end)), start)
            tracked_to = end
    renamed = [name for name in defined if name in program.renamed or _is_c_library_name(name, text, own)]
    for name in renamed:
        edits += _renaming(name, text, own, name in templates)
    templates = {name: signatures[name] for name, functions in defined.items() if any(f.is_template for f in functions)}
    plain = {name: functions for name, functions in defined.items() if functions and name not in templates}
    for number, (name, (function, *others)) in enumerate(plain.items()):
        if function.body and not others:
            symbol = KERNEL_PREFIX * (name in renamed) + name
            added = _export(symbol, function.signature, number, tells_types, function.declared)
            if name in program.launched:
                before, after = _launcher(function.signature, "asim_launch" * tells_types)
                model = f"&asim_model_{number}"
                added += launchers.definitions(name, model, len(function.parameters), before + symbol + after)
            edits.append((function.body[1], function.body[1], added))
    overloaded = [name for name, functions in plain.items() if len(functions) > 1]
    may_use_cube = not all(map(_VECTOR_TYPE.fullmatch, kinds))
    return RewrittenSource(
        syntax.edited(text, edits), {name: signatures[name] for name in plain}, templates, overloaded, text,
        tells_types, may_use_cube, renamed,
    )  # fmt: skip
