"""Runs a program's `main` in a child process, so that a crash can be reported."""

from __future__ import annotations

import ctypes
import os
import pickle
import signal
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import IO, NamedTuple, NoReturn

from ascend_sim.ascendc import _bridge, marshalling, own_path
from ascend_sim.ascendc.acl.host import AclHost, HostOptions, LaunchStart
from ascend_sim.ascendc.building.source_file import Libraries
from ascend_sim.ascendc.shared_library import SharedLibrary
from ascend_sim.ascendc.source_lines import frame_at
from ascend_sim.errors import KernelError, KernelWarning, SimError, SourceLine, invalid_argument
from ascend_sim.profiling.task import Task
from ascend_sim.runtime.device import Device

_FAILED = 1


class FindingEvent(NamedTuple):
    is_error: bool
    kind: str
    message: str
    block: int | None
    lines: tuple[SourceLine, ...]


class ProgramExit(NamedTuple):
    status: int
    """If negative, the signal that ended the program."""


Event = LaunchStart | Task | FindingEvent | ProgramExit


def finding_of(problem: BaseException) -> FindingEvent:
    if isinstance(problem, KernelError | KernelWarning):
        return FindingEvent(isinstance(problem, KernelError), problem.kind, str(problem), problem.block, problem.lines)
    return FindingEvent(not isinstance(problem, Warning), "", str(problem) or type(problem).__name__, None, ())


def _exit_now(status: int, _: object) -> None:
    _bridge.flush_output()
    os._exit(status)


_EXIT_NOW = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p)(_exit_now)


def _skip_inherited_exit_handlers() -> None:
    """Skip onnxruntime's, which wait for threads that a fork lacks. The program's own handlers still run first."""
    if "onnxruntime" in sys.modules and (on_exit := getattr(ctypes.CDLL(None), "on_exit", None)):
        on_exit(_EXIT_NOW, None)


class _Child:
    """`notify` prints each event at once, in order with the program's output. The event also goes to the parent."""

    def __init__(self, channel: IO[bytes], notify: Callable[[Event], None]) -> None:
        self._channel, self._notify = channel, notify

    def _send(self, event: Event) -> None:
        _bridge.flush_output()
        self._notify(event)
        pickle.dump(event, self._channel)
        self._channel.flush()

    def _stop(self, problem: BaseException) -> NoReturn:
        """Report the problem and exit. The program's destructors are skipped, since the device has failed."""
        try:
            if not isinstance(problem, SimError | MemoryError):
                traceback.print_exception(problem)
            self._send(finding_of(problem))
        finally:
            os._exit(_FAILED)

    def _serve(
        self, host: AclHost, name: str, file: str, line: int, given: list[marshalling.Value]
    ) -> marshalling.Result:
        try:
            call_at_line = frame_at(file, line)
            return call_at_line(lambda: host.serve(name, [*map(marshalling.decode_value, given)])), 0, 0, 0
        except BaseException as problem:
            self._stop(problem)

    def run(
        self, libraries: Libraries, arguments: Sequence[str], device: Callable[[], Device], options: HostOptions
    ) -> NoReturn:
        try:
            for number in (signal.SIGINT, signal.SIGPIPE):
                signal.signal(number, signal.SIG_DFL)
            _bridge.prepare_child_process()
            warnings.showwarning = lambda message, *_, **__: self._send(
                finding_of(Warning(message) if isinstance(message, str) else message)
            )
            warnings.simplefilter("once", KernelWarning)
            _skip_inherited_exit_handlers()
            own_path.open_link(arguments[0])
            host = AclHost(device(), self._send, options)
            _bridge.serve_host(lambda *call: self._serve(host, *call))
            main = SharedLibrary(libraries.main).main
            host.cube_entries = SharedLibrary(libraries.cube).launches
            if main is None:
                raise invalid_argument(
                    f"{arguments[0]} has no `main`; launch its kernels from Python, with ascendc.compile"
                )
            status = main(len(arguments), (ctypes.c_char_p * (len(arguments) + 1))(*map(os.fsencode, arguments)), None)
        except BaseException as problem:
            self._stop(problem)
        _bridge.exit_process(status)


def run(
    libraries: Libraries, arguments: Sequence[str], device: Callable[[], Device], notify: Callable[[Event], None],
    options: HostOptions, output: IO[bytes] | None = None,
) -> Iterator[Event]:  # fmt: skip
    """Yield each launch and finding, then the exit status.

    The first argument is the source file. The program's stdout goes to `output`, if given.
    """
    sys.stdout.flush()
    sys.stderr.flush()
    _bridge.flush_output()
    reading, writing = os.pipe()
    child = os.fork()  # a new interpreter would take longer to start than most programs take to run
    if not child:
        os.close(reading)
        if output is not None:
            os.dup2(output.fileno(), 1)
        _Child(os.fdopen(writing, "wb"), notify).run(libraries, arguments, device, options)
    os.close(writing)
    try:
        with os.fdopen(reading, "rb") as channel:
            while channel.peek(1):
                yield pickle.load(channel)
    except (EOFError, pickle.UnpicklingError):
        pass  # the child died while writing; its status shows that
    except BaseException:
        os.kill(child, signal.SIGKILL)
        raise
    finally:
        status = os.waitpid(child, 0)[1]
    yield ProgramExit(os.waitstatus_to_exitcode(status))
