"""The worked examples of the vendor's vector API pages. docs/vendor-values.md has the method.

The figures are from docs/zh/api/SIMD-API of cannmirror/asc-devkit, at 0da921b. A long random example keeps only a part.
`printed_figures.expand` has the notation. In a result, `?` is a lane that the page does not give.
"""

from typing import NamedTuple

import numpy as np
from support.kernel import A2, REGISTERS, device, in_ub
from support.published.printed_figures import agrees, expand

from ascend_sim import kernel, micro

OLDER = "Ascend310P3"
ROOM = 8320  # elements in every buffer
DTYPES = {"h": "float16", "f": "float32", "b": "int8", "B": "uint8", "s": "int16", "S": "uint16",
          "i": "int32", "I": "uint32", "l": "int64"}  # fmt: skip


class Example(NamedTuple):
    call: object
    """A function of a buffer for the result and one for each source, or None if the simulator lacks the call."""
    types: str
    """A letter of DTYPES for each buffer."""
    sources: list[str]
    printed: str
    soc: str = A2
    old: str = "0"

    def holds(self):
        if self.call is None:
            return False
        dtypes = [np.dtype(DTYPES[letter]) for letter in self.types]
        arrays = [np.zeros(ROOM, dtype) for dtype in dtypes]
        for array, text in zip(arrays, (self.old, *self.sources), strict=True):
            array[: len(expand(text))] = [float(figure) for figure in expand(text)]
        return is_printed(in_ub(device(self.soc), self.call, *arrays), self.printed)


class Copy(NamedTuple):
    """A copy of float16 elements from global memory to UB, or back."""

    call: object
    source: str
    printed: str
    inward: bool = True
    soc: str = A2

    def holds(self):
        def body(dst, src):
            local = kernel.alloc(np.float16, src.size)
            (self.call if self.inward else call("data_copy", src.size))(local, src)
            kernel.pipe_barrier("ALL")
            (call("data_copy", dst.size) if self.inward else self.call)(dst, local)

        dev = device(self.soc)
        dst = dev.tensor(np.full(len(expand(self.printed)), -1, np.float16))
        dev.launch(body, 1, dst, dev.tensor(np.resize(np.float16(expand(self.source)), 1024)))
        return is_printed(dst.numpy(), self.printed)


def is_printed(result, printed):
    pairs = zip(result.tolist(), expand(printed), strict=False)
    return all(agrees(lane, figure, result.dtype.name) for lane, figure in pairs if figure != "?")


def call(name, *arguments):
    return lambda *buffers: getattr(kernel, name)(*buffers, *arguments)


def lanewise(name, types, sources, printed, *arguments, soc=A2, old="0"):
    """An example of a call in its count form."""
    return Example(call(name, *arguments, len(expand(printed))), types, sources, printed, soc, old)


def second_result(name, count):
    return lambda dst, spare, *sources: getattr(kernel, name)(spare, dst, *sources, count)


def scaled_sum(dst, a, b):
    kernel.set_deq_scale(0.1)
    kernel.add_deq_relu(dst, a, b, 9)


def from_compare_mask(count):
    def body(dst, a, b):
        kernel.compare(None, a, b, "LT", count, 1)
        kernel.pipe_barrier("V")
        kernel.get_cmp_mask(dst)

    return body


def sorted_proposals(dst, scores):
    kernel.proposal_concat(dst, scores, 2, 4)
    kernel.pipe_barrier("V")
    kernel.rp_sort16(dst, dst, 2)


def merged_proposals(dst, scores, work):
    kernel.proposal_concat(work, scores, 4, 4)
    kernel.pipe_barrier("V")
    kernel.rp_sort16(work, work, 4)
    kernel.pipe_barrier("V")
    kernel.mrg_sort4(dst, [work[at:] for at in range(0, 512, 128)], [16] * 4)


def merged_scores(dst, scores, indices, work):
    kernel.sort32(work, scores, indices, 4)
    kernel.pipe_barrier("V")
    kernel.mrg_sort(dst, [work[at:] for at in range(0, 256, 64)], [32] * 4)


def proposals(scores):
    return " ".join(f"0*4 {score} 0*3" for score in expand(scores))


def transposed(width, high=False):
    def body(dst, src):
        rows = ([tensor[row * width :] for row in range(16)] for tensor in (dst, src))
        kernel.trans_data_to_5hd(*rows, kernel.TransDataTo5HDParams(high, high))

    return body


def gathered_by_mask(dst, src):
    assert kernel.gather_mask(dst, src, 2, None, kernel.GatherMaskParams(1, 2, 8, 0)) == 128


def on_registers(compute):
    @micro.vector_function
    def body(dst, *sources):
        result, *registers = (micro.RegTensor(tensor.dtype) for tensor in (dst, *sources))
        for register, tensor in zip(registers, sources, strict=True):
            micro.load_align(register, tensor)
        micro.store_align(dst, compute(result, *registers, micro.create_mask(np.uint16)), micro.create_mask(np.uint16))

    return body


def equal_lanes(_, a, b, mask):
    micro.compare(equal := micro.MaskReg(), a, b, mask, "EQ")
    micro.duplicate(result := micro.RegTensor(np.uint16), 1, equal)
    return result


def shifted_lanes(result, a, amounts, mask):
    micro.shift_left(result, a, amounts, mask)
    return result


UP, NEXT, DOWN = "1~512", "513~1024", "513~2"
PRIMES, EVENS = "2 3 5 7 11 13 17 19", "2~16~2"
BY_EIGHTS = [" ".join(f"{x}*8" for x in expand(text)) for text in (PRIMES, EVENS)]
HALF_MASKED = "514~640~2 ?*64 770~896~2 ?*64 1026~1152~2 ?*64 1282~1408~2"
PEAKS = "1*52 11 1*75 2*100 12 2*27 3*128 3*19 13 3*108"
DIPS = "10*52 1 10*75 20*100 2 20*27 30*128 30*19 3 30*108"
SCORES = "33.3 67.56 68.5 -11.914 25.19 -72.8 11.79 -49.47 49.44 84.4 -14.36 45.97 0*20"
UNMERGED = (
    "-38.1 82.7 -40.75 -54.62 21.67 -58.53 25.94 -79.5 -61.44 26.7 -27.45 48.78 86.75 -18.1 -58.8 62.38 "
    "46.38 -78.94 -87.7 -13.81 -13.25 46.94 -47.8 -50.44 34.16 20.3 80.1 -94.1 52.4 -42.75 83.4 80.44 "
    "-66.8 -82.7 -91.44 -95.6 66.2 -30.97 -36.53 61.66 24.92 -45.1 38.97 -34.62 -69.8 59.1 34.22 11.695 "
    "-33.47 52.1 -4.832 46.88 56.78 71.4 13.29 -35.78 52.44 -46.03 83.8 83.56 71.3 -9.086 -65.06 46.25"
)
MERGED = (
    "86.75 83.8 83.56 83.4 82.7 80.44 80.1 71.4 71.3 66.2 62.38 61.66 59.1 56.78 52.44 52.4 52.1 48.78 "
    "46.94 46.88 46.38 46.25 38.97 34.22 34.16 26.7 25.94 24.92 21.67 20.3 13.29 11.695 -4.832 -9.086 "
    "-13.25 -13.81 -18.1 -27.45 -30.97 -33.47 -34.62 -35.78 -36.53 -38.1 -40.75 -42.75 -45.1 -46.03 "
    "-47.8 -50.44 -54.62 -58.53 -58.8 -61.44 -65.06 -66.8 -69.8 -78.94 -79.5 -82.7 -87.7 -91.44 -94.1 "
    "-95.6"
)
SELECTED = [
    "-80.4933 52.2499 -50.6124 -72.3737 -33.7107 -83.4001 0*246 79.3798 46.4724 22.984 67.5759",
    "35.8789 44.0334 54.9997 44.8567 -30.8579 -53.714 0*246 59.1584 -14.6596 -41.1826 48.8083",
]
BITS = "60 0*30 88"
FACTORS = ["0", "-2039520159 95829766 -1522913829", "-1791575569 -291976917 -1973597151"]
STRIDES = kernel.BinaryRepeatParams

EXAMPLES = {
    "Abs": lanewise("abs", "hh", ["0 -1 2 -3"], "0~3"),
    "Abs, complex": Example(lambda dst, src: kernel.abs(dst, src.view("complex32"), 2), "hh", ["1 2 2 -3"],
                            "2.236 3.605", REGISTERS),
    "Add": lanewise("add", "sss", [UP, NEXT], "514~1536~2"),
    "Add, 64 lanes": Example(call("add", 64, 4, STRIDES()), "sss", [UP, NEXT], HALF_MASKED),
    "Add, mask bits": Example(call("add", [2**64 - 1, 0], 4, STRIDES()), "sss", [UP, NEXT], HALF_MASKED),
    "Add, repeat stride": Example(call("add", 128, 2, STRIDES(1, 1, 1, 8, 16, 8)), "sss", [UP, NEXT],
                                  "514~768~2 898~1152~2"),
    "Add, block stride": Example(call("add", 128, 2, STRIDES(1, 2, 1, 8, 16, 8)), "sss", [UP, NEXT],
                                 " ".join(f"{first}~{first + 30}~2" for first in range(514, 1235, 48))),
    "Adds": lanewise("adds", "ss", [UP], "3~514", 2),
    "Adds, scalar in a tensor": lanewise("adds", "ss", [UP], "2~513", 1, soc=REGISTERS),
    "BilinearInterpolation": Example(None, "h", [], "389 394 399 404"),
    "Div": lanewise("div", "hhh", ["1 2 3 512", "2*4"], "0.5 1 1.5 256"),
    "Divs": lanewise("divs", "hh", ["2~1024~2"], UP, 2, soc=REGISTERS),
    "Divs, scalar first": lanewise("divs_into", "hh", ["2*512"], "512*512", 1024, soc=REGISTERS),
    "Exp": lanewise("exp", "hh", ["0~3"], "1 2.719 7.391 20.08"),
    "LeakyRelu": lanewise("leaky_relu", "ff", ["-287 246 -438 177 596 -950 -293 322 -900"],
                          "-0.287 246 -0.438 177 596 -0.950 -0.293 322 -0.900", 0.001),
    "Ln": lanewise("ln", "ff", ["1~4"], "0 0.6931 1.0986 1.3863"),
    "Max": lanewise("max", "sss", [UP, DOWN], "513~511 ?*508 512"),
    "Maxs": lanewise("maxs", "ss", [UP], "2 2~512", 2),
    "Maxs, scalar first": lanewise("maxs", "ss", ["2*512"], "2*512", 1, soc=REGISTERS),
    "Min": lanewise("min", "sss", [UP, DOWN], "1~3 ?*508 2"),
    "Mins": lanewise("mins", "ss", [UP], "1 2*511", 2),
    "Mins, scalar first": lanewise("mins", "ss", ["2*512"], "1*512", 1, soc=REGISTERS),
    "Mul": lanewise("mul", "sss", [UP, "2*512"], "2~1024~2"),
    "Mull, low": lanewise("mull", "iiii", FACTORS, "-1560359025 212356098 1219226939", soc=REGISTERS),
    "Mull, high": Example(second_result("mull", 3), "iiii", FACTORS, "850752575 -6514620 699800065", REGISTERS),
    "Muls": lanewise("muls", "ss", [UP], "2~1024~2", 2),
    "Muls, scalar first": lanewise("muls", "ss", ["2*512"], "2*512", 1, soc=REGISTERS),
    "Neg": lanewise("neg", "ll", ["1~4"], "-1~-4", soc=REGISTERS),
    "Prelu": lanewise("prelu", "hhh", ["1 -2 -3 -512", "513 -514 515 1"], "1 1028 -1045 -512", soc=REGISTERS),
    "Reciprocal": lanewise("reciprocal", "hh", ["-7.152 -7.24 1.771 -1.339 4.473"],
                           "-0.1396 -0.1382 0.5645 -0.748 0.2231"),
    "Relu": lanewise("relu", "hh", ["6.938 -8.86 -0.2263 1.971 1.778"], "6.938 0 0 1.971 1.778"),
    "Rsqrt": lanewise("rsqrt", "hh", ["0.8335 2.2 2.672 2.312 5.36"], "1.094 0.676 0.6113 0.6562 0.4316"),
    "Sqrt": lanewise("sqrt", "hh", ["1~4"], "1 1.414 1.732 2"),
    "Sub": lanewise("sub", "sss", [UP, NEXT], "-512*512"),
    "Subs": lanewise("subs", "ss", [UP], "0~511", 1, soc=REGISTERS),
    "Subs, scalar first": lanewise("subs_from", "ss", [UP], "0~511", 1, soc=REGISTERS),
    # Compound arithmetic
    "AbsSub": lanewise("abs_sub", "hhh", [UP, NEXT], "512*512", soc=REGISTERS),
    "AddDeqRelu": Example(scaled_sum, "hii", ["70 36 43 54 28 49 27 82 95", "19 33 34 50 42 2 97 93 99"],
                          "8.9 6.9 7.7 10.4 7.0 5.1 12.4 17.5 19.4"),
    "AddRelu": lanewise("add_relu", "hhh", ["1 -2 3 -6", "1 3 -4 5"], "2 1 0 0"),
    "AddReluCast": lanewise("add_relu_cast", "bhh", ["1 1 3 512", "0 0.5 -4 -513"], "1 2 0 0"),
    "Axpy": lanewise("axpy", "hh", [UP], "2~1024~2", 2),
    "CastDequant": Example(None, "Bs", ["20 53 26 12"], "0*16 20 53 26 12"),
    "ExpSub": lanewise("exp_sub", "fff", ["1 2 4 510", "1 1 2 510"], "1 2.71828 7.38905 1", soc=REGISTERS),
    "FusedMulAdd": lanewise(
        "fused_mul_add", "hhh",
        ["51.4 25.92 28.3 26.62 -4.523 -93.6 8.71 21.02 -49.8 -80.4 95.94 4.74",
         "-43.1 -90 -0.7295 49.28 -52.12 -55.53 99.6 94.4 62.56 20.67 -25.4 -70.6"],
        "-987 1075 914.5 -1282 398 -8424 113.3 1384 1856 3740 5240 0.0625",
        old="-18.36 44.94 32.34 -50 -99.5 89.4 1.568 61.4 -36 -46.28 54.88 14.92"),
    "MulAddDst": lanewise(
        "mul_add_dst", "fhh",
        ["-83 58.2 -14.28 -43.12 20.72 -79.9",
         "-57.97 43.5 8.08 72.4 -81.44 -52"],
        "4.71345850e+03 2.46985229e+03 -8.27969437e+01 -3.20867920e+03 -1.76620471e+03 4.21270752e+03",
        old="-97.94773 -61.303955 32.56878 -87.50743 -78.92147 59.20739"),
    "MulAddRelu": lanewise(
        "mul_add_relu", "hhh",
        ["77.25 59.84 -39.5 19.3 -45.88 11.81 -60.75 -99.6 -12.164 25.75 100 -68",
         "-20.95 -1.547 -46.25 27.14 43.16 21.44 65.6 78.25 -72.9 25.39 2.133 76.3"],
        "0 0 1467 411.5 3256 869 1474 1421 0 0 2962 274.5",
        old="-69.5 -8.8 -38.3 19.9 -70 71.75 -23.17 -13.48 70 -31.16 29.6 -2.914"),
    "MulCast": lanewise("mul_cast", "bhh", ["1 -2 3 -6", "1 3 -4 5"], "1 -6 -12 -30"),
    "MulsCast": lanewise("muls_cast", "hf", ["6 5 11"], "12 10 22", 2, soc=REGISTERS),
    "SubRelu": lanewise("sub_relu", "hhh", ["1 2 3 512", "0 1 4 513"], "1 1 0 0"),
    "SubReluCast": lanewise("sub_relu_cast", "bhh", ["1 2 3 512", "0 0.5 4 513"], "1 2 0 0"),
    # Reductions
    "ReduceDataBlock, MAX": Example(call("block_reduce_max", 1, 128, 1, 1, 8), "hh", ["1*10 2 1*18 3 1*85 4 1*12"],
                                    "2 3 ?*5 4"),
    "ReduceDataBlock, MIN": Example(call("block_reduce_min", 1, 128, 1, 1, 8), "hh", ["10*11 2 10*17 -3 10*91 4 10*6"],
                                    "2 -3 ?*5 4"),
    "ReduceDataBlock, SUM": Example(call("block_reduce_sum", 1, 128, 1, 1, 8), "hh", ["1*16 2*16 0*80 3*16"],
                                    "16 32 ?*5 48"),
    "ReducePairElem": Example(call("pair_reduce_sum", 1, 128, 1, 1, 8), "hh", ["1 1 1 -1 2 2 -1 2 3 3 3 -1 4 4 -2 4"],
                              "2 0 4 1 6 2 8 2"),
    **{
        f"ReduceRepeat, {kind.upper()}, {order}": Example(
            call(f"whole_reduce_{kind}", 128, 4, 1, 1, 8, order), "hh", [source], printed.format(*extremes))
        for kind, source, extremes in (("max", PEAKS, (11, 12, 13)), ("min", DIPS, (1, 2, 3)))
        for order, printed in {
            "VALUE_INDEX": "{} 3.09944e-06 {} 5.96046e-06 ? ? {} 1.13249e-06",
            "INDEX_VALUE": "3.09944e-06 {} 5.96046e-06 {} ? ? 1.13249e-06 {}",
            "ONLY_VALUE": "{} {} ? {} 0 0 0",
            "ONLY_INDEX": "3.09944e-06 0 5.96046e-06 0 ? ? 1.13249e-06 0",
        }.items()
    },
    "ReduceSum": Example(call("reduce_sum", 288), "hhh", ["1*288", "0"], "288 0*15"),
    "ReduceSum, repeats": Example(call("reduce_sum", 128, 65, 8), "hhh", ["1*8320", "0"], "8320 0*15"),
    # Sorting
    "MrgSort": Example(merged_scores, "ffIf", ["1~128", "0", "0"], " ".join(f"{x} 0" for x in range(128, 0, -1))),
    "MrgSort4": Example(merged_proposals, "hhh", [UNMERGED, "0"], "0*4 86.75 0*6 83.8 0*6 83.56", OLDER),
    "MrgSort4, scores": Example(merged_proposals, "hhh", [UNMERGED, "0"], proposals(MERGED), OLDER),
    "ProposalConcat": Example(call("proposal_concat", 2, 4), "hh", [SCORES], proposals(SCORES), OLDER),
    "ProposalExtract": Example(call("proposal_extract", 2, 4), "hh", [proposals(SCORES)], SCORES, OLDER),
    "RpSort16": Example(
        sorted_proposals, "hh",
        ["-1.624 -42.3 -54.12 91.25 -99.4 36.72 67.44 -66.3 -52.53 3.377 -62.47 -15.85 -31.47 3.143 58.47 "
         "-83.75 21.58 63.47 7.234 35.16 -39.72 37.8 73.06 -98.7 44.1 -77.2 67.2 19.62 -87.9 -14.875 15.86 "
         "-77.75"],
        proposals("91.25 67.44 58.47 36.72 3.377 3.143 -1.624 -15.85 -31.47 -42.3 -52.53 -54.12 -62.47 -66.3 -83.75 "
         "-99.4 73.06 67.2 63.47 44.1 37.8 35.16 21.58 19.62 15.86 7.234 -14.875 -39.72 -77.2 -77.75 -87.9 "
         "-98.7"), OLDER),
    # Filling and rearranging
    "Brcb": Example(call("brcb", 2), "hh", ["1~16"], " ".join(f"{x}*16" for x in range(1, 17))),
    "CreateVecIndex": lanewise("create_vec_index", "s", [], "0~127", 0),
    "Duplicate": lanewise("duplicate", "h", [], "18*256", 18),
    "VectorPadding": Example(None, "hh", ["6.938 -8.86 -0.2263"], "6.938*3"),
    "TransDataTo5HD, int8": Example(transposed(32, high=True), "bb", ["0~127 " * 4],
                                    " ".join("0*16" + f" {x}~{x + 96}~32" * 4 for x in range(16, 32))),
    "TransDataTo5HD, half": Example(transposed(16), "hh", ["0~255"], " ".join(f"{x}~{x + 240}~16" for x in range(16))),
    "TransDataTo5HD, int32": Example(transposed(8), "ii", ["0~127"], " ".join(f"{x}~{x + 120}~8" for x in range(8))),
    "Transpose": Example(call("transpose"), "hh", ["0~255"], " ".join(f"{x}~{x + 240}~16" for x in range(16))),
    "DeInterleave, first": Example(call("de_interleave", 512), "hhhh", ["0", UP, NEXT], "1~1023~2", REGISTERS),
    "DeInterleave, second": Example(second_result("de_interleave", 512), "hhhh", ["0", UP, NEXT], "2~1024~2",
                                    REGISTERS),
    "DeInterleave, one source": Example(call("de_interleave", None, 512), "hhh", ["0", UP], "1~511~2", REGISTERS),
    "Interleave, first": Example(call("interleave", 512), "hhhh", ["0", UP, NEXT], "1 513 2 ?*508 768", REGISTERS),
    "Interleave, second": Example(second_result("interleave", 512), "hhhh", ["0", UP, NEXT], "257 769 258 ?*508 1024",
                                  REGISTERS),
    "Gather": lanewise("gather", "hhI", ["0~127", "254~0~-2"], "127~0", 0),
    "Gatherb": Example(call("gatherb", 1), "SSI", ["0~127", "224~0~-32"], "112~127 96~111 ?*80 0~15"),
    "Scatter": lanewise("scatter", "hhI", ["0~127", "254~0~-2"], "127~0", 0, soc=OLDER),
    "DataCopy, within UB": lanewise("data_copy", "hh", [UP], UP),
    # Comparing and selecting
    **{
        f"Compare, {mode}": Example(call("compare", mode, 64), "Bff", [PRIMES, EVENS], printed)
        for mode, printed in {"GT": "240", "GE": "241", "LE": "15", "EQ": "1", "NE": "126"}.items()
    },
    "Compare, LT": Example(call("compare", "LT", 64), "Bff", BY_EIGHTS, "0 127*3 0*4"),
    "Compare, mask bits": Example(call("compare", "LE", [0x33333333, 0], 1), "Bff", BY_EIGHTS, "51*4 0*4", REGISTERS),
    "Compare, 28 lanes": Example(call("compare", "LE", 28, 1), "Bff", BY_EIGHTS, "127*3 16 0*4", REGISTERS),
    "Compare, into CMPMASK": Example(
        from_compare_mask(64), "Bff",
        ["86.72287 9.413112 17.033222 -64.10005 -66.2691 -65.57659 15.898049 94.61241",
         "2.2989323 51.8879 -81.49718 41.189415 6.4081917 92.566666 53.205498 -94.47063"],
        "122"),
    "Compares": Example(
        call("compares", -95.16087, "LT", 256), "Bf",
        ["16.604824 45.069473 65.108345 -59.68792 21.043684 75.90726 -27.046307 -40.10546 -5.933778 83.56574 "
         "58.87062 -12.77814 28.17882 62.549377 -22.310246 -67.69001 81.06072 69.988945 69.10082 -6.667376 "
         "96.20256 18.532446 -66.56364 -32.531246 49.980835 35.668995 -16.847628 1.3236234 10.0143795 "
         "43.878166 26.628105 31.774637 47.9279 79.7291 -54.09651 95.49459 -18.404795 -86.84594 9.406091 "
         "-79.54437 0.49116692 -48.151714 -12.97062 -99.89055 23.475513 -27.366564 -69.229675 83.613304"],
        "0 0 0 0 0 8"),
    "GetCmpMask": Example(from_compare_mask(64), "Bff", ["1~256", "2~257"], "256*8"),
    "GatherMask": Example(gathered_by_mask, "SS", ["1~256"], "2~256~2"),
    "Select, two tensors": lanewise(
        "select", "fBff", [BITS, *SELECTED],
        "35.8789 44.0334 -50.6124 -72.3737 -33.7107 -83.4001 ?*246 79.3798 -14.6596 22.984 48.8083",
        "VSEL_TENSOR_TENSOR_MODE"),
    "Select, a scalar": lanewise(
        "select", "fBf", [BITS, SELECTED[0]],
        "0 0 -50.6124 -72.3737 -33.7107 -83.4001 ?*246 79.3798 0 22.984 0", 0, "VSEL_TENSOR_SCALAR_MODE"),
    "Select, one mask": lanewise(
        "select", "fBff", ["60 32 10 7 42 52 38 26", *SELECTED],
        "35.8789 44.0334 -50.6124 -72.3737 -33.7107 -83.4001 ?*246 79.3798 -14.6596 -41.1826 48.8083",
        "VSEL_CMPMASK_SPR"),
    # Casts
    **{
        f"Cast, {mode}": lanewise("cast", "ih", ["1.4 1.5 1.6 2.4 2.5 2.6"], printed, mode)
        for mode, printed in {
            "CEIL": "2*3 3*3", "RINT": "1 2*4 3", "FLOOR": "1*3 2*3", "ROUND": "1 2*3 3*2", "TRUNC": "1*3 2*3",
        }.items()
    },
    "Cast, 32 lanes": Example(call("cast", "CEIL", 32, 8, kernel.UnaryRepeatParams(1, 1, 8, 4)), "ih",
                              ["37.4 7.11 53.5 19.44 22.66 43 43.16 5.316 0*406 2"], "38 8 54 20 23 43 44 6 ?*406 91"),
    "Truncate": lanewise("truncate", "ff", ["-37.063736 64.17277 -33.448692"], "-38 64 -34", "FLOOR", soc=REGISTERS),
    # Logic
    "And": lanewise("and_", "sss", [UP, DOWN], "1 0 3 ?*508 0"),
    "Ands": lanewise("ands", "ss", [UP], "0*512", 0, soc=REGISTERS),
    "Not": lanewise("not_", "ss", ["9 -2 8 9 0"], "-10 1 -9 -10 -1"),
    "Or": lanewise("or_", "sss", [UP, DOWN], "513 514 511 ?*508 514"),
    "Ors": lanewise("ors", "ss", [UP], "1 2 3 ?*508 512", 1, soc=REGISTERS),
    "ShiftLeft": lanewise("shift_left", "ss", [UP], "4~2048~4", 2),
    "ShiftLeft, by a tensor": lanewise("shift_left", "sss", [UP, "2*512"], "4~2048~4", soc=REGISTERS),
    "ShiftRight": lanewise("shift_right", "ss", [UP], "0*3 1*4 ?*504 128", 2),
    "ShiftRight, by a tensor": lanewise("shift_right", "sss", [UP, "2*512"], "0*3 1*4 ?*504 128", soc=REGISTERS),
    # Registers
    "Reg::Compare": Example(on_registers(equal_lanes), "Shh",
                            ["1 4 3 2 5 6 7 8 1 2 9 3 4 6 5 7", "1 3 3 5 2 6 9 4 2 5 9 1 8 3 5 6"],
                            "1 0 1 0 0 1 0 0 0 0 1 0 0 0 1 0", REGISTERS),
    "Reg::ShiftLeft": Example(on_registers(shifted_lanes), "SSs",
                              ["1~8 1 2 9 3 4 6 5 7", "1~4 1~4 2 3 1 2 3 1 2 1"],
                              "2 8 24 64 10 24 56 128 4 16 18 12 32 12 20 14", REGISTERS),
    # Copies to and from global memory
    "DataCopy": Copy(call("data_copy", 512), UP, UP),
    "DataCopy, out": Copy(call("data_copy", 512), UP, UP, inward=False),
    "DataCopy, bursts": Copy(call("data_copy", kernel.DataCopyParams(1, 32)), UP, UP),
    "DataCopy, bursts out": Copy(call("data_copy", kernel.DataCopyParams(1, 32)), UP, UP, inward=False),
    "DataCopy, ND to NZ": Copy(call("data_copy_nd2nz", kernel.Nd2NzParams(1, 32, 32, 0, 32, 32, 1, 0)), "1~1024",
                               "1~16 33~48 65~80 97~112 ?*944 1009~1024"),
    "DataCopy, NZ to ND": Copy(call("data_copy_nz2nd", kernel.Nz2NdParams(1, 32, 32, 1, 32, 32, 1)), "1~1024",
                               "1~16 513~528 17~32 529~544 ?*928 497~512 1009~1024", inward=False),
    "DataCopy, NDDMA": Copy(call("data_copy_nd", [kernel.NdDmaLoop(1, 1, 8, 3, 5), kernel.NdDmaLoop(8, 16, 2, 1, 1)]),
                            "1~16", "0*19 1~8 0*8 9~16 0*21", soc=REGISTERS),
}  # fmt: skip
