"""`ascend-sim exec`, and what a build says when it fails."""

import json
import os
import select
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from support.ascendc import A2, FOLDER, REGISTERS, line_of, needs_compiler
from support.cli import call
from support.kernel import device

import ascend_sim as sim
from ascend_sim import ascendc

pytestmark = needs_compiler
COMPILERS = [
    pytest.param(name, marks=pytest.mark.skipif(not shutil.which(name), reason=f"no {name}"))
    for name in ("g++", "clang++")
]


def start(ending, *flags):
    main = (
        "import sys, ascend_sim.cli as cli; status = cli.main(); "
        "assert not {'onnx', 'ascend_sim.ops'} & set(sys.modules); sys.exit(status)"
    )
    command = [sys.executable, "-c", main, "exec", str(FOLDER / "host.asc"), "--soc", A2, "--arg", ending, *flags]
    return subprocess.Popen(
        [*command, "-DEXTRA=1", "-I", str(FOLDER / "include")], stdout=subprocess.PIPE, stderr=subprocess.PIPE,
        text=True, env=os.environ | {"PYTHONUNBUFFERED": ""}, start_new_session=True,
    )  # fmt: skip


def run(ending, *flags):
    with start(ending, *flags) as process:
        streams = process.communicate()
    return subprocess.CompletedProcess(process.args, process.returncode, *streams)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_output_and_status_are_passed_on(compiler, monkeypatch):
    monkeypatch.setenv("ASCEND_SIM_CXX", compiler)
    done = run("return")
    assert done.returncode == 3, done.stderr
    assert done.stdout.startswith("<<<22 99>>>(arch 2201) ") and done.stdout.endswith("frees: 0 107000\n")
    assert done.stderr.startswith("ascend-sim: launch: scale, 2 blocks: ")


def test_json_and_the_report(tmp_path):
    done = run("exit", "--json", "--report", str(tmp_path))
    document = json.loads(done.stdout)
    (task,) = document["profile"]["tasks"]
    assert (done.returncode, document["status"], document["signal"], document["findings"]) == (4, 4, None, [])
    assert f" {task['duration_us'] * 1000:.0f} ns" in document["output"]
    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(words in page for words in ("scale", "Pipes", "Source lines", "AscendC::Muls(local"))
    assert "AscendC::DataCopy(local" in (tmp_path / "trace.json").read_text("utf-8")


def test_a_warning_of_the_build_is_among_the_findings(tmp_path):
    (tmp_path / "p.asc").write_text("__global__ void k(float* x) { double d = *x; *x = d * d; }\nint main() {}\n")
    result = call("exec", str(tmp_path / "p.asc"), "--soc", A2, "--json")
    kinds = {(finding["severity"], finding["kind"]) for finding in json.loads(result.out)["findings"]}
    assert (result.status, kinds) == (0, {("warning", "compiler-limit")}) and "p.asc:1" in result.err


def test_allow_takes_lists_of_known_kinds():
    done = run("use after free", "--json", "--allow", "stream-race,leak", "--allow", "use-after-free")
    (finding,) = json.loads(done.stdout)["findings"]
    assert (done.returncode, finding["severity"], finding["kind"]) == (0, "warning", "use-after-free")
    refused = call("exec", str(FOLDER / "host.asc"), "--soc", A2, "--allow", "leak,races")
    assert refused.status == 2 and all(kind in refused.err for kind in ("races", "stream-race", "cross-block"))


@pytest.mark.parametrize(
    ("ending", "kind", "marker"),
    [
        ("finding", "out-of-bounds", "load"),
        ("overrun", "out-of-bounds", "copy back"),
        ("host pointer", "wrong-memory", "stray"),
        ("wild pointer", "wrong-memory", "nowhere"),
        ("use after free", "use-after-free", "reuse"),
        ("zero blocks", "out-of-range", "misbehave"),
    ],
)
def test_a_finding_ends_the_program(ending, kind, marker):
    done = run(ending, "--json")
    (finding,) = json.loads(done.stdout)["findings"]
    assert (done.returncode, finding["kind"], finding["lines"][-1:]) == (
        1, kind, [{"file": str(FOLDER / "host.asc"), "line": line_of("host", marker)}],
    )  # fmt: skip
    assert f"host.asc:{line_of('host', marker)} " in done.stderr


@pytest.mark.parametrize(("ending", "status", "words"), [("crash", 139, "signal 11"), ("kernel", 1, "inside a kernel")])
def test_other_bad_endings(ending, status, words):
    done = run(ending)
    assert done.returncode == status and words in done.stderr and "Traceback" not in done.stderr
    assert done.stdout.startswith("<<<22")


def test_a_crash_in_a_kernel_names_its_launch_and_keeps_what_it_printed():
    done = run("abort")
    assert done.returncode > 128 and done.stdout.endswith("in the kernel\n")
    assert "in the kernel `misbehave`" in done.stderr and f"host.asc:{line_of('host', 'misbehave')} " in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux signals a process when its parent ends")
def test_an_endless_program_ends_with_the_command():
    with start("spin") as process:
        assert "in the kernel\n" in iter(process.stdout.readline, "")
        process.kill()
        is_closed = select.select([process.stdout], [], [], 30)[0]
        if not is_closed:
            os.killpg(process.pid, signal.SIGKILL)
    assert is_closed


def test_a_missing_file_or_compiler(monkeypatch, tmp_path):
    assert call("exec", str(tmp_path / "absent.asc"), "--soc", A2).status == 2
    monkeypatch.delenv("ASCEND_SIM_CXX", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    result = call("exec", str(FOLDER / "host.asc"), "--soc", A2)
    assert result.status == 1 and "install g++ or clang++" in result.err


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("__global__ __mix__(2, 1) void f() {}", "__mix__ takes (1, 2)"),
        ('#include "torch/extension.h"', "framework bindings are not supported"),
        ("void f() { AscendC::Sigmod(); }", "does not compile"),
        ("int f() { return missing; }", "does not compile"),
        ("int f() { return GetBlockIdx() + TILE_M; }", "does not compile"),
        ("bfloat16_t x; int* y = decltype(x)();", "'bfloat16_t'"),
        ("void f() { asim::type<void>(); }", "not an element type"),
        ("void f() { f<<<1>>; }", "a launch has the form"),
    ],
)
def test_a_failed_build_names_the_cause_and_the_line(compiler, line, words, tmp_path, monkeypatch):
    monkeypatch.setenv("ASCEND_SIM_CXX", compiler)
    (tmp_path / "坏 bad.asc").write_text(f"\n\n{line}\n")
    with pytest.raises(sim.SimError) as caught:
        ascendc.compile(tmp_path / "坏 bad.asc")
    assert words in str(caught.value) and f"bad.asc:3  {line}" in str(caught.value)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_specialised_and_repeated_kernels_and_elements_of_half(compiler, tmp_path, monkeypatch):
    monkeypatch.setenv("ASCEND_SIM_CXX", compiler)
    (tmp_path / "forms.asc").write_text("""
        #include "kernel_operator.h"
        using Half = std::numeric_limits<half>;
        static_assert(Half::lowest() == -65504.0f && Half::min() == 0x1p-14f && Half::epsilon() == 0x1p-10f);
        static_assert(AscendC::NumericLimits<bfloat16_t>::QuietNaN().bits == 0x7FC0 && likely(2) && !unlikely(0));
        static_assert(AscendC::NumericLimits<half>::SignalingNaN().bits == 0x7D00);
        static_assert(AscendC::NumericLimits<half>::NegativeInfinity().bits == 0xFC00);
        namespace a { __global__ void same() {} }
        namespace b { __global__ void same() {} }
        template <typename T> __global__ void pick(T*) {}
        template <> __global__ void pick<int>(int*) {}
        __global__ void mix(half* address)
        {
            AscendC::GlobalTensor<half> x;
            x.SetGlobalBuffer(address);
            const float first = x(0);
            const half second = x(1);
            x(2) = x(0) * x(1) + first + second + static_cast<float>(x(1)) + half(x(0));
        }
    """)
    program, x = ascendc.compile(tmp_path / "forms.asc"), device(A2).tensor(np.float16([1.5, 4, 0]))
    assert repr(program) == "<kernels of forms.asc: mix, pick<...>>"
    with pytest.raises(sim.SimError, match="several kernels have this name"):
        program["a::same"]
    with pytest.warns(sim.KernelWarning, match="arithmetic and comparisons on half"):
        x.device.launch(program.mix, 1, x)
    assert x.numpy()[2] == 17


def test_a_build_is_kept_until_a_header_a_define_or_the_chip_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("ASCEND_SIM_CACHE", str(tmp_path))
    source = tmp_path / "sum.asc"
    source.write_text('#include "term.h"\n__global__ void sum(int* z) { *z = TERM + EXTRA + __NPU_ARCH__; }\n')

    def outcome(term, extra, soc=REGISTERS):
        (tmp_path / "term.h").write_text(f"#define TERM {term}\n")
        z = device(soc).empty(1, np.int32)
        device(soc).launch(ascendc.compile(source, defines={"EXTRA": extra}).sum, 1, z)
        return z.numpy()[0], len(list((tmp_path / "ascendc").glob("*.so")))

    outcomes = [outcome(1, 0), outcome(1, 0), outcome(2, 0), outcome(2, 10), outcome(1, 0, A2)]
    assert outcomes == [(3511, 1), (3511, 1), (3512, 2), (3522, 3), (2202, 4)]
