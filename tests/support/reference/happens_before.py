"""Finds the races of a `random_kernels.Program` with an explicit graph, and its values by running it in order.

Each instruction is a node. Two accesses race if they share a byte, one writes, and no path joins them.
"""

from collections import defaultdict
from itertools import combinations
from typing import NamedTuple

import numpy as np

PIPES = ("S", "V", "MTE2", "MTE3")
LINE = 64


class Access(NamedTuple):
    """An access through the data cache lasts from one node to another: it is done at some time between them."""

    block: int
    memory: object
    places: frozenset
    kind: str
    first: int
    last: int
    is_cached: bool = False
    operands: tuple = ()
    """All that its call accesses."""


def span(start, size):
    return frozenset(range(start, start + size))


def whole_blocks(size):
    return -(-size // 32) * 32


def bursts_of(copy):
    """Return where each burst starts in UB and in global memory."""
    return [
        (copy.ub + burst * whole_blocks(copy.size), copy.at + burst * (copy.size + copy.gap))
        for burst in range(copy.bursts)
    ]


def conflict(a, b):
    if a.kind == b.kind and a.memory[1] in ("L0A", "L0B"):  # MTE1 alone writes these, and in order
        return False
    if a.memory != b.memory or a.kind == b.kind != "write" or (a.is_cached and b.is_cached and a.block == b.block):
        return False
    if a.memory == "flags" and a.block != b.block and "read" in (a.kind, b.kind):  # a poll is meant to overlap them
        return False
    return not a.places.isdisjoint(b.places)


class Graph:
    pipes = PIPES

    def __init__(self, program):
        self.program, self.is_950 = program, program.soc.startswith("Ascend950")
        self.parents, self.accesses = [], []
        self.work, self.waited = defaultdict(set), defaultdict(set)
        self.touched, self.signals, self.lines = defaultdict(set), defaultdict(list), defaultdict(dict)
        self.start()
        for step in program.steps:
            getattr(self, step.call)(step)
        for block in list(self.lines):
            self.write_back(block, list(self.lines[block]))

    def start(self):
        """The kernel starts by filling its buffers."""
        for block in range(self.program.blocks):
            self.issue(block, "MTE2", *(((block, buffer), frozenset(), "write") for buffer in range(2)))
            self.drain(block)

    def node(self, parents):
        self.parents.append(set(parents))
        return len(self.parents) - 1

    def before(self, block, pipe):
        """Return the nodes that precede whatever the block issues to the pipe next."""
        nodes = self.waited[block, pipe] | self.waited[block, "S"]
        if self.program.auto_sync or pipe == "S":
            nodes |= self.work[block, "S"]
        if pipe == "V" and (self.program.auto_sync or self.is_950):  # a 950's hardware orders its vector calls
            nodes |= self.work[block, "V"]
        return nodes

    def finished(self, block, pipes):
        return self.node(node for pipe in pipes for node in self.before(block, pipe) | self.work[block, pipe])

    def drain(self, block):
        node = self.finished(block, self.pipes)
        self.waited[block, "S"].add(node)
        return node

    def issue(self, block, pipe, *operands):
        node = self.node(self.before(block, pipe))
        self.work[block, pipe].add(node)
        for memory, places, kind in operands:
            self.accesses.append(Access(block, memory, places, kind, node, node, operands=operands))
            self.touched[block, memory].add((pipe, kind))
        return node

    def wait_as_compiled(self, block, memory, kind):
        """Add the flags that the compiler puts between another pipe's access and the next scalar one that conflicts."""
        for pipe, other in sorted(self.touched[block, memory]) if self.program.auto_sync else ():
            if pipe != "S" and not kind == other == "read":
                self.touched[block, memory].remove((pipe, other))
                self.waited[block, "S"].add(self.finished(block, [pipe]))

    def through_cache(self, block, memory, at, size, kind):
        self.wait_as_compiled(block, memory, kind)
        node = self.issue(block, "S")
        filled, written = self.lines[block].setdefault((memory, at // LINE), (node, []))
        if kind == "write":
            written.append((node, span(at, size)))
        else:
            self.accesses.append(Access(block, memory, span(at, size), "read", filled, node, True))
        return node

    def write_back(self, block, lines):
        """A dirty line goes back whole, so none of its bytes may change between its fill and its flush."""
        node = self.issue(block, "S")
        for memory, line in lines:
            filled, written = self.lines[block].pop((memory, line), (None, []))
            for first, places in written:
                self.accesses.append(Access(block, memory, places, "write", first, node, True))
                self.accesses.append(Access(block, memory, span(line * LINE, LINE), "read", filled, node, True))
        return node

    def copy_operands(self, step, ub_size):
        starts = bursts_of(step)
        local = frozenset().union(*(span(ub, ub_size) for ub, _ in starts))
        return local, frozenset().union(*(span(at, step.size) for _, at in starts))

    def load(self, step):
        local, remote = self.copy_operands(step, whole_blocks(step.size))
        self.issue(step.block, "MTE2", ((step.block, step.buffer), local, "write"), ("data", remote, "read"))

    def store(self, step):
        local, remote = self.copy_operands(step, step.size)
        kind = "atomic" if step.how == "atomic" else "write"
        self.issue(step.block, "MTE3", ((step.block, step.buffer), local, "read"), ("data", remote, kind))

    def adds(self, step):
        source = (step.block, 1 - step.buffer), span(step.at, step.size), "read"
        self.issue(step.block, "V", source, ((step.block, step.buffer), span(step.ub, step.size), "write"))

    def scalar(self, step, kind):
        if step.how == "local":
            self.wait_as_compiled(step.block, (step.block, step.buffer), kind)
            self.issue(step.block, "S", ((step.block, step.buffer), span(step.ub, step.size), kind))
        else:
            self.through_cache(step.block, "data", step.at, step.size, kind)

    def get(self, step):
        self.scalar(step, "read")

    def set(self, step):
        self.scalar(step, "write")

    def flush(self, step):
        self.write_back(step.block, list(self.lines[step.block]) if step.how == "all" else [("data", step.at // LINE)])

    def flag(self, step):
        self.waited[step.block, step.to].add(self.finished(step.block, [step.pipe]))

    def barrier(self, step):
        if step.pipe == "ALL":
            self.drain(step.block)
        else:
            self.waited[step.block, step.pipe].add(self.finished(step.block, [step.pipe]))

    def sync_all(self, step):
        node = self.node([self.drain(block) for block in range(step.size)])
        for block in range(step.size):
            self.waited[block, "S"].add(node)

    def signal(self, step):
        self.signals[step.edge].append(self.drain(step.block))

    def wait(self, step):
        self.drain(step.block)
        self.waited[step.block, "S"].add(self.node(self.signals[step.edge]))

    def cross_set(self, step):
        self.signals[step.edge].append(self.finished(step.block, [step.pipe, "S"]))

    def cross_wait(self, step):
        # Whatever S has waited for precedes the later work of every pipe.
        pipe = step.pipe if self.is_950 else "S"
        self.waited[step.block, pipe].add(self.node(self.signals[step.edge]))

    def post(self, step):
        if step.how == "cache":
            self.through_cache(step.block, "flags", step.at, 4, "write")
            node = self.write_back(step.block, [("flags", step.at // LINE)])
        elif step.how == "bypass":
            self.wait_as_compiled(step.block, "flags", "write")
            node = self.issue(step.block, "S", ("flags", span(step.at, 4), "write"))
        else:
            kind = "atomic" if step.how == "atomic" else "write"
            node = self.issue(step.block, "MTE3", ("flags", span(step.at, 32), kind))
        self.signals[step.at, step.value].append(node)

    def poll(self, step):
        """A poll follows the stores that gave the value which ends the loop."""
        block = step.block
        for at in range(step.at, step.at + step.size * LINE, LINE):
            stores = self.signals[at, step.value]
            if step.how == "cache":
                self.write_back(block, [("flags", at // LINE)])
                self.waited[block, "S"].add(self.node(stores))
                self.through_cache(block, "flags", at, 4, "read")
            else:
                self.parents[self.issue(block, "MTE2", ("flags", span(at, 32), "read"))].update(stores)
        if step.how == "drain":
            self.drain(block)
        elif step.how == "flags":
            self.waited[block, "S"].add(self.finished(block, ["MTE2"]))
            self.waited[block, "MTE2"].add(self.finished(block, ["S"]))


class GroupGraph(Graph):
    """The graph of a `random_groups.Program`, in which a block is one core of a mixed kernel."""

    pipes = (*PIPES, "MTE1", "M", "FIX")

    def start(self):
        """The kernel's own start ends with a barrier of all cores."""

    def before(self, block, pipe):
        nodes = super().before(block, pipe)
        return nodes | self.work[block, "M"] if pipe == "M" else nodes

    def move(self, step):
        operands = ((memory, frozenset([slot]), kind) for memory, slot, kind in self.program.operands(step))
        self.issue(step.block, step.pipe, *operands)
        if step.how == "L0C GM" or (self.is_950 and step.how.startswith("L0C")):  # the header starts with a barrier
            node = len(self.parents) - 1
            earlier = self.work[step.block, "FIX"] - {node}
            self.parents[node] |= earlier
            self.waited[step.block, "FIX"] |= earlier


def races(program, kind=Graph):
    """Return the pairs of accesses that race."""
    graph, ancestors = kind(program), []
    for parents in graph.parents:
        ancestors.append(parents.union(*(ancestors[parent] for parent in parents)))
    return [
        (a, b)
        for a, b in combinations(graph.accesses, 2)
        if a.last != b.last and conflict(a, b) and a.last not in ancestors[b.first] and b.last not in ancestors[a.first]
    ]


def values(program, data, buffers):
    """Run the accesses in the order of the list, on bytes. Return the memories and what each `get` reads."""
    data, buffers, got = data.copy(), buffers.copy(), {}
    for step in program.steps:
        local = buffers[step.block, step.buffer]
        for ub, at in bursts_of(step) if step.call in ("load", "store") else ():
            here, there = local[ub : ub + step.size], data[at : at + step.size]
            if step.call == "load":
                local[ub : ub + whole_blocks(step.size)] = there[0]
                here[:] = there
            else:
                there[:] = (there.view(np.int32) + here.view(np.int32)).view(np.int8) if step.how == "atomic" else here
        memory, at = (local, step.ub) if step.how == "local" else (data, step.at)
        if step.call == "adds":
            source = buffers[step.block, 1 - step.buffer, step.at : step.at + step.size]
            local[step.ub : step.ub + step.size].view(np.int32)[:] = source.view(np.int32) + step.value
        elif step.call == "get":
            got[step] = int(memory[at : at + step.size].view(f"i{step.size}")[0])
        elif step.call == "set":
            memory[at : at + step.size].view(f"i{step.size}")[0] = step.value
    return data, buffers, got
