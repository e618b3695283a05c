"""Turns the flags of `estimate` into the cases to time, and times them."""

from __future__ import annotations

import argparse
import itertools
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from ascend_sim.analysis.estimate import Estimate
from ascend_sim.analysis.estimating import generation
from ascend_sim.analysis.estimating.cases import Case
from ascend_sim.analysis.estimating.generation import Generation
from ascend_sim.analysis.stepping.decoder import Decoder
from ascend_sim.analysis.stepping.pairing import pairs
from ascend_sim.cli.common import models, options
from ascend_sim.cli.common.report import UsageError, notify
from ascend_sim.cli.common.short_report import some_of
from ascend_sim.errors import SimError, Status
from ascend_sim.graph import batch_axis, loading
from ascend_sim.graph.batch_axis import BatchAxis
from ascend_sim.graph.execute.dry_run import open_inputs
from ascend_sim.graph.onnx import dimensions
from ascend_sim.graph.onnx.importer import Model
from ascend_sim.graph.onnx.input_shapes import Shapes, spelled

_USUAL_TOKENS = 128


class Plan(NamedTuple):
    cases: list[Case]
    """For each chip and gear."""
    gears: Sequence[Shapes]
    batch_sizes: list[int]
    decoder: Decoder | None = None
    prompt_length: int = 0
    new_tokens: int = 0


def _completed(model: Model, given: Shapes, axis: BatchAxis | None, batch: int, made: Collection[str] = ()) -> Shapes:
    """The shapes of the open inputs, but for those in `made`. An open batch axis gets `batch`."""
    axes = axis.axes if axis else {}
    shapes = {
        name: tuple(batch if size < 0 and at == axes.get(name) else size for at, size in enumerate(shape))
        for name, shape in given.items()
    }
    if left := {name: shape for name, shape in shapes.items() if -1 in shape and name not in made}:
        raise UsageError(f"--input-shape {spelled(left)!r} leaves a dimension open, but a run needs its size")
    unfilled = {name: dims for name, dims in open_inputs(model.inputs).items() if name not in made}
    declared = {
        name: dims and [batch if at == axes.get(name) and not isinstance(d, int) else d for at, d in enumerate(dims)]
        for name, dims in unfilled.items()
    }
    if dimensions.still_needed(declared, shapes):
        missing = dimensions.still_needed(unfilled, shapes)
        ports = {port.description.name: port for port in model.inputs}
        dims = {name: ports[name].model_dims(ports[name].description.shape or ["..."]) for name in missing}
        form = ";".join(f"{name}:{','.join(str(dim or '?') for dim in dims[name])}" for name in missing)
        raise UsageError(
            f'the model leaves the shape of {", ".join(map(repr, missing))} open; give --input-shape "{form}", '
            "with a number for each open dimension"
        )
    return dimensions.completed(declared, {name: shape for name, shape in shapes.items() if name not in made})


def _decoder(model: Model, args: argparse.Namespace, *, has_shapes: bool) -> Decoder | None:
    """The decoder whose tokens are asked for. That is the question too if its cache is given no shape."""
    is_asked = bool(args.prompt_length or args.new_tokens or args.feed_back)
    if has_shapes and not is_asked:
        return None
    decoder = Decoder.of(model, pairs(model, args.feed_back))
    if not is_asked:
        return decoder if decoder and decoder.caches and not decoder.unpaired else None
    if decoder is None:
        raise UsageError(
            "--prompt-length and --new-tokens are for a decoder, but this model has no integer input such as "
            "'input_ids' with an output such as 'logits'. If its names differ, give --feed-back SCORES=TOKENS"
        )
    if decoder.unpaired:
        raise UsageError(
            f"no output is known to renew the cache {decoder.unpaired[0]!r}; give --feed-back OUTPUT=INPUT"
        )
    return decoder


def _lengths(args: argparse.Namespace, limit: generation.Context | None) -> tuple[int, int]:
    """A length that is not given shrinks to what the model can take."""
    room = (
        limit.tokens + 1 if limit and limit.tokens else 2 * _USUAL_TOKENS + (args.prompt_length or args.new_tokens or 0)
    )
    prompt = args.prompt_length or max(min(_USUAL_TOKENS, room - args.new_tokens if args.new_tokens else room // 2), 1)
    return prompt, args.new_tokens or max(min(_USUAL_TOKENS, room - prompt), 1)


def plan(args: argparse.Namespace) -> Plan:
    models.settle(args)  # it takes the shapes of gears and ranges out of `args`
    source, chosen = models.read(args, needs_weights=False)
    given, gears = options.input_shapes(args.input_shape, may_be_open=True), chosen.input_shapes.gears
    if args.batch_size and args.atc_dynamic_batch_size:
        raise UsageError("--batch-size and --dynamic_batch_size both give batch sizes; give one of them")
    axis = batch_axis.find(source, 0 if args.atc_dynamic_batch_size and args.batch_axis is None else args.batch_axis)
    if axis is None and args.batch_axis is not None:
        raise UsageError(f"--batch-axis is {args.batch_axis}, but the model's first input has no such axis")
    is_generating = _decoder(source, args, has_shapes=bool(given or chosen.input_shapes.dims)) is not None
    if is_generating and gears:
        raise UsageError("--prompt-length and --new-tokens set a decoder's shapes, so they cannot be used with gears")
    compilers = models.compilers(
        loading.copy(source), chosen, args, args.soc, at_upper_ends=not is_generating, must_run=True
    )
    model = compilers[0].model
    sizes = [shape[axis.axes[n]] for n, shape in given.items() if axis and axis.axes.get(n, len(shape)) < len(shape)]
    batch = next((size for size in (*sizes, *args.batch_size) if size >= 0), 1)
    if not is_generating:
        numbers = itertools.cycle(range(1, len(gears) + 1) or [None])
        cases = [Case(source, c, _completed(c.model, given, axis, batch), axis, next(numbers)) for c in compilers]
        return Plan(cases, gears, args.batch_size)

    decoder = Decoder.of(model, pairs(model, args.feed_back))
    if decoder is None:
        raise UsageError("with these flags the model no longer gives the scores of the next token")
    if decoder.batch and set(args.batch_size) - {decoder.batch}:
        raise UsageError(f"the decoder was exported for a batch of {decoder.batch}; export it with an open batch axis")
    decoder, sizes = generation.with_given_sizes(decoder, given), args.batch_size or [decoder.batch or batch]
    others = _completed(model, given, axis, sizes[0], {*decoder.roles, *decoder.pairs})
    lengths = _lengths(args, generation.limit_of(model, decoder, chosen.input_shapes.upper_ends))
    return Plan([Case(source, compiler, others, axis) for compiler in compilers], (), sizes, decoder, *lengths)


def _timed(plan: Plan, case: Case, size: int) -> tuple[list[tuple[Case, Estimate]], list[Generation]]:
    variant = [f"batch {size}"] * (len(plan.batch_sizes) > 1)
    if plan.decoder is None:
        own = case.with_batch(size) if size else case
        return [(own, own.estimate(is_resized=bool(size))._replace(variant=", ".join(variant)))], []
    own = case._replace(shapes=case.axis.resized(case.shapes, size)) if case.axis else case
    found = generation.generation(own, plan.decoder, size, plan.prompt_length, plan.new_tokens)
    prompt = found.prompt._replace(variant=", ".join([*variant, "prompt"]))
    middle = found.middle._replace(variant=", ".join([*variant, "step"]))
    return [(found.prompt_case, prompt), (found.middle_case, middle)], [found._replace(prompt=prompt, middle=middle)]


def carry_out(plan: Plan, show: Callable[[str, float], None]) -> tuple[list[tuple[Case, Estimate]], list[Generation]]:
    """Return each estimate with its case. A decoder has two for each generation: its prompt, and a step."""
    timed, generations, too_large = list[tuple[Case, Estimate]](), list[Generation](), dict[str, SimError]()
    wanted = list(itertools.product(plan.cases, plan.batch_sizes or [0]))
    for at, (case, size) in enumerate(wanted):
        show(f"estimate {at + 1} of {len(wanted)}", at / len(wanted))
        try:
            estimates, generated = _timed(plan, case, size)
        except SimError as error:
            if error.status != Status.OUT_OF_MEMORY or not size:
                raise
            too_large[f"batch {size} on {case.compiler.device.soc}"] = error
        else:
            timed, generations = timed + estimates, generations + generated
    if not timed:
        raise next(iter(too_large.values()))
    if too_large:
        notify("warning", f"left out, since one tensor alone exceeds the chip's memory: {some_of(list(too_large))}")
    return timed, generations
