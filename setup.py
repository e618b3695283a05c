"""Builds the Cython modules and the C loops. The rest of the packaging is in pyproject.toml."""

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
# The modules that link hand-written C, and which.
LINKED = {
    Path("ascend_sim/isa/_lane_loops.pyx"): ["*.c"],
    Path("ascend_sim/isa/_products.pyx"): ["product/*.c", "formats.c"],
    Path("ascend_sim/ops/pooling/_pools.pyx"): ["pooling/*.c"],
}
JOBS = os.cpu_count() or 1


def in_csrc(*patterns: str) -> list[str]:
    return sorted(str(path) for pattern in patterns for path in Path("csrc").glob(pattern))


def extension(source: Path) -> Extension:
    linked = LINKED.get(source, [])
    headers = ["lanes/*", *(pattern.replace(".c", ".h") for pattern in linked)] if linked else []
    optimise = ["-O1", "-g1"] if SANITIZE else ["-O3" if linked else "-O2", "-g0"]
    return Extension(
        ".".join(source.with_suffix("").parts),
        [str(source), *in_csrc(*linked)],
        depends=in_csrc("*.h", *headers),
        include_dirs=["csrc"],
        extra_compile_args=[*optimise, "-fno-strict-aliasing", "-Wno-unused-function", *EXACT_FLOATS, *SANITIZERS],
        extra_link_args=SANITIZERS,
    )


if __name__ == "__main__":
    sources = sorted(Path("ascend_sim").rglob("*.pyx"), key=lambda source: (source not in LINKED, source))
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
