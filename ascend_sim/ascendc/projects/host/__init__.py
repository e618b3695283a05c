"""An operator's host half: its definition, and its dtype, shape and tiling functions."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ascend_sim.ascendc.projects.folder import Folder
from ascend_sim.ascendc.projects.host import definitions, linking, process
from ascend_sim.ascendc.projects.host.process import Word
from ascend_sim.ascendc.projects.records import HostTiling, Node, Shape, Tensors
from ascend_sim.chips import Chip
from ascend_sim.errors import invalid_argument

_ByPort = tuple[tuple[Any, ...], ...]
_MAX_RANK = 25  # of gert::Shape
_ELEMENTS = {"bool": np.bool_, "int": np.int64, "float": np.float32}
_SUBJECTS = {
    "infer_dtypes": "the dtype function",
    "infer_shapes": "the shape function",
    "infer_ranges": "the shape range function",
    "tile": "the tiling function",
}


def _tensor_words(ports: Tensors) -> Iterator[Word]:
    yield from (len(ports), sum(map(len, ports)))
    for tensors in ports:
        yield len(tensors)
        for tensor in tensors:
            origin_shape, origin_format = tensor.origin or (tensor.shape, tensor.format)
            if (rank := max(len(origin_shape), len(tensor.shape))) > _MAX_RANK:
                raise invalid_argument(f"an operator's tensor can have at most {_MAX_RANK} axes, not {rank}")
            yield from (tensor.dtype, origin_format, tensor.format)
            yield from (len(origin_shape), *origin_shape, len(tensor.shape), *tensor.shape, tensor.data)


def _attribute_words(kind: str, value: Any) -> Iterator[Word]:
    """A list of lists is its length and its rows. Anything else is laid out here, as the C++ will read it."""
    element = kind.removeprefix("list_")
    if value is None:
        yield from (None, None)
    elif element.startswith("list_"):
        yield len(value)
        for row in value:
            yield from _attribute_words(element, row)
    elif kind == "string":
        yield from (None, value.encode())
    else:
        header = struct.pack("2q", len(value), len(value)) if kind != element else b""
        with np.errstate(over="ignore"):
            data = np.array(value, _ELEMENTS[element]).tobytes()
        yield from (None, header + data)


def _by_port(values: Iterable[Any], ports: Tensors) -> _ByPort:
    rest = iter(values)
    return tuple(tuple(itertools.islice(rest, len(tensors))) for tensors in ports)


class HostHalf:
    """It is built, or found in the cache, at once. `flags` are for the compiler."""

    def __init__(self, folder: Folder, chip: Chip, flags: Sequence[str] = ()) -> None:
        self._chip = chip
        self._program, (notes, classes) = linking.build(folder, chip, flags)
        self._operators = definitions.read(notes, folder.host_sources(chip), chip)
        self._structs, self._registered = definitions.tiling_structs(classes)
        self.definitions = {op_type: operator.definition for op_type, operator in self._operators.items()}

    def _call(self, request: str, op_type: str, node: Node) -> process.Outcome | None:
        operator = self._operators[op_type]
        if request not in operator.functions:
            return None
        given = list(zip((each.kind for each in operator.definition.attributes), node.attributes, strict=True))
        given += [(each.kind, each.default) for each in operator.private_attributes]
        words = [request.encode(), op_type.encode(), *_tensor_words(node.inputs), *_tensor_words(node.outputs)]
        words += [len(given), *(word for kind, value in given for word in _attribute_words(kind, value))]
        return process.call(self._program, self._chip, f"{_SUBJECTS[request]} of {op_type}", words)

    def _infer(self, request: str, op_type: str, node: Node, followed: dict[int, int], field: str) -> _ByPort | None:
        """Ask the operator's function. If it has none, each output must follow an input."""
        if outcome := self._call(request, op_type, node):
            return _by_port((tuple(each) if isinstance(each, list) else each for each in outcome.answer), node.outputs)
        leaders = [node.inputs[followed[at]] if at in followed else () for at in range(len(node.outputs))]
        if not all(leaders):
            return None
        return tuple(
            tuple(getattr(leader[min(at, len(leader) - 1)], field) for at in range(len(tensors)))
            for leader, tensors in zip(leaders, node.outputs, strict=True)
        )

    def infer_dtypes(self, op_type: str, node: Node) -> tuple[tuple[int, ...], ...] | None:
        return self._infer("infer_dtypes", op_type, node, self._operators[op_type].dtypes_followed, "dtype")

    def infer_shapes(self, op_type: str, node: Node) -> tuple[tuple[Shape, ...], ...] | None:
        return self._infer("infer_shapes", op_type, node, self._operators[op_type].shapes_followed, "shape")

    def infer_largest_shapes(self, op_type: str, node: Node) -> tuple[tuple[Shape, ...], ...] | None:
        """Return the upper ends of the outputs' ranges."""
        outcome = self._call("infer_ranges", op_type, node)
        return outcome and _by_port(map(tuple, outcome.answer), node.outputs)

    def tile(self, op_type: str, node: Node) -> HostTiling:
        if (outcome := self._call("tile", op_type, node)) is None:
            raise invalid_argument(
                f"{op_type} has no tiling function for {self._chip.name}. If it is in another operator's folder, add "
                "the repository to include_dirs"
            )
        data, key, blocks, workspaces = outcome.answer
        return HostTiling(
            bytes.fromhex(data), key, blocks, tuple(workspaces), self._structs, self._registered, outcome.log
        )
