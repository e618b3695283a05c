"""Rewrites preprocessed Ascend C as C++: launches, and the qualifier markers left by asim/prelude.h.

Line numbers are preserved, so compiler errors and checker findings point at the user's source.
"""

from __future__ import annotations

import collections
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from ascend_sim.ascendc import pointers
from ascend_sim.ascendc.diagnostics import KERNEL_PREFIX, LINE_MARKER, UNSUPPORTED, error_at, marked_file, user_files

LITERAL = r"""R"(?P<edge>\w*)\((?s:.*?)\)(?P=edge)"|"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])+'"""
_TOKEN = re.compile(rf"(?m)^#.*|{LITERAL}|\w+|::|->|>>>|<<|<=|\S")
_TARGET = re.compile(r"<<<|__asim_(\w+)__|main\s*\(")
_LITERALS = re.compile(rf"(?m)^#.*|{LITERAL}")
_WORKSPACE = re.compile(r"__asim_workspace__[^,()=]*\*[\w\s]*?(\w+)\s*[,)=]")
_OPENING, _CLOSING = "([{", ")]}"
_ANGLES = {">": 1, ">>>": 3, "<": -1}
_NOT_NAMES = ("__attribute__", "decltype", "alignas", "__asim_mix__")
_LOOK_BACK = 2000
_PLAIN_QUALIFIERS = ("workspace", "device", "shared")
_TEMPLATE_CALL = re.compile(r"(?<![\w:.])(?<!->)([A-Z]\w+)\s*<[^;{}]*?>\s*\(")


class RewrittenSource(NamedTuple):
    text: str
    templates: dict[str, str]
    """The signature of each template kernel, by name."""
    overloaded: list[str]
    """Overloaded kernel names, which Python cannot tell apart."""
    original: str
    """The preprocessed text, with its markers."""


class UserCode(NamedTuple):
    """A run of preprocessed text from one of the user's files."""

    file: str
    line: int
    start: int
    end: int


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


def user_code(text: str) -> list[UserCode]:
    files, markers = user_files(text), list(LINE_MARKER.finditer(text))
    ends = [*(marker.start() for marker in markers[1:]), len(text)]
    return [
        UserCode(file, int(marker[1]), marker.end(), end)
        for marker, end in zip(markers, ends, strict=True)
        if (file := marked_file(marker[2])) in files
    ]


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
            if not name and previous not in _NOT_NAMES:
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


def _launch(text: str, chevrons: re.Match[str], kernels: dict[str, str]) -> list[tuple[int, int, str]]:
    start, name = _callee(text, chevrons.start())
    closing = re.compile(rf">>>(?=(?:\s|{LINE_MARKER.pattern})*\()", re.M).search(text, chevrons.end())
    if not name or closing is None:
        raise error_at(text, chevrons.start(), "a launch has the form kernel<<<blocks, bytes, stream>>>(arguments)")
    return [
        (start, start, f'::asim::Launcher("{kernels.get(name, f"{name}()")}", [&](auto&... asim_arguments) {{ '),
        (*chevrons.span(), "(asim_arguments...); }).over("),
        (*closing.span(), ")"),
    ]


def export(name: str, signature: str, number: int, declared: str = "") -> str:
    """Return C++ that exports a kernel to Python. `declared` tells it apart from other functions of its name."""
    model = f" void asim_model_{number}{declared.replace('__asim_workspace__', '')};" if declared else ""
    address = f"static_cast<decltype(&asim_model_{number})>(&{name})" if declared else f"&{name}"
    call = f'::asim::export_kernel<{address}>("{signature}", {address})'
    return f"{model} static const bool asim_export_{number} = {call};"


def _is_quoted(text: str, position: int) -> bool:
    literals = _LITERALS.finditer(text, text.rfind("\n", 0, position) + 1, text.find("\n", position))
    return any(literal.start() <= position < literal.end() for literal in literals)


def _targets(text: str) -> Iterator[re.Match[str]]:
    return (found for found in _TARGET.finditer(text) if not _is_quoted(text, found.start()))


def _template_names(text: str, pieces: list[UserCode]) -> list[tuple[int, int, str]]:
    """Let a call such as `ReduceSum<float>(tensor, ...)` find its function through its arguments' namespace.

    The vendor's compiler does that, as C++20 does. C++17 needs some template of that name to be visible.
    """
    own = "\n".join(text[piece.start : piece.end] for piece in pieces)
    names = [
        name
        for name in sorted(set(_TEMPLATE_CALL.findall(own)))
        if re.search(rf" {name}\([^;]*?::asim::Site site", text)
        and not re.search(rf"\b{name}\b(?!\s*[<(])", own)
        and not re.search(rf"(?:class|struct|using) {name}\b", text)
    ]
    first = next((token.start() for piece in pieces for token in _tokens(text, piece.start, piece.end)), 0)
    # No argument fits this template, so it never competes with a function of the user's.
    declarations = "struct Never; " + "".join(f"template <Never*> void {name}(); " for name in names)
    return [(first, first, f"namespace asim_names {{ {declarations}}} using namespace asim_names; ")] if names else []


def _is_c_library_name(name: str, text: str, pieces: list[UserCode]) -> bool:
    for found in re.finditer(rf"{name}\b(?:\s*[(;])", text):
        before = text[text.rfind("\n", 0, found.start()) + 1 : found.start()]
        is_declared = re.search(r"\bextern [\w *]*[ *]$|\b__builtin_$", before)
        if is_declared and not any(piece.start <= found.start() < piece.end for piece in pieces):
            return True
    return False


def _renaming(name: str, text: str, pieces: list[UserCode]) -> Iterator[tuple[int, int, str]]:
    """Rename a kernel where it is declared or launched. Any other use means the C library's."""
    for piece in pieces:
        for found in re.compile(rf"\b{name}\b").finditer(text, piece.start, piece.end):
            before = " ".join(token[0] for token in _before(text, found.start())[-30:])
            after = "".join(token[0] for token in itertools.islice(_tokens(text, found.end()), 2))
            is_declared = after.startswith("(") and re.search(
                r"\bvoid( __asim_\w+| \w+ ::)*$|__asim_kernel__[^;{}]*$", before
            )
            if (is_declared or after == "<<<") and not _is_quoted(text, found.start()):
                yield found.start(), found.end(), KERNEL_PREFIX + name


def rewrite(text: str) -> RewrittenSource:
    own = user_code(text)
    edits = _template_names(text, own)
    defined: dict[str, list[_Function]] = collections.defaultdict(list)
    signatures: dict[str, str] = {}
    vector_code: list[tuple[int, int]] = []
    for found in _targets(text):
        start, end = found.span()
        if found[0] == "<<<":
            if not text[:start].endswith("operator"):
                edits += _launch(text, found, signatures)
        elif not found[1]:
            if head := re.search(r"\b(?:int|int32_t|auto)\s+$", text[max(start - 40, 0) : start]):
                edits.append((start - len(head[0]), start - len(head[0]), '__attribute__((visibility("default"))) '))
        elif found[1] in ("kernel", "vector_function", "callee"):
            edits.append((start, end, ""))
            function = _function_at(text, found)
            if found[1] == "kernel" and function.name.isidentifier():  # else it specialises a template
                signatures[function.name] = function.signature
                defined[function.name] += [function] if function.body else []
            if function.body and (workspace := _WORKSPACE.search(function.declared)):
                edits.append((function.body[0], function.body[0], f" ::asim::set_workspace({workspace[1]});"))
            elif found[1] == "vector_function" and function.body:
                edits.append((function.body[0], function.body[0], " ::asim::VectorScope asim_function;"))
            vector_code += [function.body] if function.body and found[1] != "kernel" else []
        elif found[1] == "scope":
            edits.append((start, end, ""))
            tokens = _tokens(text, end)
            if (brace := next(tokens, None)) and brace[0] == "{" and (inside := _until_closed(tokens)):
                vector_code.append((brace.end(), inside[-1].end()))
        elif found[1] in _PLAIN_QUALIFIERS:
            edits.append((start, end, ""))
        elif vector_only := re.compile(r"__asim_mix__\(\s*0\s*\)").match(text, start):
            edits.append((*vector_only.span(), ""))
        else:
            raise error_at(text, start, UNSUPPORTED["cube" if found[1] == "mix" else found[1]])

    tracked_to = 0
    for start, end in vector_code:
        if start >= tracked_to:  # else it is nested in the previous range
            edits += pointers.track(list(_tokens(text, start, end)), start)
            tracked_to = end
    for number, (name, functions) in enumerate(defined.items()):
        symbol = name
        if functions and not any(each.is_template for each in functions) and _is_c_library_name(name, text, own):
            symbol = KERNEL_PREFIX + name
            edits += _renaming(name, text, own)
        if len(functions) == 1 and not functions[0].is_template and functions[0].body:
            end = functions[0].body[1]
            edits.append((end, end, export(symbol, functions[0].signature, number, functions[0].declared)))
    pieces, done = [], 0
    for start, end, replacement in sorted(edits):
        pieces += [text[done:start], replacement]
        done = end
    templates = {name: signatures[name] for name, functions in defined.items() if any(f.is_template for f in functions)}
    overloaded = [name for name, functions in defined.items() if len(functions) > 1 and name not in templates]
    return RewrittenSource("".join(pieces) + text[done:], templates, overloaded, text)
