"""The header paths, constants and undocumented helpers that the vendor's own operators rely on."""

import numpy as np
import pytest
from support.ascendc import A2, FOLDER, needs_compiler
from support.kernel import device

from ascend_sim import KernelError, ascendc
from ascend_sim.ascendc.building import diagnostics, vendor_headers


def run(name):
    program = ascendc.compile(FOLDER / "vendor_names.asc", soc=A2, defines={"ASIM_OPERATOR_BUILD": 1})
    dev = device(A2)
    y = dev.empty(8, np.int32)
    dev.launch(program[name], 1, y)
    return y.numpy().tolist()


@needs_compiler
@pytest.mark.filterwarnings("ignore:.*(library-scratch|compiler-limit)")
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("placed_by_fields", [72, 10, 64, 24, 12, 13, 14, 15]),
        ("shortened", [0, 1, 2, 3, 4, 5, 6, 7]),
        ("helpers", [10, 10, 10, 2, 7, 7, 7, 10]),
        ("read_table", [9, 9, 16, 25, 36, 49, 64, 81]),
    ],
)
def test_a_kernel_in_the_style_of_a_shipped_operator(name, expected):
    assert run(name) == expected


@needs_compiler
@pytest.mark.parametrize(("name", "kind"), [("write_table", "wrong-memory"), ("too_long", "ub-overflow")])
def test_a_misuse_in_that_style_is_found(name, kind):
    with pytest.raises(KernelError, match=kind):
        run(name)


@needs_compiler
def test_a_call_through_a_pointer_has_its_line():
    with pytest.raises(KernelError, match=r"(?s)misaligned.*// through a pointer"):
        run("misaligned_through_a_pointer")


def test_every_path_leads_to_one_of_our_headers():
    files = vendor_headers.forwarding_files()
    for name in files:
        seen = {name}
        while not (diagnostics.HEADERS / name).exists():
            name = files[name].split("<")[1].split(">")[0]
            assert name not in seen
            seen.add(name)


def test_a_deleted_header_comes_back(tmp_path, monkeypatch):
    monkeypatch.setenv("ASCEND_SIM_CACHE", str(tmp_path))
    vendor_headers.include_flag()
    (header,) = tmp_path.glob("*/*/kernel_utils.h")
    header.unlink()
    vendor_headers.include_flag()
    assert "kernel_operator.h" in header.read_text()
