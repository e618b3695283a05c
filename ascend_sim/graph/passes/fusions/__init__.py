"""The converter's graph fusions, in the order in which they run. Those that only merge kernels are in `tasks`."""

from ascend_sim.graph.passes.fusions.add_norm import fuse_add_layer_norm, fuse_add_rms_norm
from ascend_sim.graph.passes.fusions.common_subexpressions import share_common_subexpressions
from ascend_sim.graph.passes.fusions.conv_affine import fold_add_into_conv, fold_bias_into_conv, fold_mul_into_conv
from ascend_sim.graph.passes.fusions.conv_batch_norm import (
    fold_batch_norm_into_conv,
    fold_batch_norm_into_conv_transpose,
)
from ascend_sim.graph.passes.fusions.dropout import remove_dropout
from ascend_sim.graph.passes.fusions.gelu import fuse_gelu, fuse_tanh_gelu
from ascend_sim.graph.passes.fusions.layer_norm import fuse_layer_norm
from ascend_sim.graph.passes.fusions.lone_batch_norm import fold_batch_norm_statistics
from ascend_sim.graph.passes.fusions.matmul_bias import fold_bias_into_matmul
from ascend_sim.graph.passes.fusions.matmul_transpose import fold_transpose_into_matmul
from ascend_sim.graph.passes.fusions.mish import fuse_mish
from ascend_sim.graph.passes.fusions.pads import fold_pad_into_average_pool, fold_pad_into_conv, fold_pad_into_max_pool
from ascend_sim.graph.passes.fusions.rms_norm import fuse_rms_norm
from ascend_sim.graph.passes.fusions.transposes import cancel_transposes

PASSES = (
    remove_dropout,
    cancel_transposes,
    fold_pad_into_conv,
    fold_pad_into_average_pool,
    fold_pad_into_max_pool,
    fold_bias_into_conv,
    fold_batch_norm_into_conv,
    fold_batch_norm_into_conv_transpose,
    fold_mul_into_conv,
    fold_add_into_conv,
    fold_batch_norm_statistics,
    fuse_layer_norm,
    fuse_rms_norm,
    fuse_gelu,
    fuse_tanh_gelu,
    fuse_mish,
    fold_bias_into_matmul,
    fold_transpose_into_matmul,
    fuse_add_layer_norm,
    fuse_add_rms_norm,
    share_common_subexpressions,  # last, since a shared node would break up the patterns above
)
