"""The cache gives back only whole entries that no other user could have written."""

import os

import pytest

from ascend_sim.ascendc.building import build_cache

LIBRARY = b"machine code" * 100


@pytest.fixture
def get(tmp_path, monkeypatch):
    monkeypatch.setenv("ASCEND_SIM_CACHE", str(tmp_path / "above" / "cache"))
    builds = []

    def build(path):
        path.write_bytes(LIBRARY)
        builds.append(path)
        return len(builds)

    return lambda identity="source": build_cache.find_or_build(identity, build)


def give_away(path):
    if os.geteuid():
        pytest.skip("only root can give a file to another user")
    os.chown(path, 54321, 54321)


def share_with_group(path):
    if os.geteuid():
        pytest.skip("only root can choose any group")
    os.chown(path, 0, 54321)
    path.chmod(0o770)


def link_to_copy(path):
    path.symlink_to(path.rename(path.with_suffix(".copy")))


DAMAGE = {
    "emptied": lambda path: path.write_bytes(b""),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-1]),
    "corrupted": lambda path: path.write_bytes(path.read_bytes().replace(b"m", b"n", 1)),
    "writable": lambda path: path.chmod(0o666),
    "another's": give_away,
    "a link": link_to_copy,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_doubtful_entry_is_rebuilt_once(get, damage):
    entry, _ = get()
    assert get() == (entry, 1)
    DAMAGE[damage](entry)
    assert get() == get() == (entry, 2) and entry.read_bytes().startswith(LIBRARY)


def test_another_sources_entry_is_not_taken(get):
    entry, _ = get()
    get("other")[0].replace(entry)
    assert get() == (entry, 3)


@pytest.mark.parametrize("level", range(3))
@pytest.mark.parametrize("expose", [lambda path: path.chmod(0o777), give_away, share_with_group])
def test_an_open_folder_is_not_used(get, level, expose):
    entry, _ = get(identity := repr((level, expose)))
    expose(entry.parents[level])
    with pytest.warns(UserWarning, match=f"not used, because {entry.parents[level]} "):
        other, note = get(identity)
    assert note == 2 and entry.parents[2] not in other.parents


def test_a_sticky_folder_and_a_wide_umask_are_fine(get):
    before = os.umask(0)
    try:
        entry, _ = get()
    finally:
        os.umask(before)
    entry.parents[1].chmod(0o1777)
    assert get() == (entry, 1)
