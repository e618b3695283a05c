"""Any arguments to a call either run, or raise a KernelError with the kernel's line."""

import inspect
import warnings

import numpy as np
import pytest
from support.kernel import REGISTERS, device, fault

import ascend_sim as sim
from ascend_sim import kernel

NONSENSE = [None, -1, 0, 3, 2**31, 2**63 - 1, -(2**63), 2**70, 1.5, "V", (1, 2), [], object(), np.arange(3), np.float32]
BINARY, UNARY = kernel.BinaryRepeatParams, kernel.UnaryRepeatParams


def valid_calls(x):
    a, b, c = (kernel.alloc(np.float32, 256) for _ in range(3))
    bits, pipe, queue, scratch = kernel.alloc(np.uint32, 64), kernel.TPipe(), kernel.TQue("VECIN"), kernel.TBuf()
    kernel.duplicate(bits, 0, 64)
    pipe.init_buffer(queue, 2, 64)
    pipe.init_buffer(scratch, 64)
    return [
        (kernel.add, a, b, c, 64), (kernel.add, a, b, c, 64, 1, BINARY()), (kernel.adds, a, b, 1, [1, 0], 1, UNARY()),
        (lambda *s: kernel.add(a, b, c, 64, 2, BINARY(*s)), 1, 1, 1, 8, 8, 8), (kernel.exp, a, b, 8),
        (kernel.shift_left, bits, bits, 1, 8), (kernel.duplicate, a, 1, 64, 1, 1, 8), (kernel.cast, a, b, "RINT", 8),
        (kernel.compare, bits, a, b, "LT", 64), (kernel.compares, bits, a, 1, "LT", 64),
        (kernel.select, a, bits, b, c, "VSEL_CMPMASK_SPR", 8), (kernel.brcb, a, b, 1, kernel.BrcbRepeatParams()),
        (kernel.gather, a, b, bits, 0, 8), (kernel.reduce_max, a, b, c, 64, 2, 8, False),
        (kernel.reduce_sum, a, b, c, 9),
        (kernel.whole_reduce_min, a, b, 64, 2, 1, 1, 8, "ONLY_VALUE"), (kernel.block_reduce_sum, a, b, 2, 64, 1, 1, 8),
        (kernel.data_copy, a, x, 8), (kernel.data_copy_pad, a, x, 3, kernel.DataCopyPadExtParams()),
        (lambda *p: kernel.data_copy(a, x, kernel.DataCopyParams(*p)), 2, 1, 0, 0),
        (lambda *p: kernel.data_copy_pad(a, x, kernel.DataCopyExtParams(*p)), 2, 4, 0, 0),
        (lambda *p: kernel.data_copy_pad(a, x, 3, kernel.DataCopyPadExtParams(*p)), True, 1, 1, 0),
        (kernel.alloc, np.int8, 8), (kernel.set_pad_value, 0, np.int8), (kernel.set_atomic_add, np.float32),
        (kernel.set_flag, "V_S", 0), (kernel.pipe_barrier, "V"), (kernel.Mutex.lock, "V", 0),
        (kernel.cross_core_set_flag, 0, "V", 0), (kernel.set_vector_mask, 0, 1), (kernel.set_deq_scale, 1),
        (kernel.set_ctrl_spr, 48, 48, 0), (kernel.get_ctrl_spr, 48, 48), (kernel.get_block_idx,),
        (kernel.data_cache_clean_and_invalid, x, "SINGLE_CACHE_LINE"), (kernel.TQue, "VECIN", 1), (kernel.TPipe,),
        (pipe.init_buffer, kernel.TQue("VECOUT"), 2, 32), (pipe.release_event_id, "V_S", 0),
        (queue.alloc_tensor, np.int8),
        (scratch.get_with_offset, np.int8, 4, 32), (a.view, np.int8), (a.get_value, 0), (x.set_value, 0, 1),
        (lambda *where: a[slice(*where[:3])].numpy(), 0, 8, 1),
    ]  # fmt: skip


def count_calls():
    found = []
    device(REGISTERS).launch(lambda x: found.extend(valid_calls(x)), 1, device(REGISTERS).empty(64, np.float32))
    return [len(entry) - 1 for entry in found]


@pytest.mark.parametrize(("number", "arity"), list(enumerate(count_calls())))
def test_nonsense_in_every_position(number, arity):
    dev = device(REGISTERS)
    x = dev.tensor(np.zeros(64, np.float32))

    def run(x, change):
        call, *arguments = valid_calls(x)[number]
        call(*change(arguments))

    dev.launch(run, 1, x, list, check=False)
    changes = [lambda given: given[1:], lambda given: [*given, 1, 1, 1, 1, 1, 1]]
    changes += [
        lambda given, at=at, bad=bad: [*given[:at], bad, *given[at + 1 :]] for at in range(arity) for bad in NONSENSE
    ]
    for change in changes:
        try:
            with warnings.catch_warnings(action="ignore"):
                dev.launch(run, 1, x, change, check=False)
        except sim.KernelError as error:
            assert error.lines[-1].file == __file__


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda a: kernel.add(a, a), "add(dst, a, b, ...): missing a required argument: 'b'"),
        (lambda a: kernel.add(a, a, a), "(count) or (mask, repeat, params)"),
        (lambda a: kernel.add(a, a, a, 8, repeat_times=1), "(count) or (mask, repeat, params)"),
        (lambda a: kernel.add(a, a, a, 64, 256), "repeat is 256"),
        (lambda a: kernel.add(a, a, a, 64, 1, UNARY()), "BinaryRepeatParams"),
        (lambda a: kernel.add(a, a, a, 64, 1, BINARY(0)), "block stride is 0"),
        (lambda a: kernel.add(a, a, a, 64, 1, BINARY(1, 256)), "block stride is 256"),
        (lambda a: kernel.abs(a, a, 64, 1, UNARY(1, 1, 256)), "repeat stride is 256"),
        (lambda a: kernel.add(a, a, a.view(np.int32), 8), "one dtype"),
        (lambda a: kernel.alloc("float33", 8), "not an Ascend dtype"),
        (lambda a: kernel.set_flag("MTE2_X"), "MTE2_V"),
        (lambda a: a[3], "get_value"),
        (lambda a: a.__setitem__(0, 1), "set_value"),
    ],
)
def test_a_mistake_names_its_cause_and_line(mistake, words):
    error = fault(device(), lambda: mistake(kernel.alloc(np.float32, 64)))
    assert words in str(error)
    assert tuple(error.lines[-1]) == (__file__, inspect.getsourcelines(mistake)[1])


def test_a_kernels_own_type_error_stays_one():
    with pytest.raises(TypeError):
        device().launch(lambda: len(1), 1)
