"""Recognises a decoder by the names of its inputs, and gives their shapes at each step."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from ascend_sim.analysis.stepping.pairing import is_cache
from ascend_sim.errors import invalid_argument

if TYPE_CHECKING:
    from ascend_sim.graph.onnx.importer import Model
    from ascend_sim.graph.onnx.protos import Port

Role = Literal["tokens", "mask", "positions", "slots", "types", "past_length", "total_length", "last_slot", "switch"]

_ROLES: dict[Role, str] = {
    "tokens": r"input_ids?|input_tokens?|tokens?|token_ids?|ids|idx",
    "mask": r"attention_mask|attn_mask|causal_mask|mask",
    "positions": r"position_ids?|positions|pos_ids",
    "slots": r"cache_position|input_pos|write_indices",
    "types": r"token_type_ids",
    "past_length": r"past_sequence_length|past_seq_len|past_len(gth)?|start_pos|offset",
    "total_length": r"total_sequence_length|total_seq_len|nonpad_kv_seqlen",
    "last_slot": r"seqlens_k",
    "switch": r"use_cache_branch|use_cache|use_past",
}
_OF_THE_ENCODER = re.compile(r"encoder|cross", re.IGNORECASE)
_LENGTH = re.compile(r"past|seq|len|time|cache", re.IGNORECASE)


def _roles(inputs: Mapping[str, Port]) -> dict[str, Role]:
    """Beside `decoder_input_ids`, the plain `input_ids` and `attention_mask` are an encoder's."""
    prefix = "decoder_" if "decoder_input_ids" in inputs else ""
    return {
        name: role
        for name in inputs
        for role, names in _ROLES.items()
        if re.fullmatch(f"({prefix}){'' if role in ('tokens', 'mask', 'positions', 'types') else '?'}({names})", name)
    }


def _size(port: Port, axis: int) -> int | None:
    """The size that the model fixes."""
    dims = port.description.shape
    size = dims[axis] if dims else None
    return size if isinstance(size, int) and size >= 0 else None


def length_axis(port: Port) -> int | None:
    """The open axis along which a cache grows. Of several, it is the one named like a length, or else the last."""
    dims = port.description.shape or ()
    axes = [at for at in range(1, len(dims)) if _size(port, at) is None and "batch" not in str(dims[at])]
    named = [at for at in axes if _LENGTH.search(str(dims[at]))]
    if not named and not (len(dims) > 3 and {len(dims) - 2, 1}.intersection(axes)):
        return None
    return named[-1] if named else len(dims) - 2 if len(dims) - 2 in axes else axes[-1]


def _logits(model: Model, pairs: Mapping[str, str]) -> str | None:
    free = [port for port in model.outputs if port.description.name not in pairs.values() and not port.is_sequence]
    named = [p for p in free if "logits" in p.description.name and (pairs or len(p.description.shape or "any") == 3)]
    has_cache = any(is_cache(port) for port in model.inputs if port.description.name in pairs)
    unnamed = [p for p in free[:1] if has_cache and not re.search("hidden|present|embed", p.description.name)]
    return next((port.description.name for port in named + unnamed), None)


@dataclass(frozen=True)
class Decoder:
    inputs: Mapping[str, Port]
    roles: Mapping[str, Role]
    """The inputs that follow from the tokens so far."""
    tokens: str
    logits: str
    """The output that has the scores of the next token, or that token itself."""
    pairs: Mapping[str, str]
    """The output for each input that is fed back at every step."""
    caches: Mapping[str, int]
    """The length axis of each of those that grows."""
    encoder_caches: Mapping[str, str]
    """The output for each cache that a merged decoder computes in its first run only."""

    @classmethod
    def of(cls, model: Model, pairs: Mapping[str, str]) -> Decoder | None:
        """None if the model takes no tokens, or gives no scores. A pair that feeds an integer input from scores, or
        that feeds the tokens, names both."""
        inputs = {port.description.name: port for port in model.inputs}
        outputs, roles = {port.description.name: port for port in model.outputs}, _roles(inputs)

        def kind(port: Port) -> str:
            return port.dtype.kind if port.dtype and not port.is_sequence else ""

        integers = [name for name, port in inputs.items() if kind(port) in ("int", "uint")]
        named = [name for name in integers if roles.get(name) == "tokens"]
        fed = [name for name in integers if name in pairs and (name in named or kind(outputs[pairs[name]]) == "float")]
        tokens = next(iter(fed + named), None)
        if tokens is None or not (logits := pairs.get(tokens) or _logits(model, pairs)):
            return None
        roles = {name: role for name, role in roles.items() if role != "tokens" and name not in pairs}
        state = {name: output for name, output in pairs.items() if name != tokens}
        fixed = {name: output for name, output in state.items() if _OF_THE_ENCODER.search(name)}
        state = {name: output for name, output in state.items() if name not in fixed}
        caches = {name: axis for name in state if (axis := length_axis(inputs[name])) is not None}
        merged = fixed if "switch" in roles.values() else {}
        return cls(inputs, {**roles, tokens: "tokens"}, tokens, logits, state, caches, merged)

    def named(self, role: Role) -> str | None:
        return next((name for name, own in self.roles.items() if own == role), None)

    @property
    def made(self) -> set[str]:
        """The inputs that are made at each step, if they are not given."""
        return {*self.roles, *self.pairs, *self.encoder_caches, *self.encoder_masks}

    @property
    def encoder_masks(self) -> list[str]:
        return [name for name in self.inputs if name.endswith("attention_mask") and name not in self.roles]

    @property
    def unpaired(self) -> list[str]:
        """The caches that no output renews, though they are not an encoder's."""
        caches = (name for name, port in self.inputs.items() if is_cache(port) and not _OF_THE_ENCODER.search(name))
        return [name for name in caches if name not in self.pairs and name not in self.roles]

    @property
    def batch(self) -> int | None:
        """The batch size, if the model fixes it."""
        return _size(self.inputs[self.tokens], 0) if len(self.inputs[self.tokens].description.shape or ()) > 1 else None

    @property
    def step_tokens(self) -> int | None:
        """How many tokens a run takes, if the model fixes that."""
        return _size(self.inputs[self.tokens], -1)

    @property
    def _static_shape(self) -> list[int | str | None]:
        ports = (self.inputs[name] for name in self.pairs if not self.caches and is_cache(self.inputs[name]))
        return next((port.description.shape for port in ports if port.description.shape), [])

    @property
    def capacity(self) -> int | None:
        """How many tokens the model can attend to, if it fixes that."""
        if not self.pairs:
            return self.step_tokens
        if (mask := self.named("mask")) and (size := _size(self.inputs[mask], -1)):
            return size
        length = self._static_shape[-2] if len(self._static_shape) > 3 else None
        return length if isinstance(length, int) and self.named("slots") else None

    @property
    def appends(self) -> bool:
        """Whether new tokens come after a cache of fixed length, whose entries must then lie at its end."""
        capacity, shape = self.capacity, self._static_shape
        return bool(capacity and capacity - (self.step_tokens or 1) in shape[1:] and not self.named("slots"))

    def state_shape(self, name: str, batch: int, past: int) -> tuple[int, ...]:
        port = self.inputs[name]
        dims, axis = port.description.shape, length_axis(port)
        sizes = [past if at == axis else _size(port, at) for at in range(len(dims or ()))]
        if dims and None in sizes and "head" not in str(dims[sizes.index(None)]):
            sizes[sizes.index(None)] = batch
        if dims is None or None in sizes:
            example = ",".join("1" if size is None else str(size) for size in sizes) or "1,12,0,64"
            raise invalid_argument(
                f'the cache {name!r} has the open shape {dims}: give its size, as in --input-shape "{name}:{example}"'
            )
        return tuple(size or 0 for size in sizes)

    def role_shape(self, name: str, batch: int, tokens: int, past: int) -> tuple[int, ...]:
        """Sizes that the model fixes come first, such as the length of a static cache's mask."""
        role, port = self.roles[name], self.inputs[name]
        usual: tuple[int, ...] = (1,) if role in ("switch", "total_length") else (batch,)
        if role in ("tokens", "positions", "types", "slots"):
            usual = (tokens,) if role == "slots" else (batch, tokens)
        elif role == "mask":
            usual = batch, self.capacity or past + tokens
        if (dims := port.description.shape) is None:
            return usual
        if role == "mask" and len(dims) > 2:
            usual = batch, *[1] * (len(dims) - 3), tokens, usual[1]
        padded = (*[1] * len(dims), *usual)[len(usual) :]
        return tuple(_size(port, at) or size for at, size in enumerate(padded))

    def shapes(self, batch: int, tokens: int, past: int) -> dict[str, tuple[int, ...]]:
        """The shapes of the inputs in `roles` and `pairs`, for `tokens` new tokens after `past` cached ones."""
        followers = {name: self.role_shape(name, batch, tokens, past) for name in self.roles}
        return followers | {name: self.state_shape(name, batch, past) for name in self.pairs}
