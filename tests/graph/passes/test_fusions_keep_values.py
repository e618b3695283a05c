"""Each pass keeps the values of random graphs, some of which it rewrites."""

from pathlib import Path

import numpy as np
import pytest
from support.fuzz import each_seed
from support.generators import fusable_graphs as graphs
from support.graph import A2, P3, by_onnxruntime
from support.passes import switch_off

import ascend_sim as sim
from ascend_sim.graph.compiler import Compiler
from ascend_sim.graph.onnx.importer import import_model
from ascend_sim.graph.onnx.options import Options
from ascend_sim.graph.passes import fusions, tasks

IN_FLOAT32 = {
    "DropOutPass": graphs.dropout, "TransOpSymmetryEliminationPass": graphs.transposes,
    "PadConv2dFusionPass": graphs.pad_conv, "Padv3dAvgpoolFusionPass": graphs.pad_average_pool,
    "PadMaxPoolFusionPass": graphs.pad_max_pool, "AABiasaddConvFusion": graphs.conv_add_norm,
    "ConvBatchnormFusionPass": graphs.conv_add_norm, "Conv2DTransposeBatchnormFusionPass": graphs.conv_transpose_norm,
    "AConv2dMulFusion": graphs.conv_mul_add, "TBEConvAddFusion": graphs.conv_mul_add,
    "HostBNFusionPass": graphs.lone_norm, "LayerNormONNXFusionPass": graphs.layer_norm,
    "RmsNormFusionPass": graphs.rms_norm, "GeluONNXFusionPass": graphs.gelu, "GeluFusionPass": graphs.tanh_gelu,
    "SoftplusTanhMulPass": graphs.mish,
    "MatMulBiasAddFusionPass": graphs.matmul_bias, "BatchMatMulFusionPass": graphs.attention,
    "AddLayerNormFusionPass": graphs.add_layer_norm, "AddRmsNormFusionGraphPass": graphs.add_rms_norm,
    "CommonSubexpressionEliminationPass": graphs.repeats, "TbeConvFixPipeFusionPass": graphs.residual_block,
    "TbeConv3dElemwisePass": graphs.volume, "TbeConv3dDxElemwisePass": graphs.volume,
    "TbeDxElemwisePass": graphs.conv_transpose_norm, "TbeBatchMatmulElementWiseFusionPass": graphs.matmul_bias,
    "ATbeMatmulElemwiseFusionPass": graphs.gemm, "TbeEltwiseFusionPass": graphs.chain,
    "AutomaticUbFusion": graphs.chain, "FusionVirtualOpSetSwitch": graphs.halves, "ConcatNotaskPass": graphs.halves,
}  # fmt: skip
IN_FLOAT16 = {
    "TbeConvSigmoidMulQuantFusionPass": graphs.conv_swish, "TbeConvDoubleInFusionPass": graphs.residual_block,
    "TbeDepthwiseConvElemwiseFusionPass": graphs.separable_conv, "ConvConcatFusionPass": graphs.inception,
    "TbeConvCommonRules0FusionPass": graphs.separable_conv, "TbeConv2dAddClipMulDivFusionPass": graphs.conv_hard_swish,
}  # fmt: skip
"""These need a 310P or float16."""
NAMES = [*(each.vendor_name for each in fusions.PASSES), *tasks.GRAPH_FUSION_NAMES, *tasks.UB_FUSION_NAMES]
NEIGHBOURS = [
    motif for motif in dict.fromkeys([*IN_FLOAT32.values(), *IN_FLOAT16.values()]) if motif is not graphs.gelu
]


@pytest.mark.parametrize("name", NAMES)
def test_a_pass_keeps_a_random_graphs_values(name, monkeypatch):
    motif = (IN_FLOAT16 | IN_FLOAT32)[name]
    soc, mode, tolerance = (P3, "fp16", 2e-2) if name in IN_FLOAT16 else (A2, "origin", 1e-4)
    tolerance = 2e-3 if motif is graphs.gelu else tolerance  # the fused Gelu has the tanh formula

    def compiled(proto, feeds, *off):
        switch_off(monkeypatch, *off)
        shapes = {name: array.shape for name, array in feeds.items()}
        graph = Compiler(import_model(proto), sim.Device(soc), Options(precision_mode=mode)).compile(shapes).graph
        session = sim.InferenceSession(proto, soc, precision_mode=mode, allow_hf32=False)
        return session, (str(graph), len(session.estimate(shapes).tasks))

    def trial(rng):
        proto, feeds = graphs.random_model(rng, rng.sample([motif, rng.choice(NEIGHBOURS)], 2))
        (_, without), (session, with_it) = compiled(proto, feeds, name), compiled(proto, feeds)
        for result, wanted in zip(session.run(None, feeds), by_onnxruntime(proto, feeds), strict=True):
            np.testing.assert_allclose(result, wanted, rtol=0, atol=tolerance * max(abs(wanted).max(), 1), strict=True)
        return with_it != without

    # A long motif is often drawn with a wrong constant, so it may need more seeds.
    assert any(each_seed(6, trial)) or any(each_seed(24, trial)), "the pass changed no graph"


def test_the_manual_names_every_pass():
    page = (Path(__file__).parents[3] / "docs" / "fusion.md").read_text(encoding="utf-8")
    assert [name for name in NAMES if f"`{name}`" not in page] == []


@pytest.mark.parametrize(("section", "ub_runs"), [("UBFusion", False), ("GraphFusion", True)])
def test_each_name_belongs_to_its_section_of_a_switch_file(section, ub_runs):
    options = Options(fusion_switches={section: {"ALL": False}})
    assert {name for name in NAMES if options.runs(name) == ub_runs} == set(tasks.UB_FUSION_NAMES)
