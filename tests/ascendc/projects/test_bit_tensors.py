"""A tensor of single bits is given and returned as bytes."""

from ascend_sim.ascendc.projects import bit_tensors
from ascend_sim.ascendc.projects.records import Port, TensorSpec

UINT8, UINT1, ND = 4, 30, 2


def test_bytes_stand_for_bits_only_where_the_port_takes_no_bytes():
    given = TensorSpec((5, 3), UINT8, ND)
    assert bit_tensors.as_bits(Port("mask", "required", (UINT1,), (ND,)), given) == TensorSpec((5, 24), UINT1, ND)
    assert bit_tensors.as_bits(Port("mask", "required", (UINT1, UINT8), (ND, ND)), given) == given


def test_an_output_keeps_its_rows_if_they_are_whole_bytes():
    assert bit_tensors.as_bytes(TensorSpec((5, 24), UINT1, ND)) == TensorSpec((5, 3), UINT8, ND)
    assert bit_tensors.as_bytes(TensorSpec((5, 3), UINT1, ND)) == TensorSpec((2,), UINT8, ND)
