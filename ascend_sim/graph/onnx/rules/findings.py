"""Applies the parser's rules to a model."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto, defs

from ascend_sim.graph.ir import DEFAULT_DOMAIN, Graph, Node
from ascend_sim.graph.onnx import registry
from ascend_sim.graph.onnx.rules import table
from ascend_sim.graph.onnx.rules.conditions import holds
from ascend_sim.graph.onnx.rules.forms import Form, form_of
from ascend_sim.graph.onnx.rules.operands import TypedForm
from ascend_sim.graph.onnx.rules.table import MODEL_RULES, OPSETS, Rule
from ascend_sim.graph.reference.signatures import onnxruntime
from ascend_sim.profiling.reporting.terminal import counted

_MAX_NAMES = 3
_TYPE_NAMES = {number: name for name, number in TensorProto.DataType.items()}


class Finding(NamedTuple):
    """A rule that a model meets."""

    rule: Rule
    cause: str
    nodes: tuple[str, ...] = ()
    subject: str = ""
    """The operator, after its domain unless that is ONNX's. For a model, its opset or a domain that no node uses."""

    @property
    def is_blocker(self) -> bool:
        return self.rule.effect == "refuses" and not self.rule.until

    @property
    def concerns_runs(self) -> bool:
        """Whether a run's profile carries the note too."""
        return self.rule.effect == "drops" or self.rule is MODEL_RULES["opset"]

    @property
    def note(self) -> str:
        release = f"with CANN {self.rule.until} or older, " if self.rule.until else ""
        names = ", ".join(self.nodes[:_MAX_NAMES]) + ", ..." * (len(self.nodes) > _MAX_NAMES)
        return release + self.cause + (f" ({counted(len(self.nodes), 'node')}: {names})" if names else "")


def _model_finding(rule: str, *nodes: str, subject: str = "", **fields: object) -> Finding:
    return Finding(MODEL_RULES[rule], MODEL_RULES[rule].message.format(**fields), nodes, subject)


def _node_finding(rule: Rule, form: Form) -> Finding:
    verb = "" if rule.effect == "warns" else f"{rule.effect} "
    cause = f"{form.op_type}: the vendor's converter {verb}{rule.message.format_map(form.attributes)}"
    return Finding(rule, cause, (form.name,), form.op_type)


def _graphs(graph: GraphProto, prefix: str = "") -> Iterator[tuple[GraphProto, list[tuple[str, NodeProto]]]]:
    """Yield a graph and its bodies, each with its nodes under the names that the importer gives them."""
    named = [(str(node.name or f"{prefix}{node.op_type}_{at}"), node) for at, node in enumerate(graph.node)]
    yield graph, named
    for name, node in named:
        for attribute in node.attribute:
            if attribute.type == AttributeProto.GRAPH:
                yield from _graphs(attribute.g, f"{name}/{attribute.name}/")


def _fed(graph: GraphProto) -> set[str]:
    return {info.name for info in graph.input} - {tensor.name for tensor in graph.initializer}


def _from_data(fed: set[str], nodes: Iterable[NodeProto]) -> tuple[set[str], set[str]]:
    """Find the values that depend on the values of the model's inputs, and the values that nodes read."""
    results: dict[str, list[str]] = defaultdict(list)
    for node in nodes:
        made = [] if node.op_type in ("Shape", "Size") else node.output
        for name in node.input[:1] if node.op_type == "CastLike" else node.input:
            results[name] += made
    results.pop("", None)
    found, waiting = set(fed), list(fed)
    while waiting:
        new = set(results.get(waiting.pop(), ())) - found - {""}
        found |= new
        waiting += new
    return found, set(results)


def _input_findings(graph: GraphProto) -> Iterator[Finding]:
    if not graph.input:
        yield _model_finding("no_inputs")
    for info in graph.input:
        kind = (info.type.WhichOneof("value") or "").removesuffix("_type")
        name = _TYPE_NAMES.get(info.type.tensor_type.elem_type, "") if kind == "tensor" else kind
        if name not in table.PARSED_TYPES:
            yield _model_finding("input_type", name=repr(info.name), type=name.lower() or "unknown")


def _graph_findings(graph: GraphProto) -> Iterator[Finding]:
    if not graph.output:
        yield _model_finding("no_outputs")
    if graph.sparse_initializer:
        yield _model_finding("sparse_initializer")
    for number in sorted({tensor.data_type for tensor in graph.initializer}):
        if (name := _TYPE_NAMES.get(number, "unknown")) not in table.PARSED_TYPES:
            yield _model_finding("constant_type", type=name.lower())
    # The parser makes a node of each input, under the input's name.
    fed = _fed(graph)
    if repeated := [str(node.name) for node in graph.node if node.name in fed]:
        yield _model_finding("repeated_name", *repeated)


def _missing_plugin(name: str, domain: str, op_type: str, opset: int) -> Iterator[Finding]:
    """Say why the parser has no plugin for a node."""
    known = table.plugins().get(op_type, {})
    is_standard = domain == DEFAULT_DOMAIN and defs.has(op_type)
    subject = op_type if domain == DEFAULT_DOMAIN else f"{domain}.{op_type}"
    if is_standard and opset not in OPSETS:
        side = "beyond" if opset > OPSETS[-1] else "too old for"
        yield _model_finding("opset", subject=str(opset), opset=opset, side=side, oldest=OPSETS[0], newest=OPSETS[-1])
        if known:
            return
    if domain.startswith(onnxruntime.DOMAIN):
        yield _model_finding("onnxruntime", name, subject=subject, op_type=op_type)
    elif known:
        places = " and ".join(f"opset {plugin.spelling.replace(' ', ', ')} of {at}" for at, plugin in known.items())
        used = f"opset {opset} of {domain}"
        yield _model_finding("other_opset", name, subject=subject, op_type=op_type, known=places, used=used)
    elif not (is_standard and op_type in table.operator_rules()):  # such a rule says more
        operator = op_type if is_standard else f"{op_type} in {domain}"
        yield _model_finding("no_plugin", name, subject=subject, operator=operator)


def _opsets(model: ModelProto) -> dict[str, int]:
    return {entry.domain or DEFAULT_DOMAIN: entry.version for entry in model.opset_import}


def _function_calls(model: ModelProto) -> Iterator[Finding]:
    opsets = _opsets(model)
    functions = {(function.domain or DEFAULT_DOMAIN, function.name) for function in model.functions}
    for _, named in _graphs(model.graph) if functions else ():
        for name, node in named:
            key = node.domain or DEFAULT_DOMAIN, node.op_type
            if key in functions and not (registry.is_users(*key) or table.is_parsed(*key, opsets.get(key[0], 0))):
                yield _model_finding("function", name)


class Inspection:
    """The rules that a model meets. It keeps no reference to the model."""

    def __init__(self, original: ModelProto, model: ModelProto) -> None:
        """`model` is the `original` with its functions inlined. The user's own operators are taken to have plugins."""
        graphs = list(_graphs(model.graph))
        nodes = [pair for _, named in graphs for pair in named]
        self._certain = [*_function_calls(original), *_input_findings(model.graph)]
        self._certain += (finding for graph, _ in graphs for finding in _graph_findings(graph))
        self._candidates: list[tuple[Rule, Form]] = []
        """The rules that hold unless the operands rule them out."""
        opsets = _opsets(model)
        others = sorted(str(domain) for domain in opsets if domain != DEFAULT_DOMAIN)
        if others and any(not node.domain and node.op_type != "Constant" for _, node in nodes):
            unused = min(set(others) - {node.domain for _, node in nodes}, default="")
            self._certain.append(_model_finding("second_import", subject=unused, domains=", ".join(others)))
        fed = _fed(model.graph)
        from_data, read = _from_data(fed, (node for _, node in nodes))
        read.update(info.name for graph, _ in graphs for info in graph.output)
        for name, node in nodes:
            domain, op_type = node.domain or DEFAULT_DOMAIN, node.op_type
            if domain not in opsets or not isinstance(op_type, str) or registry.is_users(domain, op_type):
                continue  # the importer reports the first two
            opset = opsets[domain]
            is_parsed = op_type == "Constant" or table.is_parsed(domain, op_type, opset)
            if not is_parsed:
                self._certain += _missing_plugin(name, domain, op_type, opset)
            if (is_parsed or domain == DEFAULT_DOMAIN) and (rules := table.operator_rules().get(op_type)):
                form = form_of(node, name, min(max(opset, 0), defs.onnx_opset_version()), from_data, fed, read)
                self._candidates += [(rule, form) for rule in rules if holds(rule.condition, form)]
        self._names = {form.name for _, form in self._candidates}

    def subjects(self, graph: Graph) -> dict[str, Node]:
        """The nodes of a graph that `findings` needs, by name."""
        parts = graph.with_bodies() if self._names else ()
        return {node.name: node for part in parts for node in part.nodes if node.name in self._names}

    def findings(self, graph: Graph, family: str, earlier: Mapping[str, Node]) -> list[Finding]:
        """List each rule once, with all its nodes. `earlier` are the `subjects` of the graph before it was folded."""
        subjects, parts = {**earlier, **self.subjects(graph)}, graph.with_bodies() if self._names else ()
        unused = {node.name for part in parts for node, fate in part.fates.items() if fate == "unused"}

        def is_met(rule: Rule, form: Form) -> bool:
            if form.name not in subjects or form.name in unused:
                return rule.stops_parser
            return holds(rule.condition, form, TypedForm(form, family, subjects[form.name]))

        nodes: dict[Finding, list[str]] = defaultdict(list)
        for finding in (*self._certain, *(_node_finding(*each) for each in self._candidates if is_met(*each))):
            nodes[finding._replace(nodes=())] += finding.nodes
        return [finding._replace(nodes=tuple(names)) for finding, names in nodes.items()]
