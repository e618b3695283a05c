from ascend_sim.dtypes import Array

LEVELS: tuple[str, ...]
LEVEL: str
NAMES: frozenset[str]
ARRAY_LOOPS: dict[str, int]

def convert(bits: int, mode: int) -> int: ...
def run(level: str, name: str, operands: Array, mode: int) -> bytearray: ...
