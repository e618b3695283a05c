import shutil
from pathlib import Path

import pytest
from support.ascendc import needs_compiler

from ascend_sim import SimError, chips
from ascend_sim.ascendc.building import compiler
from ascend_sim.ascendc.projects.folder import Folder
from ascend_sim.ascendc.projects.host import HostHalf
from ascend_sim.ascendc.projects.host.related import scoped_name
from ascend_sim.ascendc.projects.platforms import platform_of

REPOSITORY = Path(__file__).parent / "repository"
PROBE = REPOSITORY / "norm/probe"
A2, A5 = chips.find("Ascend910B4"), chips.find("Ascend950PR_9589")


def names(paths, folder=PROBE):
    return [path.relative_to(folder).as_posix() for path in paths]


def test_each_chip_has_its_own_sources():
    folder = Folder(PROBE)
    assert names(folder.host_sources(A2)) == ["op_host/probe_proto.cpp", "op_host/arch32/probe_def.cpp"]
    assert names(folder.host_sources(A5)) == ["op_host/probe_proto.cpp", "op_host/arch35/probe_tiling.cpp"]
    assert names(folder.kernel_sources(A2)) == ["op_kernel/probe.cpp"]
    assert names(folder.kernel_sources(A5)) == ["op_kernel/arch35/wide.cpp", "op_kernel/probe.cpp"]
    assert (folder.auto_sync(A2), folder.auto_sync(A5)) == (True, False)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_cmake_may_give_a_chip_another_chips_folder(tmp_path, encoding):
    folder = shutil.copytree(PROBE, tmp_path.resolve() / "probe")
    text = "# 注释\r\nadd_all_modules_sources(COMPUTE_UNIT ascend910b TILING_DIR arch35)\r\n"
    (folder / "CMakeLists.txt").write_bytes(text.encode(encoding))
    assert "op_host/arch35/probe_tiling.cpp" in names(Folder(folder).host_sources(A2), folder)


@needs_compiler
@pytest.mark.parametrize("is_copied_out", [False, True])
def test_a_kernels_includes_resolve_as_in_an_installed_package(tmp_path, is_copied_out):
    folder = Folder(shutil.copytree(PROBE, tmp_path / "probe"), [REPOSITORY]) if is_copied_out else Folder(PROBE)
    sources = map(str, folder.kernel_sources(A5))
    done = compiler.attempt(
        [compiler.find_compiler(), "-std=c++17", "-fsyntax-only", *folder.kernel_flags(A5), *sources]
    )
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("given", [None, "opbase", "opbase/pkg_inc/op_common"])
def test_opbase_is_found_beside_the_repository_or_from_any_of_its_folders(tmp_path, given):
    base = tmp_path.resolve()
    for name in ("opbase/include/op_common/op_host", "opbase/pkg_inc/op_common"):
        (base / name).mkdir(parents=True)
    folder = (
        Folder(PROBE, [base / given]) if given else Folder(shutil.copytree(REPOSITORY, base / "ops") / "norm/probe")
    )
    assert f"-I{base}/opbase/include/op_common/op_host" in folder.host_flags(A2)
    assert f"-I{base}/opbase/pkg_inc/op_common" in folder.kernel_flags(A2)


def test_wrong_folders(tmp_path):
    with pytest.raises(SimError, match="name the folder above"):
        Folder(PROBE / "op_host")
    with pytest.raises(SimError, match="lost is not a folder"):
        Folder(tmp_path / "lost")
    with pytest.raises(SimError, match=r"include_dirs names .*lost"):
        Folder(PROBE, [tmp_path / "lost"])
    with pytest.raises(SimError, match=r"no C\+\+ source in op_host"):
        HostHalf(Folder(tmp_path), A2)


def test_every_family_has_the_vendors_names():
    for row in chips.read_table("socs.csv"):
        assert row["name"].startswith(platform_of(chips.find(row["name"])).short_name)


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_ZN3Ops4Base8ToStringB5cxx11EN2ge8DataTypeE", "Ops::Base::ToString"),
        ("_ZNK6Tiling3RunEv", "Tiling::Run"),
        ("_ZN6TilingC1Ei", "Tiling::Tiling"),
        ("_ZN4Fp16aSERKf", "Fp16::operator"),
        ("_ZTVN2op6TilingE", "op::Tiling"),
        ("_Z4Ceil5Shape", "Ceil"),
        ("plain", "plain"),
    ],
)
def test_the_name_in_a_symbol(symbol, name):
    assert "::".join(scoped_name(symbol)) == name


def test_a_flat_folder_is_split_by_what_its_files_define(tmp_path):
    for name, text in {"add_host.cpp": "OP_ADD(Add);", "add_kernel.cpp": "__global__ void add() {}"}.items():
        (tmp_path / name).write_text(text)
    folder = Folder(tmp_path)
    assert names(folder.host_sources(A2) + folder.kernel_sources(A2), folder.path) == ["add_host.cpp", "add_kernel.cpp"]


def test_nothing_is_taken_from_a_public_folder_around_the_operator(tmp_path):
    public = tmp_path.resolve() / "public"
    (public / "common/inc").mkdir(parents=True)
    path = shutil.copytree(PROBE, public / "probe")
    assert {f"-I{public}", f"-I{public}/common/inc"} <= set(Folder(path).host_flags(A2))
    public.chmod(0o1777)
    assert all(flag.startswith(f"-I{path}") for flag in Folder(path).host_flags(A2))
