"""Integer division, rounding upwards, and cutting a length into pieces."""


def ceil_div(count: int, unit: int) -> int:
    return -(-count // unit)


def round_up(count: int, unit: int) -> int:
    return ceil_div(count, unit) * unit


def pieces(size: int, step: int) -> list[tuple[int, int]]:
    """The start and length of each run of `step` elements; the last may be shorter."""
    return [(start, min(step, size - start)) for start in range(0, size, step)]
