"""A result is reused until a file that it came from changes, or another would be found in its place."""

import ctypes

import pytest
from support.ascendc import needs_compiler

from ascend_sim.ascendc.building import build_cache, compiler, manifests


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.fixture
def count(tmp_path):
    """Return how often the result has been made."""
    source, made = tmp_path / "src" / "k.cpp", []
    write(source, '#include "sub/a.h"\n#if __has_include(<optional.h>)\n#endif\n#include NAMED\n')
    write(tmp_path / "late" / "sub" / "a.h")
    write(tmp_path / "late" / "named.h")

    def make(inputs):
        files = [source, tmp_path / "late" / "sub" / "a.h", tmp_path / "late" / "named.h"]
        inputs.add_sources(map(str, files), [f"-I{tmp_path}/early", "-isystem", f"{tmp_path}/late"])
        made.append(1)
        return len(made)

    return lambda: manifests.cached(str(tmp_path), make)


@pytest.mark.parametrize(
    ("file", "makes"),
    [
        ("late/sub/a.h", 2), ("early/sub/a.h", 2), ("src/sub/a.h", 2), ("late/optional.h", 2), ("early/named.h", 2),
        ("src/output.bin", 1), ("late/sub/b.h", 1),
    ],
)  # fmt: skip
def test_a_changed_or_shadowing_header_counts_and_no_other_file(count, tmp_path, file, makes):
    assert count() == count() == 1
    write(tmp_path / file, "int changed;")
    assert count() == count() == makes


@needs_compiler
def test_an_output_has_a_new_path_when_its_header_changes_and_is_rebuilt_when_deleted(tmp_path):
    header = tmp_path / "a $ #b" / "value.h"
    source = build_cache.text_file('#include "value.h"\nextern "C" int value() { return VALUE; }\n', ".cpp")

    def build():
        arguments = ["-shared", "-nostdlib", f"-I{header.parent}", str(source)]
        return compiler.cached_output(compiler.find_compiler(), arguments, source, ".so")

    for value in (1, 2):
        write(header, f"#define VALUE {value}")
        assert ctypes.CDLL(str(build())).value() == value
    build().unlink()
    assert build().is_file()
