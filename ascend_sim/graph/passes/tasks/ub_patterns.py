"""Tells which of the converter's UB fusion passes would merge some tasks, so that each can be switched off."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ascend_sim.chips import Family
from ascend_sim.graph.passes.tasks.format_rules import allows_blocks
from ascend_sim.runtime.launcher import Launcher
from ascend_sim.runtime.tensor import Tensor, storage_of

_CONVS = ("Conv2D", "DepthwiseConv2D")
_BATCH_PRODUCTS, _OTHER_PRODUCTS = "TbeBatchMatmulElementWiseFusionPass", "ATbeMatmulElemwiseFusionPass"
_MAX_TASKS, _MAX_SHORT_TASKS = 29, 6


class _Epilogue(NamedTuple):
    vendor_name: str
    cube_types: tuple[str, ...]
    trait: Literal["any", "fixpipe", "residual"] = "any"


class _Gate(NamedTuple):
    """An epilogue that reads the cube's result twice, as x * Sigmoid(x) does."""

    vendor_name: str
    cube_types: tuple[str, ...]
    tasks: tuple[str, ...]


_EPILOGUES = (
    _Epilogue("TbeConvFixPipeFusionPass", _CONVS, "fixpipe"),
    _Epilogue("TbeConvDoubleInFusionPass", _CONVS, "residual"),
    _Epilogue("TbeDepthwiseConvElemwiseFusionPass", ("DepthwiseConv2D",)),
    _Epilogue("TbeConvCommonRules0FusionPass", ("Conv2D",)),
    _Epilogue("TbeConv3dElemwisePass", ("Conv3D",)),
    _Epilogue("TbeDxElemwisePass", ("Conv2DTranspose",)),
    _Epilogue("TbeConv3dDxElemwisePass", ("Conv3DTranspose",)),
    _Epilogue(_BATCH_PRODUCTS, ("BatchMatMulV2",)),
)
"""The first that fits decides."""
_GATES = (
    _Gate("TbeConvSigmoidMulQuantFusionPass", _CONVS, ("Sigmoid", "Mul")),
    _Gate("TbeConv2dAddClipMulDivFusionPass", _CONVS, ("Add", "ClipByValue", "Mul", "RealDiv")),
    _Gate(_BATCH_PRODUCTS, ("BatchMatMulV2",), ("Mul", "Sigmoid", "Mul")),
)
"""Only chips whose cores have both units fuse these."""
_SHORT_CHAINS, _CHAINS_OF_ONE_SHAPE = "TbeEltwiseFusionPass", "AutomaticUbFusion"

UB_NAMES = (
    *dict.fromkeys(each.vendor_name for table in (_EPILOGUES, _GATES) for each in table),
    _OTHER_PRODUCTS, _SHORT_CHAINS, _CHAINS_OF_ONE_SHAPE,
)  # fmt: skip


def passes_for(family: Family, cube: Launcher | None, chain: Sequence[Launcher], inputs: Sequence[Tensor]) -> list[str]:
    """The passes that can merge element-wise tasks, which read `inputs`, and any `cube` task that feeds them."""
    size, count = chain[-1].outputs[0].size, len(chain) + bool(cube)
    full_inputs = sum(tensor.size == size for tensor in inputs)
    is_short, has_one_shape = count <= _MAX_SHORT_TASKS, count <= _MAX_TASKS and full_inputs == len(inputs)
    if cube is None or not (is_short or has_one_shape):
        return [_SHORT_CHAINS] * is_short + [_CHAINS_OF_ONE_SHAPE] * has_one_shape
    if not all(map(allows_blocks, chain)):
        return []
    if sum(storage_of(cube.outputs[0]) in map(storage_of, launcher.inputs) for launcher in chain) > 1:
        types, gates = tuple(launcher.op_type for launcher in chain), () if family.has_split_cores else _GATES
        matching = (each for each in gates if types == each.tasks)
        return [each.vendor_name for each in matching if cube.op_type in each.cube_types]
    traits = {"any": True, "fixpipe": family.has_split_cores, "residual": full_inputs > 1}
    fitting = (each.vendor_name for each in _EPILOGUES if cube.op_type in each.cube_types and traits[each.trait])
    return [next(fitting, _OTHER_PRODUCTS)]
