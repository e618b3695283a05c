"""UB bank conflicts. Consecutive blocks lie in consecutive groups of banks.

In a cycle a bank serves one access, and a group one write and `ub_reads_per_group` reads.
"""
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memset

from ascend_sim.isa._rules cimport BLOCK_BYTES, REGISTER_BYTES, Form

cdef enum:
    MAX_GROUPS = 32
    MAX_BANKS = 4  # in a group
    MAX_TRANSFERS = 5

cdef struct BankUsage:
    uint8_t groups[2][<int>MAX_GROUPS]  # reads, and writes
    uint8_t banks[<int>MAX_GROUPS][<int>MAX_BANKS]
    int cycles


cdef void count_blocks(const Costs* costs, BankUsage* usage, const Op* op, int64_t address) noexcept nogil:
    cdef bint writes = op.rule.form == Form.STORE
    cdef int blocks = min(op.span + BLOCK_BYTES - 1, REGISTER_BYTES) // BLOCK_BYTES if op.block_stride else 1
    cdef uint32_t groups = max(costs.ub_groups, 1), banks = max(costs.ub_banks_per_group, 1)
    cdef uint32_t at = <uint32_t>address, run = max(costs.ub_bank_run_bytes, 1)
    cdef int _block, group, bank, ports = 1 if writes else max(costs.ub_reads_per_group, 1)
    for _block in range(blocks):
        group, bank = at // BLOCK_BYTES % groups % MAX_GROUPS, at // run % banks % MAX_BANKS
        usage.groups[writes][group] += 1
        usage.banks[group][bank] += 1
        usage.cycles = max(usage.cycles, usage.banks[group][bank], (usage.groups[writes][group] + ports - 1) // ports)
        at += <uint32_t>op.block_stride * BLOCK_BYTES


cdef double cycles_per_repeat(const Costs* costs, const Pointer* pointers, const Op* ops, int count, int64_t repeats,
                              int min_cycles) noexcept nogil:
    """Time a repeat of an instruction that works from UB to UB. It reads one repeat while writing the one before.

    `ops` holds the loads of a repeat and then its store. Two operands at one address are read once.
    """
    cdef const Op* transfers[<int>MAX_TRANSFERS]
    cdef int64_t[<int>MAX_TRANSFERS] starts
    cdef int index, found = 0, period = 2, total = 0
    cdef int64_t repeat, start
    cdef BankUsage usage
    for index in range(count):
        start = pointers[ops[index].pointer].address
        if ops[index].rule.form == Form.STORE:
            start -= ops[index].step if repeats > 1 else 0
        elif ops[index].rule.form != Form.LOAD or (
                found and starts[found - 1] == start and transfers[found - 1].step == ops[index].step):
            continue
        transfers[found], starts[found] = &ops[index], start
        found += 1
        if ops[index].step % REGISTER_BYTES:
            period = 16
        if ops[index].rule.form == Form.STORE or found == MAX_TRANSFERS:
            break
    period = max(1, min(period, repeats - 1))
    for repeat in range(repeats // 2, repeats // 2 + period):  # the pattern repeats, so the middle stands for all
        memset(&usage, 0, sizeof(BankUsage))
        for index in range(found):
            count_blocks(costs, &usage, transfers[index], starts[index] + repeat * transfers[index].step)
        total += max(usage.cycles, min_cycles)
    return <double>total / period


cdef int strided_cycles(const Costs* costs, const Op* op) noexcept nogil:
    """Time a register's load or store from the conflicts among its own blocks, which do not depend on its address."""
    cdef BankUsage usage
    memset(&usage, 0, sizeof(BankUsage))
    count_blocks(costs, &usage, op, 0)
    return usage.cycles
