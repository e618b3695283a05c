// What the library's calls share: the passing of their scratch space.
#pragma once

// The arguments that pass a routine its scratch space.
#define ASIM_SCRATCH(tensor) ::asim::keyword("scratch"), ::asim::size_of(tensor), tensor

// Declares a family of calls twice: `family(the parameter or nothing, the scratch space)`.
#define ASIM_TMP const ::asim::Bytes& tmp,
#define ASIM_WITH_AND_WITHOUT_TMP(family) family(ASIM_TMP, tmp) family(, ::asim::stack(site))

namespace asim {

using Bytes = AscendC::LocalTensor<uint8_t>;

// Goes before a tensor whose size the routine needs.
template <typename T>
asim_value size_of(const AscendC::LocalTensor<T>& tensor) { return {ASIM_IS_SIZE, 0, nullptr, {tensor.GetSize()}}; }

// None, unless the option that needs the argument is on.
template <typename T>
asim_value only_if(bool is_given, const T& argument) { return is_given ? value_of(argument, 0) : asim_value{ASIM_IS_NOTHING}; }

// The free top of UB, for a call that is given no scratch space.
inline Bytes stack(const Site& site)
{
    return {ask(site, "kernel.pop_stack_buffer", type<uint8_t>()), AscendC::TPosition::VECCALC};
}

// Where a routine needs no scratch space, programs pass a tensor that has no buffer. That counts as no bytes.
template <typename T, typename... Arguments>
void routine(const Site& site, const char* name, const AscendC::LocalTensor<T>& scratch, const Arguments&... arguments)
{
    if (describe(scratch).fields[0] >= 0) return (void)issue(site, name, arguments..., ASIM_SCRATCH(scratch));
    Bytes empty = stack(site);
    empty.SetSize(0);
    issue(site, name, arguments..., ASIM_SCRATCH(empty));
}

}  // namespace asim
