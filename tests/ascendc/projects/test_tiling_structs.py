"""The record that shows a tiling's fields."""

import numpy as np

from ascend_sim.ascendc.projects import tiling_structs
from ascend_sim.ascendc.projects.records import TilingField, TilingStruct


def test_matmuls_tiling_has_fields_and_another_of_the_librarys_has_bytes():
    fields = [("rows", "uint32_t", None, 0), ("cube", "TCubeTiling", None, 8), ("soft", "SoftMaxTiling", None, 208)]
    struct = TilingStruct("Own", 272, tuple(TilingField(*field) for field in fields))
    record = tiling_structs.record_type([struct], "Own")
    tiling = np.arange(68, dtype=np.int32).view(record)[0]
    assert (tiling["cube"]["m"], tiling["cube"]["base_m"], tiling["soft"].nbytes) == (2 + 1, 2 + 8, 64)
