from ascend_sim.dtypes import Array

SATURATE: int
CLIP: int

def convert(to: Array, source: Array, source_code: int, to_code: int, flags: int, level: str | None = None) -> None: ...
