"""Finds the device code that the vendor's compiler refuses. `chips/data/device_code.csv` says on which chips.

The source shows which functions are device code, and which keywords they use. `operations` supplies the types.
"""

from __future__ import annotations

import collections
import dataclasses
import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ascend_sim import chips
from ascend_sim.ascendc.building import diagnostics, syntax
from ascend_sim.ascendc.building.operations import Functions, Kind, Operation
from ascend_sim.errors import KernelWarning, SourceLine

KIND = "compiler-limit"

_TOKEN = re.compile(rf"(?m)^#.*|\n|{syntax.LITERAL}|\.?\d(?:[eEpP][+-]|[\w.'])*|\w+|::|->|<<|[-+*/<>=!]=|\S")
_DOUBLE_LITERAL = re.compile(r"(\d+\.\d*|\.\d+)([eE][+-]?\d+)?|\d+[eE][+-]?\d+")
_OPERATORS = frozenset(("+", "-", "*", "/", "+=", "-=", "*=", "/=", "<", ">", "<=", ">=", "==", "!="))
_KERNEL, _VECTOR_FUNCTION = "__asim_kernel__", "__asim_vector_function__"
_VECTOR_CODE = frozenset((_VECTOR_FUNCTION, "__asim_callee__"))
_DEVICE_CODE = frozenset((_KERNEL, "__asim_device__", "__asim_shared__", *_VECTOR_CODE))
_CLASS_KEYS = frozenset(("class", "struct", "union", "enum"))
_COMPILE_TIME = frozenset(("using", "typedef", "constexpr", "static_assert"))
_NOT_NAMES = (*syntax.NOT_NAMES, "noexcept", "__asim_task_type__")
_KEYWORDS = {
    "throw": "exception", "try": "exception", "typeid": "rtti", "dynamic_cast": "rtti", "new": "heap", "delete": "heap"
}  # fmt: skip
_STANDARD_OBJECTS = {
    "file-io": re.compile(r"[io]?fstream|cout|cerr|clog|cin"),
    "standard-library": re.compile(
        r"vector|deque|(forward_)?list|(unordered_)?(multi)?(map|set)|(priority_)?queue|stack|string|[io]?stringstream|"
        r"array|pair|tuple|function|(unique|shared)_ptr"
    ),
}
_LIBRARY_CALLS = {
    None: re.compile(r"__\w+|printf|sqrt|abs|move|forward"),  # built in, or no more than a cast
    "heap": re.compile(r"malloc|calloc|realloc|free|aligned_alloc|posix_memalign"),
    "file-io": re.compile(r"f(open|close|read|write|printf|scanf|puts|gets|flush|seek)|open|close|read|write"),
}
# These match symbols. asim/numbers.h and asim/tensors.h define the functions.
_HALF, _BFLOAT16 = "ILi5ELi10E", "ILi8ELi7E"
_SMALL_ARITHMETIC = re.compile(r"_ZN4asim10arithmetic|_ZNK?4asim(5Float|7Element)I.*E(pL|mI|mL|dV)I")
_HALF_NEGATION = re.compile(rf"_ZNK4asim5Float{_HALF}Lb\dEEngEv")
_MINUS_VARIABLE = re.compile(r"- (?!(\( )?(half |static_cast |std |[A-Z\d]))")  # clang++ does not fold `-half(1)`
_SMALL_CONSTRUCTOR = re.compile(r"_ZN4asim5Float(ILi\dELi\d+E)Lb\dEEC2I(.*)")
_BFLOAT16_TO_FLOAT = re.compile(rf"_ZNK4asim(5Float|7ElementI.*){_BFLOAT16}.*Ecv(?!S\w*_Ev|T0_Ev)")
_NOT_THE_USERS = re.compile(r"_Z+N?K?(4asim|St)")  # g++ may give these the line of a template argument
# The vendor's own operators divide by unsigned variables, so only a cast that is written out counts.
_CAST_TYPE = r"(?:float|u\w+_t|unsigned(?: \w+)?|size_t|bool)"
_WRITTEN_CAST = re.compile(rf"(?:\( {_CAST_TYPE} \)|\b{_CAST_TYPE} (?:> )?\() (?!(?:- )?[\d.])")
_SOURCE_TYPES = dict.fromkeys("bhtjmy", "unsigned-cast") | {"d": "double"}


class Violation(NamedTuple):
    rule: str
    file: str
    line: int


class _Token(NamedTuple):
    word: str
    place: SourceLine


@dataclasses.dataclass
class _Function:
    name: str
    """Empty for an operator or a lambda."""
    qualifiers: set[str]
    parameters: list[_Token]
    tokens: list[_Token]
    owner: _Class | None

    @property
    def is_device(self) -> bool:
        return not self.qualifiers.isdisjoint(_DEVICE_CODE)

    def is_named_in(self, symbol: str) -> bool:
        if not self.name:
            return not re.match(r"_ZN.*[CD]2[EI]", symbol)  # it is not an implicit constructor on the same line
        names = self.name, diagnostics.KERNEL_PREFIX + self.name
        return any(symbol == name or f"{len(name)}{name}" in symbol for name in names) or bool(
            re.search(rf"asim_specialised_\d+_{self.name}", symbol)
        )


@dataclasses.dataclass
class _Class:
    name: str
    virtuals: list[SourceLine]


def _tokens(text: str) -> Iterator[_Token]:
    for file, line, start, end in diagnostics.user_code(text):
        for found in _TOKEN.finditer(text, start, end):
            if found[0][0] not in "#\n":
                yield _Token(found[0], SourceLine(file, line))
            line += found[0].count("\n")


def _group_end(tokens: Sequence[_Token], start: int) -> int:
    depth = 0
    for at in range(start, len(tokens)):
        depth += (tokens[at].word in ("(", "[", "{")) - (tokens[at].word in (")", "]", "}"))
        if not depth:
            return at + 1
    return len(tokens)


def _outline(tokens: list[_Token]) -> tuple[list[_Function], list[_Class]]:
    """Return the functions that are declared or defined outside other functions, and the classes."""
    functions, classes = [], []
    scopes: list[_Class | None] = [None]
    at = 0
    while at < len(tokens):
        start, angles, words = at, 0, [""]  # the declaration's words outside all brackets
        name, parameters, has_initialisers = "", None, False
        while at < len(tokens) and (word := tokens[at].word) not in (";", "}"):
            is_value = "=" in words and parameters is None
            if word == "{" and not is_value and not (has_initialisers and tokens[at - 1].word not in (")", "}")):
                break
            end = _group_end(tokens, at) if word in ("(", "[", "{") else at + 1
            if word == "(" and not angles and parameters is None and words[-1] not in _NOT_NAMES:
                name, parameters = "" if {"operator", "="} & set(words) else words[-1], tokens[at + 1 : end - 1]
            elif word in ("<", ">") and "operator" not in words:
                angles += 1 if word == "<" else -1
            elif not angles:
                words.append(word)
                has_initialisers |= word == ":" and parameters is not None
            at = end
        ending = tokens[at].word if at < len(tokens) else ";"
        virtuals = [token.place for token in tokens[start:at] if token.word == "virtual"]
        at = _group_end(tokens, at) if ending == "{" and parameters is not None else at + 1
        if parameters is not None:
            if name or "operator" in words or not _DEVICE_CODE.isdisjoint(words):
                functions.append(_Function(name, set(words), parameters, tokens[start:at], scopes[-1]))
            if scopes[-1]:
                scopes[-1].virtuals += virtuals
        elif ending == "{" and not _CLASS_KEYS.isdisjoint(words):
            head = words[max(words.index(key) for key in _CLASS_KEYS.intersection(words)) :]
            head = head[: head.index(":")] if ":" in head else head
            classes.append(_Class([each for each in head if each != "final"][-1], virtuals))
            scopes.append(classes[-1])
        elif ending == "{":
            scopes.append(None)
        if ending == "}" and len(scopes) > 1:
            scopes.pop()
    return functions, classes


def _inherit_qualifiers(functions: list[_Function]) -> None:
    """A definition need not repeat the qualifiers of its declaration."""
    declared = {(each.name, len(each.parameters)): each for each in functions if each.tokens[-1].word == ";"}
    for function in functions:
        earlier = declared.get((function.name, len(function.parameters)))
        if (
            earlier
            and not function.is_device
            and (earlier.owner.name in function.qualifiers if earlier.owner else True)
        ):
            function.qualifiers |= earlier.qualifiers & _DEVICE_CODE


def _statements(tokens: list[_Token]) -> dict[SourceLine, list[str]]:
    """Return the words of the statements that touch each line."""
    words: dict[SourceLine, list[str]] = collections.defaultdict(list)
    start = 0
    for end, token in enumerate(tokens, 1):
        if token.word in (";", "{", "}"):
            for place in {each.place for each in tokens[start:end]}:
                words[place] += [each.word for each in tokens[start:end]]
            start = end
    return words


def _word_rules(function: _Function, uses_std: bool, own_names: set[str]) -> Iterator[tuple[str, SourceLine]]:
    words = ["", "", *(token.word for token in function.tokens), ""]
    variables = {word for word, after in itertools.pairwise(words) if after in ("=", ",", ";", ")", "[")}
    for token, scope, before, after in zip(function.tokens, words, words[1:], words[3:], strict=False):
        word = token.word
        if (
            word in _KEYWORDS
            and before != "operator"
            and after not in (";" * (word == "delete"), "(" * (word == "new"))
        ):
            yield _KEYWORDS[word], token.place  # but not `= delete;`, or a placement new
        is_bare = uses_std and before not in ("::", ".", "->") and word not in own_names and word not in variables
        if (scope, before) == ("std", "::") or (is_bare and (after in ("<", "<<") or word == "string")):
            yield from ((rule, token.place) for rule, names in _STANDARD_OBJECTS.items() if names.fullmatch(word))


def _reference_parameters(function: _Function) -> Iterator[SourceLine]:
    depth, has_default = 0, False
    for word, place in function.parameters:
        depth += (word in ("(", "<", "[")) - (word in (")", ">", "]"))
        has_default = word == "=" or (has_default and word != ",")
        if word == "&" and not depth and not has_default:
            yield place


def _double_operands(words: list[str]) -> set[float]:
    """Return the magnitudes that a double literal beside an operator may have become."""
    values, padded = set(), ["", "", *words, ""]
    for earlier, before, word, after in zip(padded, padded[1:], padded[2:], padded[3:], strict=False):
        if _DOUBLE_LITERAL.fullmatch(word) and before != ")":
            is_sign = before in ("-", "+") and earlier in ("(", ",", "=", "?", ":")
            if after in _OPERATORS or (before in _OPERATORS and not is_sign):
                values.add(float(word))
            if before in ("/", "/=") and float(word) and not earlier[:1].isdigit():
                values.add(1 / float(word))
    return values - {float(word[:-1]) for word in words if word[-1] in "fF" and _DOUBLE_LITERAL.fullmatch(word[:-1])}


def _small_float_rule(call: Operation) -> str | None:
    symbol = call.callee
    if _SMALL_ARITHMETIC.match(symbol):
        return "bfloat16" if _BFLOAT16 in symbol else "half" if _HALF in symbol else None
    if (made := _SMALL_CONSTRUCTOR.match(symbol)) and not call.constants[-1]:
        return "bfloat16" if _BFLOAT16 in symbol else _SOURCE_TYPES.get(made[2][0])
    return "bfloat16" if _BFLOAT16_TO_FLOAT.match(symbol) else None


def _library_rule(symbol: str, words: list[str]) -> str | None:
    """Judge a call of a function that the user did not write: one of C's, of `std`, or of ACL."""
    mangled = re.match(r"_Z(?:St(\d+)|(\d+)(?=acl))", symbol)
    plain = re.sub("^(?:__builtin|asim)_", "", symbol)  # asim/byte_copies.h renames memcpy and memmove
    name = symbol[mangled.end() :][: int(mangled[1] or mangled[2])] if mangled else plain
    if name not in words or any(word == "Std" or word.startswith("asim_") for word in words):
        return None  # the call is the compiler's, AscendC::Std's, or one of our macros'
    default = "standard-library" if symbol.startswith("_ZSt") else "host-call"
    return next((rule for rule, names in _LIBRARY_CALLS.items() if names.fullmatch(name)), default)


class _Program:
    def __init__(self, text: str, code: Functions) -> None:
        self._tokens, self._code = list(_tokens(text)), code
        self._functions, self._classes = _outline(self._tokens)
        _inherit_qualifiers(self._functions)
        self._statements = _statements(self._tokens)
        on_line = collections.defaultdict(list)
        for function in self._functions:
            for place in {token.place for token in function.tokens}:
                on_line[place].append(function)
        self._sources: dict[str, _Function] = {}
        for symbol, operations in code.items():
            nearby = (function for operation in operations for function in on_line[operation.place])
            source = next((function for function in nearby if function.is_named_in(symbol)), None)
            if source and not _NOT_THE_USERS.match(symbol):
                self._sources[symbol] = source

    def _written(self) -> Iterator[tuple[str, SourceLine]]:
        """What the words alone show."""
        device = [function for function in self._functions if function.is_device]
        uses_std = " using namespace std ; " in " ".join(["", *(token.word for token in self._tokens), ""])
        own_names = {each.name for each in self._functions} | {each.name for each in self._classes}
        for function in device:
            for rule, place in _word_rules(function, uses_std, own_names):
                if rule != "standard-library" or _COMPILE_TIME.isdisjoint(self._statements[place]):
                    yield rule, place
            if function.qualifiers & {_KERNEL, _VECTOR_FUNCTION}:
                rule = "kernel-reference" if _KERNEL in function.qualifiers else "vector-reference"
                yield from ((rule, place) for place in _reference_parameters(function))
        used = {token.word for function in device for token in function.tokens}
        for each in self._classes:
            if each.name in used or any(function.owner is each for function in device):
                yield from (("virtual", place) for place in each.virtuals)

    def _run_time_calls(self, symbol: str) -> Iterator[Operation]:
        """The calls of the user's device functions, but for those that fold to a constant."""
        for call in self._code[symbol]:
            callee = self._sources.get(call.callee)
            if callee and callee.is_device and not ("constexpr" in callee.qualifiers and all(call.constants)):
                yield call

    def _reached(self, symbols: list[str]) -> set[str]:
        reached = set(symbols)
        while symbols:
            symbols = [
                call.callee for each in symbols for call in self._run_time_calls(each) if call.callee not in reached
            ]
            reached.update(symbols)
        return reached

    def _call_rule(self, symbol: str, call: Operation) -> str | None:
        caller, callee = self._sources[symbol], self._sources.get(call.callee)
        if _HALF_NEGATION.match(call.callee):
            return "half" if _MINUS_VARIABLE.search(" ".join(self._statements[call.place])) else None
        if callee is None:
            return _small_float_rule(call) or _library_rule(call.callee, self._statements[call.place])
        if callee.is_device and call in self._run_time_calls(symbol) and symbol in self._reached([call.callee]):
            return "recursion"
        is_local = call.callee.startswith("_ZZ")  # a lambda, or a method of a class inside `callee`
        if is_local or callee.qualifiers & {"constexpr", "default"}:
            return None
        if not callee.is_device or _KERNEL in callee.qualifiers:
            return "kernel-call" if callee.is_device else "host-call"
        is_scalar = callee.qualifiers.isdisjoint({*_VECTOR_CODE, "__asim_shared__"})
        return "vector-call" if caller.qualifiers & _VECTOR_CODE and is_scalar else None

    def _compiled(self, symbol: str) -> Iterator[tuple[str | None, SourceLine]]:
        """What only the types show."""
        operations = self._code[symbol]
        # C's `sqrt` makes a double of a float here, and the vendor's built-in does not.
        calls_c = any(re.fullmatch(r"(__builtin_|llvm\.)?(sqrt|fabs)(\.f64)?", each.callee) for each in operations)
        for operation in operations:
            kind, words = operation.kind, self._statements[operation.place]
            if kind is Kind.CALL:
                yield self._call_rule(symbol, operation), operation.place
            elif kind is Kind.UNSIGNED_CAST and _WRITTEN_CAST.search(" ".join(words)):
                yield "unsigned-cast", operation.place
            elif (kind is Kind.FLOAT_CONSTANT and abs(operation.value) in _double_operands(words)) or (
                kind is Kind.DOUBLE and (not calls_c or "double" in words or _double_operands(words))
            ):
                yield "double", operation.place

    def violations(self) -> list[Violation]:
        roots = [name for name, each in self._sources.items() if each.is_device and "constexpr" not in each.qualifiers]
        found = [*self._written(), *(each for symbol in self._reached(roots) for each in self._compiled(symbol))]
        return sorted({Violation(rule, *place) for rule, place in found if rule}, key=lambda each: (each[1:], each))


def violations(preprocessed: str, code: Functions) -> list[Violation]:
    """Return the uses of every limit, whichever chips have it."""
    return _Program(preprocessed, code).violations()


@functools.cache
def _limits() -> dict[str, dict[str, str]]:
    return {row["rule"]: row for row in chips.read_table("device_code.csv")}


def warning(violation: Violation, chip: chips.Chip) -> KernelWarning | None:
    """Return None if this chip does not have the limit."""
    limit, place = _limits()[violation.rule], SourceLine(violation.file, violation.line)
    if chip.family.instruction_set not in limit["instruction_sets"].split():
        return None
    cause = diagnostics.quoted(f"{KIND}: the vendor's compiler for {chip.name} refuses {limit['refused']}", *place)
    return KernelWarning(f"{cause}\nFix: {limit['fix']}", KIND, None, (place,))
