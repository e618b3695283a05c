"""Passes a Ctrl-C on to a thread of ours, since only the main one gets it."""

import ctypes
import threading


def stop(thread: threading.Thread) -> None:
    """Raise SystemExit in a live thread, as soon as it next runs Python."""
    if thread.ident is not None:
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident), ctypes.py_object(SystemExit))


def listen() -> None:
    """For native loops to call. Running any Python takes a signal or a `stop`, and lets other threads have the GIL."""
