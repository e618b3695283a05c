"""Reads the tables in `data`: the parser's plugins, its rules for each operator, and its rules for a whole model."""

from __future__ import annotations

import functools
import tomllib
from collections import defaultdict
from importlib import resources
from typing import Any, Literal, NamedTuple, cast

from ascend_sim import chips
from ascend_sim.graph.onnx.rules.conditions import Clause, parse_condition

_PACKAGE = "ascend_sim.graph.onnx.rules"
_MODEL: dict[str, Any] = tomllib.loads((resources.files(_PACKAGE) / "data" / "model.toml").read_text("utf-8"))

RELEASE: str = _MODEL["release"]
"""The CANN release that the tables describe."""
OPSETS = range(_MODEL["oldest_opset"], _MODEL["newest_opset"] + 1)
"""The opsets at which the parser takes the usual standard operators."""
PARSED_TYPES = frozenset(_MODEL["types"]["parsed"].split())

Effect = Literal["refuses", "drops", "warns"]


class Rule(NamedTuple):
    effect: Effect
    message: str
    """A template for `str.format`."""
    source: str
    until: str = ""
    """The last release that has the rule, if it is older than `RELEASE`."""
    condition: tuple[Clause, ...] = ()
    remedy: str = ""
    """For an operator's rule, what avoids it with equal results: `rewrite` the node, or lower the `opset`."""

    @property
    def stops_parser(self) -> bool:
        """Whether it refuses a node as it is read, before the nodes that no output needs are removed."""
        is_plugins = self.source.endswith("_plugin.cpp") and not any(each.needs_operands for each in self.condition)
        return self.effect == "refuses" and (is_plugins or not self.condition)


MODEL_RULES = {name: Rule(**fields) for name, fields in _MODEL["rules"].items()}


class Plugin(NamedTuple):
    opsets: frozenset[int]
    spelling: str
    """The opsets as the table writes them, such as "9 11-18"."""
    source: str


@functools.cache
def plugins() -> dict[str, dict[str, Plugin]]:
    """The operators that the parser knows, by type and then by domain."""
    found: dict[str, dict[str, Plugin]] = defaultdict(dict)
    for row in chips.read_table("plugins.csv", _PACKAGE):
        spans = [span.split("-") for span in row["opsets"].split()]
        opsets = frozenset(opset for span in spans for opset in range(int(span[0]), int(span[-1]) + 1))
        found[row["op_type"]][row["domain"]] = Plugin(opsets, row["opsets"], row["source"])
    return dict(found)


def is_parsed(domain: str, op_type: str, opset: int) -> bool:
    plugin = plugins().get(op_type, {}).get(domain)
    return plugin is not None and opset in plugin.opsets


@functools.cache
def operator_rules() -> dict[str, list[Rule]]:
    found: dict[str, list[Rule]] = defaultdict(list)
    for row in chips.read_table("operators.csv", _PACKAGE):
        effect, condition = cast(Effect, row["effect"]), parse_condition(row["when"])
        for op_type in row["op_types"].split():
            found[op_type].append(Rule(effect, row["message"], row["source"], row["until"], condition, row["remedy"]))
    return dict(found)
