from ascend_sim.dtypes import Array
from ascend_sim.host._threads import ThreadPool
from ascend_sim.ops.common.windows import Axis

def reduced(pool: ThreadPool, values: Array, at: int, axis: Axis) -> Array: ...
