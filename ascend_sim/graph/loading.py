"""Loads a model, and gives it the inputs and outputs that the options ask for."""

from __future__ import annotations

from ascend_sim.graph.ir import Node
from ascend_sim.graph.onnx import protos
from ascend_sim.graph.onnx.importer import Model, import_model, require_runnable
from ascend_sim.graph.onnx.options import Options
from ascend_sim.graph.passes import interface


def read(source: protos.ModelSource, *, needs_weights: bool = True) -> Model:
    """Unless it `needs_weights`, external data stay in their files, which may be missing."""
    model = import_model(protos.read_model(source, with_external_data=False), protos.path_of(source))
    if needs_weights:
        model.weights.require()
    return model


def copy(model: Model) -> Model:
    """A model with nodes of its own, which shares the weights."""
    graph = model.graph.copy()
    twins: dict[Node | None, Node] = dict(zip(model.graph.all_nodes(), graph.all_nodes(), strict=True))
    for node in twins.values():
        node.origins = (node,)
    return model._replace(graph=graph, problems=[each._replace(node=twins.get(each.node)) for each in model.problems])


def adapt(model: Model, options: Options, *, must_run: bool = True) -> Model:
    """Run the interface passes, which edit the model's graph."""
    for each in interface.PASSES:
        model = each(model, options)
    if must_run and model.problems and options.out_nodes:  # a node that is cut off need not run
        cut_off = set(model.graph.nodes).difference(model.graph.ancestors(model.graph.outputs))
        model = model._replace(problems=[each for each in model.problems if each.node not in cut_off])
    return require_runnable(model) if must_run else model
