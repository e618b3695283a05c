"""Spells the next command to type, with the user's own model and flags."""

from __future__ import annotations

import argparse
import os
import shlex
from collections.abc import Collection, Iterator, Sequence

from ascend_sim import cli

_NOT_CARRIED = {"-o", "--output", "--report", "--json", "--all", "--model"}


def _flags(args: argparse.Namespace) -> Iterator[list[str]]:
    """Each flag as the user typed it, with its value."""
    words = iter(args.argv)
    for word in words:
        if word == "--":
            return
        if word.startswith("-"):
            is_switch = getattr(args, word.lstrip("-").replace("-", "_"), None) is True
            has_value = "=" in word or (word[1] != "-" and len(word) > 2)
            yield [word] if is_switch or has_value else [word, next(words, "")]


def _name(flag: list[str]) -> str:
    return flag[0].partition("=")[0] if flag[0].startswith("--") else flag[0][:2]


def quoted(word: str) -> str:
    """Control characters are spelled out, so that the command cannot drive the terminal."""
    if word.isprintable():
        return shlex.quote(word)
    spelled = (chr(byte) if 32 <= byte < 127 and byte not in b"'\\" else f"\\x{byte:02x}" for byte in os.fsencode(word))
    return f"$'{''.join(spelled)}'"


def next_command(
    args: argparse.Namespace, command: str, *extra: str, without: Collection[str] = (), model: str | None = None
) -> str:
    """`ascend-sim COMMAND MODEL`, then those of the user's flags that the command takes, then `extra`.

    Flags that choose the output are left out, and so are the spellings in `without`.
    """
    path = model or str(getattr(args, "model_flag", None) or args.model)
    path = os.path.join(".", path) if path.startswith("-") else path
    flags = [flag for flag in _flags(args) if _name(flag) not in {*_NOT_CARRIED, *without}]
    unknown = _unknown(command, [path, *map("=".join, flags), *extra])
    kept = (word for flag in flags if "=".join(flag) not in unknown for word in flag)
    return " ".join(map(quoted, ["ascend-sim", command, path, *kept, *extra]))


class _Parser(argparse.ArgumentParser):
    """It only tells which flags a command has, so it requires none and checks no value."""

    def add_argument(self, *names: str, **options: object) -> argparse.Action:
        return super().add_argument(*names, **{k: v for k, v in options.items() if k not in ("required", "type")})  # type: ignore[arg-type]


def _unknown(command: str, words: Sequence[str]) -> list[str]:
    parser = _Parser(allow_abbrev=False)
    cli.add_arguments(command, parser)
    return parser.parse_known_args(words)[1]
