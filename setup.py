"""Builds the Cython modules and the C lane loops. The rest of the packaging is in pyproject.toml."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# Results must not depend on the host, so nothing here lets the compiler reorder or fuse float arithmetic.
# The last two only tell it that errno and the exception flags go unread, which lets it vectorise.
EXACT_FLOATS = ["-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
SANITIZE = bool(os.environ.get("ASCEND_SIM_SANITIZE"))
SANITIZERS = (
    ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-fno-omit-frame-pointer"] if SANITIZE else []
)
LANES = Path("ascend_sim/isa/_lane_loops.pyx")
JOBS = os.cpu_count() or 1


def extension(source: Path) -> Extension:
    has_lanes = source == LANES
    optimise = ["-O1", "-g1"] if SANITIZE else ["-O3" if has_lanes else "-O2", "-g0"]
    return Extension(
        ".".join(source.with_suffix("").parts),
        [str(source), *(sorted(map(str, Path("csrc").glob("*.c"))) if has_lanes else [])],
        depends=sorted(map(str, Path("csrc").rglob("*.*") if has_lanes else Path("csrc").glob("*.h"))),
        include_dirs=["csrc"],
        extra_compile_args=[*optimise, "-fno-strict-aliasing", "-Wno-unused-function", *EXACT_FLOATS, *SANITIZERS],
        extra_link_args=SANITIZERS,
    )


if __name__ == "__main__":
    sources = sorted(Path("ascend_sim").rglob("*.pyx"), key=lambda source: (source != LANES, source))
    setup(
        ext_modules=cythonize(
            [extension(source) for source in sources],
            build_dir="build/sanitized" if SANITIZE else "build",
            nthreads=JOBS,
            compiler_directives={
                "language_level": 3,
                "boundscheck": SANITIZE,
                "wraparound": False,
                "cdivision": True,
                "auto_pickle": False,
                "c_string_type": "str",
                "c_string_encoding": "ascii",
            },
        ),
        options={"build_ext": {"parallel": JOBS}},
    )
