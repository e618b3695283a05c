// What the library's calls share: the passing of their scratch space.
#pragma once

// The arguments that pass a routine its scratch space.
#define ASIM_SCRATCH(tensor) ::asim::keyword("scratch"), ::asim::size_of(tensor), tensor

// Declares a family of calls twice: `family(the parameter or nothing, the scratch space)`.
#define ASIM_TMP const ::asim::Bytes& tmp,
#define ASIM_WITH_AND_WITHOUT_TMP(family) family(ASIM_TMP, tmp) family(, ::asim::stack(site))

#define ASIM_LIST(...) __VA_ARGS__
#define ASIM_PLAIN typename T, bool isReuseSource = false
#define ASIM_REUSE asim::keyword("is_reuse_source"), isReuseSource

// A call with and without a sharedTmpBuffer between its parameters. The rest is its routine's name and arguments.
#define ASIM_WITH_SCRATCH(options, Name, before, after, ...) \
    template <ASIM_LIST options> void Name(ASIM_LIST before, const asim::Bytes& tmp, ASIM_LIST after, ASIM_SITE) \
    { ASIM_FORWARD(tmp, __VA_ARGS__); } \
    template <ASIM_LIST options> void Name(ASIM_LIST before, ASIM_LIST after, ASIM_SITE) \
    { ASIM_FORWARD(asim::stack(site), __VA_ARGS__); }
#define ASIM_FORWARD(tmp, twin, ...) asim::routine(site, "library." twin, tmp, __VA_ARGS__)

namespace asim {

using Bytes = AscendC::LocalTensor<uint8_t>;

// Goes before a tensor whose size the routine needs.
template <typename T>
asim_value size_of(const AscendC::LocalTensor<T>& tensor) { return {ASIM_IS_SIZE, 0, nullptr, {tensor.GetSize()}}; }

// None, unless the option that needs the argument is on.
template <typename T>
asim_value only_if(bool is_given, const T& argument) { return is_given ? value_of(argument, 0) : asim_value{ASIM_IS_NOTHING}; }

// Stands for the free top of UB, in a call that is given no scratch space.
enum { STACK = -2 };
inline Bytes stack(const Site&) { return {{STACK, 0, -1, 0}, AscendC::TPosition::VECCALC}; }

// Returns whether the call has run. It has not if it must first be given the stack.
template <typename... Arguments>
[[gnu::noinline]] bool issue_without_scratch(const Site& site, const char* name, const Arguments&... arguments)
{
    const asim_value values[] = {value_of(arguments, 0)..., keyword("scratch"), {ASIM_IS_NOTHING}};
    return !send(&asim_host_table::issue, site, name, values, sizeof...(Arguments) + 2).bytes;
}

// Where a routine needs no scratch space, programs pass a tensor that has no buffer. That counts as no bytes.
template <typename T, typename... Arguments>
void routine(const Site& site, const char* name, const AscendC::LocalTensor<T>& scratch, const Arguments&... arguments)
{
    const int64_t handle = describe(scratch).fields[0];
    if (handle >= 0) return (void)issue(site, name, arguments..., ASIM_SCRATCH(scratch));
    if (handle == STACK && issue_without_scratch(site, name, arguments...)) return;
    Bytes top{ask(site, "kernel.pop_stack_buffer", type<uint8_t>()), AscendC::TPosition::VECCALC};
    if (handle != STACK) top.SetSize(0);
    issue(site, name, arguments..., ASIM_SCRATCH(top));
}

}  // namespace asim
