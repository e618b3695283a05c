"""The flags that choose the runs of `run` and `compare`: how many, and which outputs are fed back."""

from __future__ import annotations

import argparse
import contextlib
import functools
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ascend_sim.cli.common import models, options
from ascend_sim.cli.common.feeds import Feeds
from ascend_sim.cli.common.report import UsageError
from ascend_sim.cli.common.short_report import some_of
from ascend_sim.dtypes import Array
from ascend_sim.graph.onnx import dimensions

if TYPE_CHECKING:
    from ascend_sim.analysis.stepping.decoder import Decoder
    from ascend_sim.analysis.stepping.steps import Steps
    from ascend_sim.graph.compiler import Compiler

PRECISION_FLAGS = "--precision-mode", "--precision_mode", "--precision_mode_v2"
_SEEDED_PROMPT = 8


def _pair(given: str) -> tuple[str, str]:
    output, _, name = given.partition("=")
    if not output or not name:
        raise argparse.ArgumentTypeError(f"takes the form OUTPUT=INPUT, not {given!r}")
    return output, name


def _token_ids(given: str) -> Array:
    if not re.fullmatch(r"\[?\s*[0-9]{1,9}([,\s]+[0-9]{1,9})*\s*\]?", given):
        raise argparse.ArgumentTypeError(f"takes a tokenizer's numbers, as in 464,2068,7586, not {given!r}")
    return np.array([list(map(int, re.findall(r"[0-9]+", given)))])


def add_feed_back(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--feed-back", type=_pair, action="append", default=[], metavar="OUTPUT=INPUT",
        help="feed this output back too, beside present.* as past_key_values.*; a * stands for any text",
    )  # fmt: skip


def add_arguments(parser: argparse.ArgumentParser) -> None:
    count = parser.add_mutually_exclusive_group()
    count.add_argument("--runs", type=options.int_in_range(1), metavar="N", help="run N times, keeping the state")
    count.add_argument(
        "--steps", type=options.int_in_range(1), metavar="N",
        help="run N steps, feeding outputs back as inputs; a decoder generates N tokens",
    )  # fmt: skip
    add_feed_back(parser)
    parser.add_argument("--prompt-ids", type=_token_ids, metavar="ID,ID...", help="a decoder's first tokens")


def _lacks_its_cache(decoder: Decoder, compiler: Compiler, args: argparse.Namespace) -> bool:
    """Whether nothing gives the length of a decoder's cache, so that a single run takes an empty one."""
    shapes = options.input_shapes(args.input_shape)
    if not decoder.caches or args.runs or compiler.options.input_shapes.upper_ends:
        return False
    sizes = dimensions.named_sizes({name: port.description.shape for name, port in decoder.inputs.items()}, shapes)
    lengths = {(decoder.inputs[name].description.shape or [])[axis] for name, axis in decoder.caches.items()}
    return decoder.caches.keys().isdisjoint(shapes) and lengths.isdisjoint(sizes)


def _seeded_prompt(decoder: Decoder, compiler: Compiler, feeds: Feeds, seed: int, count: int) -> Array:
    """Any token is likely, if the model says how many there are."""
    (dims,) = (port.description.shape for port in compiler.model.outputs if port.description.name == decoder.logits)
    words = dims[-1] if dims and isinstance(dims[-1], int) and dims[-1] > 2 else 2
    length = decoder.step_tokens or _SEEDED_PROMPT
    if decoder.capacity:
        length = min(length, max(decoder.capacity - count + 1, 1))
    declared = (decoder.inputs[decoder.tokens].description.shape or [None])[0]
    batch = decoder.batch or feeds.named_sizes.get(str(declared), 1)
    return np.random.default_rng(seed).integers(0, words, feeds.shapes.get(decoder.tokens, (batch, length)))


def _generation(decoder: Decoder, compiler: Compiler, args: argparse.Namespace, feeds: Feeds) -> Steps:
    from ascend_sim.analysis.stepping.generation import Generation

    if unpaired := decoder.unpaired:
        raise UsageError(
            f"no output is known to renew {some_of(list(map(repr, unpaired)))}; "
            "name the pairs, as in --feed-back 'new_cache.*=cache.*'"
        )
    if feeds.runs_given > 1:
        raise UsageError(f"a decoder generates from one value of each input, but --input gives {feeds.runs_given}")
    count = args.steps or args.runs or 1
    feeds.seed_all_but(decoder.made, loose=decoder.roles)
    first = feeds.for_run(0)
    if args.prompt_ids is not None:
        if decoder.tokens in first:
            raise UsageError(f"--prompt-ids and --input both give {decoder.tokens!r}")
        first[decoder.tokens] = args.prompt_ids
    elif decoder.tokens not in first:
        first[decoder.tokens] = _seeded_prompt(decoder, compiler, feeds, args.seed, count)
        feeds.seeded.insert(0, decoder.tokens)
    steps = Generation(decoder.inputs, lambda _: first, count, decoder.pairs, feeds.shapes, decoder=decoder)
    steps.start()  # so that a prompt that does not fit is a wrong call
    return steps


def steps_for(compiler: Compiler, args: argparse.Namespace, *, are_repeated: bool = False) -> tuple[Steps, Feeds]:
    """Steps that `are_repeated` keep every run's seeded inputs."""
    from ascend_sim.analysis.stepping import pairing
    from ascend_sim.analysis.stepping.decoder import Decoder
    from ascend_sim.analysis.stepping.steps import Steps

    model, is_asked = compiler.model, bool(args.steps or args.feed_back or args.prompt_ids is not None)
    with models.as_usage_errors():
        pairs = pairing.pairs(model, args.feed_back)
        decoder = Decoder.of(model, pairs)
        shapes = options.input_shapes(args.input_shape)
        feeds = Feeds(model.inputs, args.input, shapes, compiler.options.input_shapes, args.seed, is_settled=False)
        if decoder and not is_asked:
            is_asked = _lacks_its_cache(decoder, compiler, args) and not feeds.counts.keys() & decoder.caches.keys()
        if decoder and is_asked and (feeds.counts.get(decoder.tokens, 0) < 2 or len(decoder.roles) > 1):
            return _generation(decoder, compiler, args, feeds), feeds
        if args.prompt_ids is not None or (is_asked and not pairs):
            raise UsageError(
                f"the model is not known as a decoder{', and has no present.* outputs' * (not pairs)}. Say what to "
                "feed back with --feed-back OUTPUT=INPUT, as in logits=input_ids, or use --runs for separate runs"
            )
        pairs = pairs if is_asked else {}
        if (count := args.steps or args.runs or feeds.runs_given) < feeds.runs_given:
            flag = "--steps" if args.steps else "--runs"
            raise UsageError(f"--input gives values for {feeds.runs_given} runs, but {flag} is {count}")
        if pairs and feeds.folder and count > feeds.runs_given:
            raise UsageError(f"{feeds.folder} has inputs for only {feeds.runs_given} of the {count} steps")
        if several := [name for name in pairs if feeds.counts.get(name, 0) > 1]:
            raise UsageError(f"{several[0]!r} is fed back, so --input can give only its first value")
        feeds.seed_all_but(pairs)
        for_run = functools.lru_cache(None if are_repeated else 1)(feeds.for_run)
        inputs = {port.description.name: port for port in model.inputs}
        steps = Steps(inputs, for_run, count, pairs, feeds.shapes, functools.partial(feeds.unpadded, model.outputs))
        steps.start()
        return steps, feeds


@contextlib.contextmanager
def misfits_as_usage_errors() -> Iterator[None]:
    from ascend_sim.analysis.stepping.steps import Misfit

    try:
        yield
    except Misfit as error:
        raise UsageError(str(error)) from None


def notes(steps: Steps) -> list[str]:
    fed = [f"{output} as {name}" for name, output in steps.pairs.items()]
    return [f"Fed back: {some_of(fed, 1)}."] if fed and steps.has_several_runs else []
