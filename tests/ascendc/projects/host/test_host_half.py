"""Builds the host half of repository/norm/probe, once, and calls its functions."""

import struct
from pathlib import Path

import numpy as np
import pytest
from support.ascendc import needs_compiler

from ascend_sim import SimError, chips, library
from ascend_sim.ascendc.building import compiler, lacking
from ascend_sim.ascendc.projects.folder import Folder
from ascend_sim.ascendc.projects.host import HostHalf
from ascend_sim.ascendc.projects.records import Attribute, Node, TensorSpec

pytestmark = needs_compiler
PROBE = Path(__file__).parent / "repository/norm/probe"
CHIP = chips.find("Ascend910B4")
FLOAT, HALF, INT8, INT32, INT64, BF16, NHWC, ND = 0, 1, 2, 3, 9, 27, 1, 2


@pytest.fixture(scope="module")
def host():
    return HostHalf(Folder(PROBE), CHIP)


def tensors(*shapes, dtype=HALF):
    return tuple(TensorSpec(shape, dtype, ND) for shape in shapes)


def node(mode="", dims=(6, 11)):
    given = (TensorSpec((2,), INT32, ND, np.array(dims, np.int32).tobytes()),)
    inputs = (tensors((5, 7)), (), tensors((13,), (17,)), given)
    return Node(inputs, (tensors((), dtype=FLOAT),), (mode, 0.5, ((1,), (2, 19))))


def rows(count):
    return Node((tensors((count,), dtype=INT8),), (tensors(()),), ())


def line_of(marker):
    lines = (PROBE / "op_host/arch32/probe_def.cpp").read_text().splitlines()
    return next(f"probe_def.cpp:{at}" for at, line in enumerate(lines, 1) if line.endswith(f"// {marker}"))


def test_only_the_folders_own_operators_are_defined(host):
    assert {name: each.is_for_chip for name, each in host.definitions.items()} == {"Probe": True, "Rows": False}


def test_a_definition_has_every_combination_for_its_chip(host):
    probe = host.definitions["Probe"]
    assert list(zip(*(port.dtypes for port in probe.inputs), probe.inputs[2].formats, strict=True)) == [
        (HALF, HALF, HALF, INT32, ND), (HALF, HALF, HALF, INT64, ND),
        (FLOAT, BF16, FLOAT, INT32, NHWC), (FLOAT, BF16, FLOAT, INT64, NHWC),
    ]  # fmt: skip
    assert [(port.presence, port.needs_value) for port in probe.inputs] == [
        ("required", False), ("optional", False), ("dynamic", False), ("required", True),
    ]  # fmt: skip
    assert (probe.outputs[0].initial, probe.settings) == (0, {"opFile.value": "narrow"})
    assert probe.attributes == (
        Attribute("mode", "string", True, None),
        Attribute("scale", "float", False, 1e-6),
        Attribute("pads", "list_list_int", False, ((1,), (2, 3))),
    )


def test_dtypes_shapes_and_ranges(host):
    assert host.infer_dtypes("Probe", node()) == ((HALF,),)
    assert host.infer_shapes("Probe", node()) == (((6, 11),),)
    assert host.infer_largest_shapes("Probe", node()) == (((35,),),)


def test_an_output_that_follows_an_input_needs_no_function(host):
    assert (host.infer_shapes("Rows", rows(9)), host.infer_dtypes("Rows", rows(9))) == ((((9,),),), ((INT8,),))
    assert host.infer_largest_shapes("Rows", rows(9)) is None


@pytest.mark.parametrize("mode", ["saved", "in place"])
def test_tiling_data_has_the_vendors_layout(host, mode):
    tiling = host.tile("Probe", node(mode))
    assert tiling.data == struct.pack("<?7xQ3h2xH6xf4x", True, 64, 1, -2, 3, 7, 0.5)
    assert (tiling.key, tiling.block_dim, tiling.workspaces, tiling.log) == (2**63, 5, (0, 2**40), "")
    inner, outer = tiling.structs
    assert (inner.size, outer.size, tiling.registered) == (8, 40, {"Probe": "Outer"})
    assert [field[1:] for field in outer.fields] == [
        ("bool", None, 0), ("uint64_t", None, 8), ("int16_t", 3, 16), ("Inner", None, 24), ("float", None, 32),
    ]  # fmt: skip


def test_a_plain_index_skips_an_absent_input_and_counts_a_lists_tensors(host):
    assert host.tile("Probe", node("inputs")).log.split() == ["4", "1", "13", "17", "1", "11", "19", "42"]


def test_the_platform_and_the_librarys_helpers(host):
    sizes = library.get_sum_max_min_tmp_size(CHIP, 1000, 4)
    expected = [20, 40, 2201, 1, "Ascend910B", 0, 192 * 1024 - 256, 192 * 1024, *sizes]
    assert host.tile("Probe", node("platform")).log.split() == list(map(str, expected))


def test_templates_in_another_folder_are_tried_by_priority(host):
    assert host.tile("Rows", rows(8))[:3] == (struct.pack("q", 8), 1, 2)
    assert host.tile("Rows", rows(9))[:3] == (struct.pack("q", 100), 2, 3)
    with pytest.raises(SimError, match="no tiling template accepts"):
        host.tile("Rows", rows(101))


@pytest.mark.parametrize(
    ("mode", "parts"),
    [
        ("refuse", ["returned GRAPH_FAILED", f"{line_of('refuse')}: 9 is too many"]),
        ("null", ["crashed with SIGSEGV", line_of("null")]),
        ("throw", ["threw std::out_of_range: vector", line_of("throw")]),
        ("function", ["reached shared::NeverDefined, which no source"]),
        ("variable", ["reached shared::NEVER_GIVEN, which no source"]),
        ("search", ["reached optiling::GenTiling, a tiling search"]),
        ("exit", ["exited with status 3"]),
    ],
)
def test_a_failure_names_its_cause(host, mode, parts):
    with pytest.raises(SimError, match=r"^the tiling function of Probe ") as caught:
        host.tile("Probe", node(mode))
    assert [part for part in parts if part not in str(caught.value)] == []


def test_a_failed_shape_function(host):
    with pytest.raises(SimError, match=r"(?s)shape function of Probe .*GRAPH_PARAM_INVALID.*a negative length"):
        host.infer_shapes("Probe", node(dims=(-1, 2)))


def test_the_vendors_variable_sets_the_logs_level(host, monkeypatch):
    monkeypatch.setenv("ASCEND_GLOBAL_LOG_LEVEL", "0")
    assert "the mode is loud" in host.tile("Probe", node("loud")).log


def test_a_cached_half_needs_no_compiler(host, monkeypatch):
    monkeypatch.delattr(compiler, "attempt")
    assert HostHalf(Folder(PROBE), CHIP).definitions == host.definitions


SMALL = """#include "register/op_def_registry.h"
struct Small : ops::OpDef {
    explicit Small(const char* name) : OpDef(name) {
        %s
    }
};
OP_ADD(Small);
"""


def small(folder, body, encoding="utf-8"):
    (folder / "op_host").mkdir(parents=True, exist_ok=True)
    (folder / "op_host/small.cpp").write_bytes((SMALL % body).encode(encoding))
    return HostHalf(Folder(folder), CHIP).definitions["Small"]


def test_an_edit_is_seen_and_a_gbk_comment_hides_no_line(tmp_path):
    folder = tmp_path / "my operator"
    assert small(folder, 'Attr("a").Int(3);').attributes == (Attribute("a", "int", False, 3),)
    assert "功乗".encode("gbk").endswith(b"\\")
    assert small(folder, '// 功乗\r\nAttr("b").Int();', "gbk").attributes[0].name == "b"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('Input("x").Dtype(1);', r"(?s)small.cpp does not compile.*Dtype.*small.cpp:4"),
        ('#include "common/lost.h"', "(?s)common/lost.h.*repository, add that to include_dirs"),
        (
            'Input("x").DataType({ge::DT_INT8, ge::DT_BOOL}); Output("y").DataType({ge::DT_INT8});',
            "gives `y` 1 dtypes, and another port 2",
        ),
        ('#include "atvoss/util/dag.h"', "part of hicann/opbase.*include_dirs"),
        ("int n; AscendC::GetNewTmpSize(n);", "reached AscendC::GetNewTmpSize, a host helper"),
    ],
)
def test_a_half_that_cannot_be_loaded(tmp_path, monkeypatch, body, message):
    monkeypatch.setattr(lacking, "vendor_names", lambda: {"AscendC": {"GetNewTmpSize"}})
    with pytest.raises(SimError, match=message):
        small(tmp_path, body)


def test_a_source_that_is_added_later_is_found_and_a_duplicate_is_refused(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    write("common/inc/util/factor.h", "int Factor();")
    folder, body = tmp_path / "math/small", '#include "util/factor.h"\nAttr("a").Int(Factor());'
    with pytest.raises(SimError, match="reached Factor"):
        small(folder, body)
    write("common/src/util/factor.cpp", "int Factor() { return 21; }")
    assert HostHalf(Folder(folder), CHIP).definitions["Small"].attributes[0].default == 21
    for name in ("old", "new"):
        write(f"math/small/op_host/{name}.cpp", "int Factor() { return 11; }")
    with pytest.raises(SimError, match=r"new.cpp and .*old.cpp both define Factor"):
        HostHalf(Folder(folder), CHIP)


def test_a_local_that_is_left_unset_is_zero(host):
    if "clang" in compiler.find_compiler():
        pytest.skip("clang++ 14 cannot zero local variables")
    assert host.tile("Probe", node("unset")).block_dim == 1
