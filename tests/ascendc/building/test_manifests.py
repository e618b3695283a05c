"""A result is reused until a file that it came from changes, or another would be found in its place."""

import os

import pytest

from ascend_sim.ascendc.building import build_cache, manifests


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


def test_a_result_is_made_again_if_its_product_is_gone(tmp_path):
    def make(inputs):
        inputs.add_product(entry := build_cache.keep(str(tmp_path), ".o", b"code", None))
        return str(entry)

    os.remove(manifests.cached(str(tmp_path), make))
    assert os.path.isfile(manifests.cached(str(tmp_path), make))


def test_installations_that_share_a_cache_keep_their_own_results(count, monkeypatch):
    assert count() == 1
    with monkeypatch.context() as patch:
        patch.setattr(manifests, "__file__", "/another/manifests.py")
        assert count() == 2
    assert count() == 1
