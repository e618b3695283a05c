"""The host's mistakes, each beside its mended twin, and the status codes."""

import functools
import sys
import tempfile

import pytest
from support.ascendc import A2, FOLDER, REGISTERS, line_of, needs_compiler

import ascend_sim as sim
from ascend_sim import chips
from ascend_sim.ascendc import process
from ascend_sim.ascendc.acl.host import HostOptions
from ascend_sim.ascendc.own_path import ProgramFile

pytestmark = needs_compiler
SOURCE = FOLDER / "acl" / "calls.asc"
ERROR, WARNING = True, False


@functools.cache
def library():
    return ProgramFile(SOURCE, []).build(chips.find(A2))


def run(*arguments, soc=A2, **options):
    """Return the status, the findings and the output."""
    with tempfile.TemporaryFile() as output:
        *events, ending = process.run(
            library(), [str(SOURCE), *arguments], lambda: sim.Device(soc, threads=1), lambda _: None,
            HostOptions(**options), output,
        )  # fmt: skip
        output.seek(0)
        findings = [event for event in events if isinstance(event, process.FindingEvent)]
        return ending.status, findings, output.read().decode()


@pytest.mark.parametrize(
    ("name", "is_error", "kind", "earlier", "words"),
    [
        ("copy back", ERROR, "stream-race", "produce", "aclrtMemcpy reads bytes 4 to 8 of the 256-byte device"),
        ("overwrite", ERROR, "stream-race", "produce", "`move` on stream 1 reads"),
        ("default stream", ERROR, "stream-race", "produce", "aclrtStreamWaitEvent on the default stream"),
        ("same bytes", ERROR, "stream-race", "produce", "on stream 2 writes bytes 124 to 128"),
        ("chain of events", ERROR, "stream-race", "produce", "aclrtRecordEvent on stream 1"),
        ("early record", ERROR, "stream-race", "after the record", "aclrtSynchronizeStream on stream 1"),
        ("atomics", ERROR, "stream-race", "add", "atomically updates"),
        ("pinned result", ERROR, "stream-race", "download", "host code reads bytes 4 to 8 of the 256-byte pinned"),
        ("pinned source", ERROR, "stream-race", "upload", "host code writes bytes 28 to 32"),
        ("free", ERROR, "use-after-free", "produce", "aclrtFree releases"),
        ("free pinned", ERROR, "use-after-free", "pending", "aclrtFreeHost releases"),
        ("timing", WARNING, "stream-race", "record", "107006"),
        ("dead stream", ERROR, "use-after-free", "destroy the stream", "stream has been destroyed"),
        ("dead event", ERROR, "use-after-free", "destroy the event", "event has been destroyed"),
        ("no stream", ERROR, "invalid-call", None, "aclrtCreateStream"),
        ("destroy late", WARNING, "double-free", "reset", "already been destroyed"),
        ("freed argument", ERROR, "use-after-free", "release", "aclrtFree has released"),
        ("host load", ERROR, "wrong-memory", None, "host code reads bytes 4 to 8"),
        ("host store", ERROR, "wrong-memory", None, "host code writes bytes 4 to 8"),
        ("save early", ERROR, "stream-race", "fetch", "host code reads bytes 0 to 32 of the 256-byte pinned"),
        ("posix read", ERROR, "wrong-memory", None, "host code writes bytes 0 to 8"),
        ("posix pread", ERROR, "wrong-memory", None, "host code writes bytes 0 to 8"),
        ("posix pwrite", ERROR, "wrong-memory", None, "host code reads bytes 0 to 8"),
        ("stream read", ERROR, "wrong-memory", None, "host code writes bytes 0 to 8"),
        ("stream write", ERROR, "wrong-memory", None, "host code reads bytes 0 to 8"),
        ("freed pinned", ERROR, "use-after-free", "unpin", "aclrtFreeHost has released"),
        ("past pinned", ERROR, "out-of-bounds", None, "host code writes bytes 256 to 260 of the 256-byte pinned"),
        ("unwritten", WARNING, "copied-unwritten", None, "4 of them were never written, from byte 128"),
        ("small pinned", ERROR, "out-of-bounds", None, "bytes 4 to 260"),
        ("copy to padding", WARNING, "padding", None, "the 60 bytes that aclrtMalloc adds"),
    ],
)
def test_a_mistake_is_reported_and_its_mended_twin_is_clean(name, is_error, kind, earlier, words):
    status, (finding,), _ = run(name)
    assert (status, finding.is_error, finding.kind) == (is_error, is_error, kind) and words in finding.message
    assert [line.line for line in finding.lines] == [line_of("acl/calls", each) for each in (earlier, name) if each]
    assert run(name, "mended")[:2] == (0, [])


def test_a_program_may_have_its_own_read_and_write():
    assert run("own names") == (0, [], "5")


def test_a_missing_set_up_warns_once():
    status, (finding,), _ = run("no set-up")
    assert (status, finding.kind, finding.lines[0].line) == (0, "missing-setup", line_of("acl/calls", "first call"))
    assert "call aclInit and aclrtSetDevice first" in finding.message


@pytest.mark.parametrize(("name", "kind"), [("copy back", "stream-race"), ("host load", "wrong-memory")])
def test_an_allowed_kind_only_warns(name, kind):
    status, (finding,), output = run(name, allow=(kind,))
    assert (status, finding.is_error, finding.kind, output) == (0, WARNING, kind, "1")
    assert run(name, allow=("use-after-free",))[0] == 1


def test_without_the_checker_races_and_unwritten_bytes_pass():
    assert run("copy back", check=False) == (0, [], "1") and run("unwritten", check=False) == (0, [], "")


@pytest.mark.parametrize(
    ("soc", "floats", "kind"),
    [(A2, 16, "padding"), (A2, 24, "out-of-bounds"), (REGISTERS, 8, "padding"), (REGISTERS, 16, "out-of-bounds")],
)
def test_four_bytes_are_padded_to_one_block_and_before_the_950_to_two(soc, floats, kind):
    status, (finding,), _ = run("store", str(floats), soc=soc)
    assert (status, finding.kind, finding.lines[-1].line) == (kind != "padding", kind, line_of("acl/calls", "store"))


def test_the_status_codes_are_those_of_the_vendors_runtime():
    status, findings, output = run("codes")
    assert (status, findings) == (0, [])
    assert output.splitlines() == [
        "aclInit(nullptr) = 100002",
        "aclrtSetDevice(7) = 107001",
        "aclrtCreateContext(&context, 7) = 107001",
        "aclrtCreateStream(nullptr) = 100000",
        "aclrtDestroyStream(nullptr) = 100000",
        "aclrtFree(nullptr) = 100000",
        "aclrtFree(q) = 107000",
        "aclrtFreeHost(p) = 107000",
        "aclrtMemcpy(nullptr, 4, bytes, 4, UP) = 100000",
        "aclrtMemcpy(nullptr, 0, nullptr, 0, UP) = 0",
        "aclrtMemcpy(p, 4, bytes, 8, UP) = 107000",
        "aclrtMemcpy2d(p, 2, bytes, 4, 4, 1, UP) = 100000",
        "aclrtMemcpyAsync(q, 8, bytes, 8, ACL_MEMCPY_HOST_TO_HOST, nullptr) = 207000",
        "aclrtMemset(nullptr, 0, 0, 0) = 0",
        "aclrtEventElapsedTime(&time, event, event) = 507000",
        "aclrtMalloc(&p, 0, POLICY) = 100000",
        "aclrtMalloc(&p, -1, POLICY) = 207001",
        "aclrtMallocHost(&p, -1) = 207001",
        "low_bits = 0",
        "aclFinalize() + aclFinalize() = 100037",
    ]


def test_releasing_calls_serve_as_deleters():
    assert run("deleters") == (0, [], "")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has /proc/self/exe")
def test_a_program_finds_itself_at_its_source():
    assert run("own path")[2].splitlines() == [str(SOURCE), str(SOURCE.resolve()), str(SOURCE.resolve())]
