"""Mutexes that are not locked and unlocked in pairs."""

from ascend_sim import kernel
from support.checker import A5, X, loaded, mistake, sync


def copy_out(y, x):
    tile = loaded(x)
    sync("V_MTE3")
    kernel.data_copy(y, tile, 64)


@mistake("deadlock", "mutex 0 is locked again", soc=A5, gives=X[:64])
def mutex_locked_twice(y, x, fixed):
    kernel.Mutex.lock("V", 0)  # 1
    if fixed:
        kernel.Mutex.unlock("V", 0)
    kernel.Mutex.lock("MTE3", 0)  # 2
    kernel.Mutex.unlock("MTE3", 0)
    copy_out(y, x)


@mistake("mutex-misuse", "MTE2 unlocks mutex 0", soc=A5, gives=X[:64])
def mutex_unlocked_on_another_pipe(y, x, fixed):
    kernel.Mutex.lock("V", 0)
    kernel.Mutex.unlock("V" if fixed else "MTE2", 0)  # 1
    copy_out(y, x)


@mistake("mutex-misuse", "still locked", soc=A5, gives=X[:64])
def mutex_left_locked(y, x, fixed):
    kernel.Mutex.lock("V", 0)  # 1
    copy_out(y, x)
    if fixed:
        kernel.Mutex.unlock("V", 0)


@mistake("unsupported", "has no Mutex", gives=X[:64])
def mutex_on_an_a2(y, x, fixed):
    if not fixed:
        kernel.Mutex.lock("V", 0)  # 1
    copy_out(y, x)
