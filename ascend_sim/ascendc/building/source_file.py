"""Takes a program's source files through all the steps of a build. A result in the cache needs none of them."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from ascend_sim.ascendc.building import (
    compiler,
    device_code,
    diagnostics,
    kernel_types,
    launchers,
    manifests,
    preprocessor,
    rewrite,
    variants,
)
from ascend_sim.chips import Chip
from ascend_sim.errors import invalid_argument

PathLike: TypeAlias = str | os.PathLike[str]
_Side: TypeAlias = list[rewrite.RewrittenSource]


class Libraries(NamedTuple):
    """The builds of one source. The host and the vector cores run `main`. Often `cube` is the same file."""

    main: Path
    cube: Path


class Outline(NamedTuple):
    """The signature of each kernel by its name, as `name(x,y)`."""

    kernels: dict[str, str]
    templates: dict[str, str]
    overloaded: list[str]
    """Names that several kernels have, which Python cannot tell apart."""


def template_of(name: str) -> str:
    return name.partition("<")[0].rpartition("::")[2].strip() if "<" in name else ""


class SourceFile:
    """One source file or several, and their compiler flags. They can be built for any chip.

    `only` names the one kernel that will be launched. The code of the others is left out.
    """

    def __init__(self, paths: PathLike | Iterable[PathLike], flags: Iterable[str], only: str | None = None) -> None:
        given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        self.flags, self._compiler, self._only = list(flags), compiler.find_compiler(), only
        for path in given:
            if not os.path.isfile(path):
                raise invalid_argument(f"{os.fspath(path)} is not a file")
        if not given:
            raise invalid_argument("a program needs at least one source file")
        self.paths = list(dict.fromkeys(Path(path).absolute() for path in given))
        self.path = self.paths[0]
        self._texts: dict[tuple[str, ...], tuple[list[str], manifests.Inputs]] = {}
        self._translated: dict[tuple[str, ...], list[_Side]] = {}
        self._results: dict[str, Any] = {}
        self._reported: set[device_code.Violation] = set()

    def adapted(self, text: str) -> str:
        """A subclass may edit each preprocessed text."""
        return text

    def _defined(self, macro: str) -> str | None:
        values = [flag.partition("=") for flag in self.flags]
        return next((value or "1" for name, _, value in reversed(values) if name == f"-D{macro}"), None)

    def _preprocessed(self, chip: Chip, for_cube: bool = False) -> list[str]:
        macros = preprocessor.macros(chip, for_cube=for_cube)
        if macros not in self._texts:
            inputs = manifests.Inputs()
            texts = [preprocessor.preprocess(self._compiler, path, self.flags, macros, inputs) for path in self.paths]
            self._texts[macros] = texts, inputs
        return self._texts[macros][0]

    def preprocessed(self, chip: Chip) -> str:
        """This runs the preprocessor. `derive` caches what is read from its text."""
        return "".join(self._preprocessed(chip))

    def _cached(self, chip: Chip, label: str, make: Callable[[manifests.Inputs], Any]) -> Any:
        both = [preprocessor.macros(chip, for_cube=for_cube) for for_cube in (False, True)]
        folder = os.getcwd() if any(flag[:2] == "-I" and not os.path.isabs(flag[2:]) for flag in self.flags) else ""
        program = type(self).__name__, self.paths, self.flags, self._only, folder
        identity = repr((label, compiler.identity(self._compiler), program, both))

        def made(inputs: manifests.Inputs) -> Any:
            result = make(inputs)
            for macros in self._texts.keys() & both:
                inputs.include(self._texts[macros][1])
            return result

        if identity not in self._results:
            self._results[identity] = manifests.cached(identity, made)
        return self._results[identity]

    def derive(self, chip: Chip, label: str, read: Callable[[str], Any]) -> Any:
        """Return what `read` makes of the preprocessed text, as JSON would. `label` stands for `read` in the cache."""
        return self._cached(chip, f"derived {label}", lambda _: read(self.preprocessed(chip)))

    def user_files(self, chip: Chip) -> Iterator[Path]:
        """The sources and the headers that they include, but for ours and the system's."""
        markers = diagnostics.LINE_MARKER.finditer
        read = self.derive(
            chip, "files", lambda text: sorted({at[2] for at in markers(text) if "3" not in at[0].rpartition('"')[2]})
        )
        yield from (path for path in map(Path, read) if path.is_file() and diagnostics.HEADERS not in path.parents)

    def _chosen(self, chip: Chip, for_cube: bool) -> list[str]:
        key = self._defined("TILING_KEY_VAR")
        texts = (rewrite.with_plain_qualifiers(self.adapted(text)) for text in self._preprocessed(chip, for_cube))
        return [variants.chosen(text, key, self._only) for text in texts]

    def _rewritten(self, texts: list[str], inferred: dict[str, str]) -> _Side:
        workspace = self._defined("HAVE_WORKSPACE") and (-2 if self._defined("HAVE_TILING") else -1)
        shared = rewrite.Program(inferred, launchers.wanted(texts), workspace or None)
        side = [rewrite.rewrite(text, shared) for text in texts]
        if side[1:]:  # one file may launch another's kernels
            renamed = {name for each in side for name in each.renamed}
            shared = shared._replace(tells_types=any(each.tells_types for each in side), renamed=renamed)
            side = [rewrite.rewrite(text, shared) for text in texts]
        return side

    def _sides(self, chip: Chip) -> list[_Side]:
        """Return the code of the host and the vector cores, and then that of the cube cores if any may run."""
        key = preprocessor.macros(chip, for_cube=False)
        if key not in self._translated:
            texts = self._chosen(chip, for_cube=False)
            sides = [self._rewritten(texts, inferred := kernel_types.infer(texts))]
            may_use_cube = any(each.may_use_cube for each in sides[0])
            if chip.family.has_split_cores and (may_use_cube or any(map(kernel_types.has_hidden_cube_code, texts))):
                others = self._chosen(chip, for_cube=True)
                if (of_both := kernel_types.infer(texts + others)) != inferred:
                    sides = [self._rewritten(texts, of_both)]
                if any(each.may_use_cube for each in sides[0]):
                    sides.append(self._rewritten(others, of_both))
            self._translated[key] = sides
        return self._translated[key]

    def outline(self, chip: Chip) -> Outline:
        def make(_: manifests.Inputs) -> Outline:
            side = self._sides(chip)[0]
            return Outline(
                {name: signature for each in side for name, signature in each.kernels.items()},
                {name: signature for each in side for name, signature in each.templates.items()},
                [name for each in side for name in each.overloaded],
            )

        return Outline(*self._cached(chip, "outline", make))

    def units(self, chip: Chip, instance: str = "") -> list[list[compiler.Unit]]:
        """Return what the compiler is given for each distinct build."""
        sides = []
        for side in self._sides(chip):
            home = next((each for each in side if template_of(instance) in each.templates), None)
            additions = [rewrite.export_instance(each, instance) if each is home else "" for each in side]
            sides.append([*map(compiler.unit, self.paths, side, additions)])
        texts = [[unit.text for unit in side] for side in sides]
        return sides[:1] if texts[0] == texts[-1] else sides

    def build(self, chip: Chip, instance: str = "") -> Libraries:
        """Build the kernels, and one instance of a template, such as `add<float>`, if that is given.

        Warn, once for each line, of what the vendor's compiler refuses for this chip.
        """

        def make(inputs: manifests.Inputs) -> Any:
            first, *others = self.units(chip, instance)
            with ThreadPoolExecutor(1) as pool:
                pending = [pool.submit(compiler.build, self._compiler, side) for side in others]
                builds = [compiler.build(self._compiler, first), *(each.result() for each in pending)]
            for build in builds:
                inputs.add_product(build.library)
            return [str(build.library) for build in builds], [each for build in builds for each in build.violations]

        libraries, violations = self._cached(chip, f"build {instance}", make)
        for violation in (device_code.Violation(*each) for each in violations):
            if violation not in self._reported and (warning := device_code.warning(violation, chip)):
                warnings.warn_explicit(warning, type(warning), violation.file, violation.line)
                self._reported.add(violation)
        return Libraries(Path(libraries[0]), Path(libraries[-1]))
