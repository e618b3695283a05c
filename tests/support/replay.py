"""Writes profiler files."""

import csv
import io

HEADER = [
    "Name", "Type", "Accelerator Core", "Duration(us)", "Input Shapes", "Input Data Types", "Input Formats",
    "Output Shapes", "Output Data Types", "Output Formats", "Attributes", "L2 State",
]  # fmt: skip


def record(
    op_type, inputs, outputs, dtype="FLOAT16", *, core="AI_VECTOR_CORE", us="10.5", formats=("ND", "ND"), **more
):
    """A single dtype or format holds for every tensor of its side."""

    def side(shapes, types, layouts):
        count = shapes.count(";") + 1
        return [f'"{shapes}"', *(each if ";" in each else ";".join([each] * count) for each in (types, layouts))]

    tensors = side(inputs, dtype, formats[0]) + side(outputs, more.get("result", dtype.split(";")[0]), formats[1])
    return [more.get("name", "node"), op_type, core, us, *tensors, more.get("attributes", ""), more.get("l2", "")]


def text_of(records, header=HEADER, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **{"lineterminator": "\n", **dialect}).writerows([header, *records])
    return stream.getvalue()


def written(folder, content):
    path = folder / "kernel_details.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
