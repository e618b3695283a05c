"""Reads ONNX's graphs into a draft."""

from __future__ import annotations

import graphlib
from collections import ChainMap
from collections.abc import Mapping, Sequence

import numpy as np
from onnx import FunctionProto, GraphProto, NodeProto, TensorProto, ValueInfoProto

from ascend_sim.analysis.fix.draft import Body, Draft, Node
from ascend_sim.graph.ir import Type
from ascend_sim.graph.onnx import protos
from ascend_sim.graph.reference.schemas import plain_domain
from ascend_sim.graph.reference.typing_rules import host_type

FIRST_WITH_DEFAULTS = 4
"""Before this IR version, every initializer had to be an input too."""
_LISTED = {"value_float": np.float32, "value_floats": np.float32, "value_int": np.int64, "value_ints": np.int64}


def _in_order(nodes: list[Node]) -> list[Node]:
    made = {name: at for at, node in enumerate(nodes) for name in node.outputs}
    needs = {at: [made[name] for name in node.reads() if name in made] for at, node in enumerate(nodes)}
    if all(earlier < at for at, needed in needs.items() for earlier in needed):
        return nodes
    return [nodes[at] for at in graphlib.TopologicalSorter(needs).static_order()]


class _Reader:
    def __init__(self, draft: Draft, opsets: Mapping[str, int]) -> None:
        self._draft, self._opsets = draft, opsets

    def _declare(self, name: str, info: ValueInfoProto) -> None:
        self._draft.declared[name] = info.type
        if name not in self._draft.constants:
            found = protos.declared_type(info)
            self._draft.types[name] = found._replace(shape=found.shape and (None,) * len(found.shape))

    def _store(self, name: str, value: TensorProto | np.ndarray) -> None:
        is_array = isinstance(value, np.ndarray)
        self._draft.constants[name] = value
        self._draft.types[name] = Type.of(value) if is_array else Type(host_type(value.data_type), tuple(value.dims))  # type: ignore[union-attr]

    def _stores(self, node: Node) -> bool:
        """Make the value of a Constant node an initializer, which the parser takes in every case."""
        if node.op_type != "Constant" or node.domain or len(node.attributes) != 1:
            return False
        ((form, held),) = node.attributes.items()
        if form == "value":
            self._store(node.outputs[0], held.t)
        else:
            self._store(node.outputs[0], np.asarray(node.get(form), object if "string" in form else _LISTED.get(form)))
            self._draft.record(f"Stored a Constant's {form} as a tensor", node.origin)
        return True

    def _node(self, proto: NodeProto, name: str, scope: ChainMap[str, str]) -> Node:
        domain = plain_domain(proto.domain)
        inputs, outputs = (tuple(each and scope[each] for each in names) for names in (proto.input, proto.output))
        bodies = {a.name: self.graph(a.g, scope, f"{name}/{a.name}/") for a in proto.attribute if a.type == a.GRAPH}
        attributes = {a.name: a for a in proto.attribute if a.name not in bodies}
        own = self._draft.node_names.take(name)
        return Node(own, proto.op_type, self._opsets.get(domain, 0), inputs, outputs, attributes, name, domain, bodies)

    def graph(self, proto: GraphProto, outer: ChainMap[str, str], prefix: str = "") -> Body:
        """A node with no name gets the one that the importer gives it."""
        stored: dict[str, TensorProto | np.ndarray] = {tensor.name: tensor for tensor in proto.initializer}
        for sparse in proto.sparse_initializer:
            stored[sparse.values.name] = protos.to_array(sparse)
            self._draft.record("Stored the sparse initializers as dense ones")
        fed = [info.name for info in proto.input if info.name not in stored]
        made = [name for node in proto.node for name in node.output if name]
        own = {name: self._draft.value_names.take(name) for name in (*fed, *made, *stored)}
        scope = outer.new_child(own)
        for name, value in stored.items():
            self._store(own[name], value)
        for info in (*proto.value_info, *proto.output, *proto.input):
            if info.name in own:
                self._declare(own[info.name], info)
        nodes = [self._node(n, n.name or f"{prefix}{n.op_type}_{at}", scope) for at, n in enumerate(proto.node)]
        return Body(
            proto.name or "graph", tuple(own[name] for name in fed),
            tuple(_in_order([node for node in nodes if not self._stores(node)])),
            tuple(scope[info.name] for info in proto.output), tuple(info.type for info in proto.output),
        )  # fmt: skip


def read_graph(draft: Draft, graph: GraphProto, out_nodes: Sequence[str] = ()) -> None:
    """Fill an empty draft. The values that `out_nodes` name will keep their names."""
    inputs = {info.name for info in graph.input} - {tensor.name for tensor in graph.initializer}
    for name in inputs:  # the parser makes a node of each input
        draft.node_names.take(name)
    if draft.source.ir_version >= FIRST_WITH_DEFAULTS and (count := len(graph.input) - len(inputs)):
        draft.record(f"Made constants of the inputs that have a default value ({count:,})")
    if clashing := [node.name for node in graph.node if node.name in inputs]:
        draft.record("Renamed a node that has the name of an input", *clashing)
    body = _Reader(draft, draft.opsets).graph(graph, ChainMap())
    results = {f"{node.origin}:{at}": name for node in body.nodes for at, name in enumerate(node.outputs)}
    named = [results.get(entry, entry) for entry in out_nodes]
    pinned = [name for name in dict.fromkeys(named) if name in results.values() and name not in body.outputs]
    draft.graph = Body(body.name, body.inputs, body.nodes, (*body.outputs, *pinned), body.output_types)
    draft.output_names = (*(info.name for info in graph.output), *pinned)
    draft.output_nodes = {name: node.name for node in body.nodes for name in node.outputs if name in draft.output_names}


def read_function(draft: Draft, function: FunctionProto) -> Body:
    opsets = {plain_domain(entry.domain): entry.version for entry in function.opset_import}
    inputs, outputs = ([ValueInfoProto(name=name) for name in names] for names in (function.input, function.output))
    made = {name for node in function.node for name in node.output}
    graph = GraphProto(node=function.node, input=inputs)
    # A body lists all of an operator's outputs, but makes only those that the node uses.
    graph.output.extend(info if info.name in made else inputs[0] for info in outputs)
    changes, draft.changes = draft.changes, {}
    body = _Reader(draft, opsets).graph(graph, ChainMap(), "function/")
    draft.changes = changes
    return body
