"""What was released stays. `public_api.txt` lists it, and `python tests/support/surface.py` prints what there is."""

from pathlib import Path

from support.surface import surface

RELEASED = (Path(__file__).parent / "public_api.txt").read_text("utf-8").splitlines()


def test_no_released_name_signature_or_flag_has_gone_or_changed():
    """A line of the list may be edited only to add a parameter with a default, or a member of an enum."""
    assert sorted(set(RELEASED) - set(surface())) == []


def test_nothing_becomes_public_by_accident():
    assert sorted(set(surface()) - set(RELEASED)) == []
