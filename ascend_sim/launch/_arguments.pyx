"""Checks the arguments of kernel calls, and reports bad ones as a KernelError.

It is compiled because every call in a kernel passes through it, and a Python frame would cost more than the checks.
"""
from cpython.number cimport PyNumber_Index
from cpython.object cimport PyObject_Call

import functools
import inspect

import numpy as np

from ascend_sim.errors import KernelError, SimError

cdef tuple BOOL_TYPES = (int, np.integer, np.bool_)


def checked(function):
    """Report missing, surplus or mistyped arguments, and unknown dtypes. The running block adds the kernel's line."""

    @functools.wraps(function)
    def call(*args, **keywords):
        try:
            return PyObject_Call(function, args, keywords)
        except KernelError:
            raise
        except SimError as error:
            raise KernelError(str(error)) from None
        except TypeError as mistyped:
            signature, cause = inspect.signature(function), f"an argument has the wrong type ({mistyped})"
            try:
                signature.bind(*args, **keywords)
            except TypeError as error:
                cause = error
            names = ", ".join(name for name in signature.parameters if name not in ("self", "named"))
            name = function.__qualname__.removesuffix(".__init__")
            raise KernelError(f"{name}({names.replace('extent', '...')}): {cause}") from None

    return call


def checked_methods(kind):
    """Apply `checked` to a class's constructor and public methods."""
    for name, member in list(vars(kind).items()):
        if inspect.isfunction(member) and (name == "__init__" or not name.startswith("_")):
            setattr(kind, name, checked(member))
    return kind


def switch(value, str what):
    """Return `value` as a bool."""
    if not isinstance(value, BOOL_TYPES):
        raise KernelError(f"{what} must be True or False, not {value!r}")
    return bool(value)


def whole(value, str what, limit=None):
    """Return `value` as an integer from 0 to `limit`."""
    try:
        number = PyNumber_Index(value)
    except TypeError:
        raise KernelError(f"{what} must be an integer, not {value!r}") from None
    if number < 0 or (limit is not None and number > limit):
        rule = "cannot be negative" if limit is None else f"must be from 0 to {limit}"
        raise KernelError(f"{what} is {number}, but {rule}", "out-of-range")
    return number
