"""Profiler files, as the vendor writes them and as spreadsheets save them again."""

import pytest
from support.replay import HEADER, record, text_of, written

from ascend_sim import SimError
from ascend_sim.profiling.reading.profiler_csv import OperatorCall, TensorDesc, read_rows

RECORDS = [
    record("Mul", "4096,1,128;", "4096,1,128", "DT_BF16;FLOAT", us="1234.567", attributes="dim=-1;perm=1,0", l2="cold"),
    record("Relu", "2,4,5,5,16", "2,4,5,5,16", us="2.5", formats=("NC1HWC0:1", "FORMAT_ND"), name="'=é"),
]
PLAIN = text_of(RECORDS)
WITH_COMMAS = [[cell.replace(".", ",") for cell in each] for each in RECORDS]


def read(folder, content):
    return [row[1:] for row in read_rows(written(folder, content))]


def test_a_row_is_read_by_column_name(tmp_path):
    big = TensorDesc("bfloat16", (4096, 1, 128))
    call = OperatorCall(
        "Mul", "AI_VECTOR_CORE", (big, TensorDesc("float32", ())), (big,), (("dim", "-1"), ("perm", "1,0")), "cold"
    )
    first, second = read(tmp_path, PLAIN)
    assert first == ("node", call, 1234.567)
    assert (second[0], second[1].inputs[0].format, second[1].outputs[0].format) == ("=é", "NC1HWC0", "ND")


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.encode("utf-8-sig"),
        text_of(RECORDS, delimiter="\t").encode("utf-16"),
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        "sep=;\n" + text_of(WITH_COMMAS, delimiter=";"),
        text_of(WITH_COMMAS),
        text_of(WITH_COMMAS, delimiter=";").replace("1234,567", "1.234,567"),
        'My "run, of Monday\n,,,\n' + PLAIN.replace("\n", "\n\n,,,,\n"),
        text_of(RECORDS, [f" {heading.upper()} " for heading in HEADER]),
        text_of(RECORDS, ["Op Name", "OP Type", "Task Type", "Task Duration(us)", *HEADER[4:]]),
        text_of([each[::-1] for each in RECORDS], HEADER[::-1]),
        PLAIN.replace("(us)", "\uff08\N{MICRO SIGN}s\uff09"),
        PLAIN.replace('"""', '"'),
        PLAIN.replace('"""', '"""""'),
        text_of([RECORDS[0], HEADER, RECORDS[1]]),
    ],
)
def test_a_saved_copy_reads_the_same(tmp_path, content):
    assert read(tmp_path, content) == read(tmp_path, PLAIN)


def test_other_units_and_missing_times(tmp_path):
    rows = [record("Relu", "4", "4", us=us) for us in ("0.5", "N/A", "")]
    assert [row[2] for row in read(tmp_path, text_of(rows).replace("(us)", "(ms)"))] == [500, None, None]


def test_absent_inputs_are_dropped_and_scalars_kept(tmp_path):
    ((_, call, _),) = read(tmp_path, text_of([record("MatMul", "2,3;;", "", "FLOAT;DT_UNDEFINED;INT32")]))
    assert call.inputs == (TensorDesc("float32", (2, 3)), TensorDesc("int32", ()))
    assert call.outputs == (TensorDesc("float32", ()),)


@pytest.mark.parametrize(
    ("shapes", "cause"),
    [
        ("32.1", "spreadsheet"),
        ("4,096,128", "spreadsheet"),
        ("4.10E+12", "spreadsheet"),
        ("-1,768", "open"),
        ("wide", "not a list of shapes"),
    ],
)
def test_spoiled_shapes_spoil_only_their_row(tmp_path, shapes, cause):
    bad, good = read(tmp_path, text_of([record("Relu", shapes, shapes), RECORDS[0]]))
    assert cause in bad[1].parse_error and good[1].parse_error is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header"),
        ("OP Type,Count,Total Time(us)\nAdd,1,2\n", "op_summary_"),
        (b"PK\x03\x04", "workbook"),
        (text_of([]), "no row"),
        (PLAIN.replace('"', ""), "line 2 has .* needs quotes"),
        (text_of([record("Relu", "4", "4", us="1,234")]), "line 2: .* decimals or thousands"),
        ("title\n" + text_of([record("Relu", "4", "4", us="-3")]), "line 3: .* not a number"),
        (text_of([record("Relu", "4", "4", us="1e999")]), "not a number"),
        (PLAIN.replace("(us)", "(cycles)"), "cycles"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(SimError, match=cause):
        read(tmp_path, content)


def test_a_file_cut_anywhere_in_the_used_cells_of_its_last_row_is_refused(tmp_path):
    whole = text_of([record("Relu", "64,8", "64,8", us="61.244"), record("Relu", "32,8", "32,8", us="83.404")])
    for end in range(whole.rindex("node") + 1, len(whole) - 1):
        with pytest.raises(SimError, match="cut short in line 3"):
            read_rows(written(tmp_path, whole[:end]))
    with pytest.raises(SimError, match="4 of 12 cells"):
        read_rows(written(tmp_path, whole[: whole.rindex("3.404")] + "\n"))
    for ending in (whole.rstrip(",\n") + "\n", whole + "Exported on Monday\n"):
        assert [row.duration_us for row in read_rows(written(tmp_path, ending))] == [61.244, 83.404]


def test_a_cut_that_leaves_what_could_be_a_whole_row_or_a_note_gets_a_warning(tmp_path, recwarn):
    whole = "Type,Duration(us)\nRelu,61.244\nAdd,83.404\n"
    for end, durations in (-6, [61.244, 8]), (-9, [61.244]):
        with pytest.warns(UserWarning, match="kernel_details.csv may be cut short: line 3"):
            assert [row.duration_us for row in read_rows(written(tmp_path, whole[:end]))] == durations
    for text in whole, "Type,Duration(us),Task ID\nRelu,61.244,7":
        read_rows(written(tmp_path, text))
    assert not recwarn
