"""Tasks with known figures, and awkward names for them."""

from dataclasses import replace as changed

from ascend_sim.profiling.profile import Profile
from ascend_sim.profiling.task import Operand, Task
from ascend_sim.profiling.timeline import Span, Timeline

CAST = Task(
    name="narrow", op_type="Cast", engine="AI_VECTOR_CORE", reason="it has a kernel", fidelity="instruction",
    block_dim=64, cycles=1_234_567_890, duration_us=748_222.96, pipe_cycles={"MTE2": 1_000, "V": 0},
    inputs=(Operand("float32", (8, 3, 224, 224)),), outputs=(Operand("float16", (8, 3, 224, 224)),),
)  # fmt: skip
FILL = changed(
    CAST, name="ones", op_type="Fill", engine="AI_CPU", reason="no kernel " * 20, fidelity="reference", cycles=10,
    duration_us=1.04,
)  # fmt: skip
PRODUCT = Task(
    name="dense", op_type="MatMulV2", engine="AI_CORE", reason="it has a kernel", fidelity="tile", block_dim=12,
    cycles=18_000, duration_us=12.0, pipe_cycles={"M": 9_000, "MTE2": 13_500, "FIX": 1_800},
    bound="DRAM", operations=1_200_000_000, read_bytes=10_000_000, written_bytes=2_000_000,
    attributes={"transpose_b": True}, outputs=(Operand("bfloat16", (64, 16)),),
    inputs=(Operand("bfloat16", (64, 32)), Operand("bfloat16", (16, 32)), Operand("float32", ())),
)  # fmt: skip
AWKWARD = (
    "=1+1", "+x", "-2+3", "@SUM(A1)", " =A1", "\t=A1", 'a,"b"', "two\nlines\r", "卷积", "\x1b[2J\0",
    "\ud800\u2028\u202e",
    "</script><i id=leak>", "<!--<script>", "'\"><i id=leak>", "</title></svg><i id=leak>", "&lt;$x ${y} {z} \\",
)  # fmt: skip


def profile_of(*tasks, soc="Ascend910B2"):
    profile = Profile(soc)
    profile.tasks += tasks
    return profile


def kernel_task(file, name="copier"):
    """Two cores run a load, a vector instruction and a second load, from lines 1, 2 and 1 of `file`."""
    commands = ("MTE2", "copy", 0, 900, 0, 7), ("V", "vector", 900, 1800, 900, 8), ("MTE2", "copy", 720, 1080, 0, 7)
    spans = [Span(block, core, *command) for block, core in enumerate((0, 3)) for command in commands]
    return changed(
        CAST, name=name, op_type=name, block_dim=2, cycles=1800, duration_us=3.0, pipe_cycles={"MTE2": 1080, "V": 900},
        timeline=Timeline(spans, {7: (str(file), 1), 8: (str(file), 2)}),
    )  # fmt: skip


def awkward_profile(folder):
    """Each awkward name is in every field that a model or a kernel's source can fill."""
    tasks = []
    for name in AWKWARD:
        operator = {"name": name, "op_type": name, "attributes": {"fused": {name: name}, name: name}}
        tasks += changed(PRODUCT, **operator), changed(FILL, **operator, reason=f"not convertible: {name}")
    source = folder / "<i id=leak>.py"
    source.write_text("load('</code></script><i id=leak>')\nadd()\n")
    profile = profile_of(*tasks, kernel_task(source, AWKWARD[-3]))
    profile.notes += AWKWARD
    profile.peak_bytes, profile.weight_bytes, profile.live_bytes = 3000, 1000, {len(tasks) - 3: 1500}
    return profile
