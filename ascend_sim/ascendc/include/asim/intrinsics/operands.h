// Turns a built-in's pointer into a tensor. The built-in says which memory a pointer made from a number is in.
#pragma once

namespace asim {

enum class Space { UB, L1, L0A, L0B, L0C, BT, FB, GM };  // the local ones in the order of `memory_starts`

// The registers that only built-ins set, and the memories that numbers have pointed into.
struct RawState {
    uint64_t serial, arena_calls, nz_strides;
    int64_t whole_memory[int(Space::GM)];  // 1 + a handle
    const char* atomic_operation;
    int atomic_type;

    static RawState& of_block(const Site& site)
    {
        static thread_local RawState raw;
        const Running& now = state(site);
        if (raw.serial != now.serial) raw = {now.serial, now.arena_calls, 0, {}, "kernel.set_atomic_add", -1};
        if (std::exchange(raw.arena_calls, now.arena_calls) != now.arena_calls)  // a TPipe's Reset drops all buffers
            for (int64_t& handle : raw.whole_memory) handle = 0;
        return raw;
    }
};

struct Address {
    static constexpr uint64_t MAX_NUMBER = 1 << 24;  // past any local memory, and below any host address
    uint64_t value;
    int type;

    template <typename T>
    Address(T* pointer) : value(uint64_t(pointer)), type(code_of<T> < 0 ? code_of<uint8_t> : code_of<T>) {}
    Address(uint64_t value, int type) : value(value), type(type) {}
    Address as(int other) const { return {value, other}; }

    asim_value in(Space space, const Site& site) const
    {
        const int64_t address = value;
        if (space == Space::GM) return {ASIM_IS_GLOBAL, type, nullptr, {address, address}};
        if (value >= MAX_NUMBER) return {ASIM_IS_POINTER, type, nullptr, {address, address}};
        int64_t& handle = RawState::of_block(site).whole_memory[int(space)];
        if (!handle) handle = 1 + ask(site, "raw.whole_memory", int(space)).number;
        return {ASIM_IS_LOCAL, type, nullptr, {handle - 1, address, -1}};
    }
};

// An address in UB that was passed as 32 bits: a number, or the low half of what GetPhyAddr gave.
inline Address widened(uint32_t address, int type, const Site& site)
{
    const uint32_t offset = device_address(address, true, site);
    return {offset == address ? address : running->block->ub + offset, type};
}

// Some kernels never give their tensor in L0C an address. The vendor leaves it uninitialised, and they rely on 0.
template <typename T>
asim_value accumulator(const AscendC::LocalTensor<T>& tensor, const Site& site)
{
    const asim_value value = describe(tensor);
    return value.fields[0] >= 0 ? value : Address(value.fields[1], value.dtype).in(Space::L0C, site);
}

}  // namespace asim

#define ASIM_AT(space, pointer) (pointer).in(::asim::Space::space, site)
