"""What `estimate` prints about a decoder's tokens."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ascend_sim.cli.commands.estimate import short
from ascend_sim.cli.common.report import heading
from ascend_sim.profiling.reporting import terminal
from ascend_sim.profiling.reporting.terminal import printable

if TYPE_CHECKING:
    from ascend_sim.analysis.estimate import Estimate
    from ascend_sim.analysis.estimating.generation import Generation

_HEADINGS, _ALIGNMENTS = ("Chip", "Batch", "First/ms", "Likely/ms", "Tokens/s", "Likely", "Context", ""), "<>>>>>><"


def leader(found: Sequence[Generation]) -> int:
    def rank(each: Generation) -> tuple[bool, bool, float]:
        return each.fits, not each.middle.blockers, each.tokens_per_second

    return max(range(len(found)), key=lambda at: rank(found[at]))


def _rates(found: Generation) -> tuple[float, float]:
    return terminal.rate_range(found.batch_size, found.step.range_us)


def _is_bound(found: Generation) -> bool:
    return bool(found.prompt.untimed_nodes or found.middle.untimed_nodes)


def _context(found: Generation) -> str:
    tokens, limit, _ = found.context
    return "any" if tokens is None else "over " * (limit == "search") + f"{tokens:,}"


def _answer(found: Generation) -> list[str]:
    (time_us, bounds), is_bound = found.first_token, _is_bound(found)
    first = f"{'over ' * is_bound}{terminal.duration(time_us)} (likely {terminal.duration_range(bounds, time_us)})"
    speed = f"{'at most ' * is_bound}{terminal.rate(found.tokens_per_second)} tokens a second"
    batch = f" for a batch of {found.batch_size:,}" * (found.batch_size > 1)
    context = f"longest context {_context(found)}" if found.context.tokens else "any context fits"
    memory = f"It fits; {context}" if found.fits else f"It does not fit; {context}"
    memory = "It does not fit in memory" if found.context.tokens == 0 else memory
    return [
        f"The first token takes {first} on {found.middle.profile.soc}.",
        f"Then {speed} (likely {terminal.between(_rates(found))}){batch}.",
        f"{short.converts([found.prompt, found.middle])}. {memory}.",
    ]


def _rows(found: Sequence[Generation]) -> Iterator[tuple[str, ...]]:
    for each in found:
        (time_us, (low, high)), is_bound = each.first_token, _is_bound(each)
        yield (
            printable(each.middle.profile.soc), f"{each.batch_size:,}", ">" * is_bound + terminal.rate(time_us / 1e3),
            terminal.between((low / 1e3, high / 1e3)), "<" * is_bound + terminal.rate(each.tokens_per_second),
            terminal.between(_rates(each)), _context(each), "does not fit" * (not each.fits),
        )  # fmt: skip


def _notes(found: Generation) -> Iterator[str]:
    chip, (tokens, limit, node) = found.middle.profile.chip, found.context
    assert chip is not None
    memory = terminal.size(chip.dram_bytes)
    yield f"This is for --prompt-length {found.prompt_length} and --new-tokens {found.new_tokens}."
    if limit == "memory" and not tokens:
        yield f"A step needs {terminal.size(found.middle.profile.peak_bytes or 0)}, but the chip has {memory}."
    elif limit == "memory":
        yield f"The context is the longest at which a step fits in {memory}; a whole prompt needs more."
    elif limit in ("positions", "shapes"):
        yield f"The context is the model's own limit, set by {f'the table of {node}' if node else 'its input shapes'}."
    if tokens and not found.prompt.fits:
        yield f"The prompt needs {terminal.size(found.prompt.profile.peak_bytes or 0)} in one run."
    if found.prompt_runs > 1:
        yield f"The model or the memory cannot take the prompt at once, so it goes in {found.prompt_runs:,} runs."
    if not found.has_cache:
        yield "The model takes no cache, so each step runs the whole text again."


def parts(found: Sequence[Generation], lead: int) -> short.Parts:
    table = short.side_by_side(_HEADINGS, list(_rows(found)), ("Likely/ms", "Likely"))
    notes = list(_notes(found[lead]))
    return short.Parts(_answer(found[lead]), [table] if found[1:] else [], [" ".join(notes[:2]), " ".join(notes[2:])])


def full_lines(found: Sequence[Generation]) -> list[str]:
    notes = dict.fromkeys(note for each in found for note in _notes(each))
    below = (line for note in notes for line in terminal.paragraph(printable(note), terminal.page_width()))
    return [heading("Tokens"), "", *terminal.table([_HEADINGS], list(_rows(found)), _ALIGNMENTS), *below, ""]


def data(found: Generation, estimates: Sequence[Estimate]) -> dict[str, Any]:
    return {
        "soc": found.middle.profile.soc, "batch_size": found.batch_size, "prompt_length": found.prompt_length,
        "new_tokens": found.new_tokens, "first_token_us": found.first_token.duration_us,
        "first_token_range_us": list(found.first_token.range_us), "step_us": found.step.duration_us,
        "tokens_per_second": found.tokens_per_second, "tokens_per_second_range": list(_rates(found)),
        "longest_context": found.context.tokens, "context_limited_by": found.context.limited_by, "fits": found.fits,
        "prompt_runs": found.prompt_runs, "prompt_estimate": estimates.index(found.prompt),
        "step_estimate": estimates.index(found.middle),
    }  # fmt: skip
