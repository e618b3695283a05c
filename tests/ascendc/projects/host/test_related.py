"""Finding the sources outside an operator's folder."""

from ascend_sim import chips
from ascend_sim.ascendc.projects.folder import Folder
from ascend_sim.ascendc.projects.host.related import Related


def test_a_tiling_function_is_found_in_another_category_under_another_name(tmp_path):
    sources = {
        "common/inc/shared.h": "",
        "conversion/zeros_like/op_host/zeros_like_def.cpp": "OP_ADD(ZerosLike);",
        "math/zero/op_host/zero_tiling.cpp": "IMPL_OP_OPTILING(ZerosLike).Tiling(Tile);",
        "math/one/op_host/one_tiling.cpp": "IMPL_OP_OPTILING(OnesLike).Tiling(Tile);",
    }
    for name, text in sources.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    related = Related(Folder(tmp_path / "conversion/zeros_like"), chips.find("Ascend910B4"))
    related.add_neighbours()
    assert related.registering("ZerosLike", ()) == []
    related.add_namers("ZerosLike")
    assert [path.name for path in related.registering("ZerosLike", ())] == ["zero_tiling.cpp"]
