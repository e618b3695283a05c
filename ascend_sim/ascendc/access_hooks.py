"""The compiler flags that make a kernel's raw memory accesses call our hooks."""

# The kernel sanitizer needs no runtime library. It only inserts calls to the store hooks in asim/calls.h.
_HOOKS = {"asan-instrument-reads": 0, "asan-instrumentation-with-call-threshold": 0, "asan-stack": 0, "asan-globals": 0}
GCC_FLAGS = tuple(f"--param={name}={value}" for name, value in _HOOKS.items())
CLANG_FLAGS = tuple(flag for name, value in _HOOKS.items() for flag in ("-mllvm", f"-{name}={value}"))
LINUX_FLAGS = ("-fsanitize=kernel-address", "-pthread", "-Wl,-Bsymbolic-functions")  # our hooks, even beside real ASan
