from ascend_sim.engine._runner import VectorCore

class Places:
    def __init__(self, core: VectorCore, arguments: int, strays: tuple[int, ...], checks: bool) -> None: ...
