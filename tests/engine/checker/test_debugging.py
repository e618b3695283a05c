import inspect
import io
import pdb
import re
import sys
from collections import Counter

import numpy as np
from support.checker import A5, F32, X, lanes, launch, loaded, register, store

from ascend_sim import kernel, micro


@micro.vector_function
def halve(dst, src, count):
    value = register(src)
    micro.muls(value, value, 0.5, lanes(count))
    micro.store_align(dst, value, lanes(count))


def halve_thrice(y, x, pause=lambda: None):
    tile = loaded(x, 8)
    for _ in range(3):
        halve(tile, tile, 4)
    pause()
    halve(tile, tile, 0)
    store(y, tile, 4)


def test_registers_masks_and_tensors_print_their_lanes(capsys):
    @micro.vector_function
    def show(src):
        print(register(src))
        print(lanes(10))

    def run(y, x):
        partial = kernel.alloc(np.int16, 4)
        partial.set_value(1, -7)
        print(partial)
        print(x[1021:])
        for _ in range(2):
            show(loaded(x, 8))

    launch(run, soc=A5)
    shown = [
        "RegTensor<float32>[0.0 1.0 2.0 3.0 4.0 5.0 6.0 7.0" + " ?" * 56 + "]",
        "MaskReg<b32>[11111111 11000000" + " 00000000" * 6 + "] 10 of 64 lanes active",
    ]
    tensors = ["LocalTensor<int16>[? -7 ? ?]", "GlobalTensor<float32>[1021.0 1022.0 1023.0]"]
    assert capsys.readouterr().out.splitlines() == tensors + 2 * shown


def test_a_tensor_still_prints_after_its_kernel():
    kept = []
    launch(lambda y, x: kept.append(loaded(x)))
    assert repr(kept[0]) == "LocalTensor<float32>[no longer live]"


def lines_reached(**options):
    reached, code = Counter(), inspect.unwrap(halve).__code__

    def trace(frame, event, _):
        if event == "line":
            reached[frame.f_lineno] += 1
        return trace if frame.f_code is code else None

    outer = sys.gettrace()
    sys.settrace(trace)
    try:
        launch(halve_thrice, soc=A5, **options)
    finally:
        sys.settrace(outer)
    return list(reached.values())


def test_with_recording_off_every_call_is_reached():
    launch(halve_thrice, soc=A5)
    assert lines_reached() == []
    assert lines_reached(record=False) == [4, 4, 4]


def debug(commands, **options):
    output, outer = io.StringIO(), sys.gettrace()
    debugger = pdb.Pdb(stdin=io.StringIO("\n".join(commands)), stdout=output, nosigint=True, readrc=False)
    try:
        y = launch(halve_thrice, debugger.set_trace, soc=A5, **options)
    finally:
        debugger.clear_all_breaks()
        sys.settrace(outer)
    np.testing.assert_array_equal(y[:4], X[:4] / 8)
    return output.getvalue()


def test_pdb_stops_in_a_vector_function_and_prints_its_registers():
    launch(halve_thrice, soc=A5)  # which leaves recordings
    line = inspect.unwrap(halve).__code__.co_firstlineno + 3
    output = debug(["p tile", f"break {line}", "continue", "p value", "continue"])
    assert "LocalTensor<float32>[0.0 0.125 0.25 0.375 4.0" in output
    assert "RegTensor<float32>[0.0 0.125 0.25 0.375 4.0" in output


def logged(**options):
    log = io.StringIO()
    launch(halve_thrice, soc=A5, log=log, **options)
    return log.getvalue()


def test_the_log_has_each_instruction_with_its_line_and_result():
    entries = [re.fullmatch(r"block 0 \w+\.py:\d+ (.*)", line)[1] for line in logged().splitlines()]
    assert entries[:4] == [
        "alloc 32 bytes",
        "copy_count -> float32 from byte 0 [0.0 1.0 2.0 3.0 4.0 5.0 6.0 7.0]",
        "set_flag MTE2_V 0",
        "wait_flag MTE2_V 0",
    ]
    assert "muls -> float32 [0.0 0.25 0.5 0.75" + " 0.0" * 60 + "]" in entries
    assert sum(entry.startswith("muls") for entry in entries) == 4
    assert entries[-1] == "copy_pad -> float32 from byte 0 [0.0 0.125 0.25 0.375]"


def test_the_log_shows_only_what_a_tensor_call_wrote():
    def run(y, x):
        tile, bits = loaded(x), kernel.alloc(np.uint8, 32)
        kernel.compares(bits, tile, 3, "LT", 64)
        kernel.adds(tile, tile, 1, 2)
        kernel.reduce_sum(tile, tile, kernel.alloc(F32, 64), 3)
        tile.set_value(1, 1.0)

    log = io.StringIO()
    launch(run, log=log)
    assert re.findall("-> (.*)", log.getvalue())[1:] == [
        "uint8 from byte 0 [7 0 0 0 0 0 0 0]",
        "float32 from byte 0 [1.0 2.0]",
        "float32 from byte 0 [5.0]",
        "byte 4 = 0x3f800000",
    ]


def test_the_log_is_the_same_on_every_run():
    assert logged(blocks=2, check=False) == logged(blocks=2, check=False, threads=2, record=False) != ""
