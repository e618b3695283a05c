"""Drops the imports that nothing uses."""

from __future__ import annotations

from ascend_sim.analysis.fix.draft import Draft
from ascend_sim.graph.reference.schemas import plain_domain


def drop_imports(draft: Draft) -> None:
    """Keep ONNX's own domain, and those of the nodes and of the functions that remain. Older parsers take no other."""
    functions = draft.source.functions
    used = {"", *(node.domain for node in draft.graph.all_nodes()), *(function.domain for function in functions)}
    used |= {plain_domain(entry.domain) for function in functions for entry in function.opset_import}
    if unused := sorted(draft.opsets.keys() - used):
        draft.record(f"Dropped the unused import of {', '.join(unused)}")
    draft.opsets = {domain: version for domain, version in draft.opsets.items() if domain in used}
