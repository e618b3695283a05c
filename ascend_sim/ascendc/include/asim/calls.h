// Passes a call to the simulator: the name of its Python counterpart, and its arguments as asim_values.
#pragma once

#include <setjmp.h>

#include "asim/bridge.h"

extern "C" __attribute__((visibility("default"))) asim_host_table asim_host;

// The last parameter of every call, which the compiler fills in with the caller's own line.
#define ASIM_SITE ::asim::Site site = {}

// For a function that touches only our own variables. Its accesses call no hook; see hooks.h.
#define ASIM_UNHOOKED [[gnu::noinline]] inline __attribute__((no_sanitize("thread")))

// An enumeration whose members the simulator knows by name.
#define ASIM_CHOICES(Name, ...) \
    inline asim_value describe(Name choice) { return {ASIM_IS_CHOICE, 0, #__VA_ARGS__, {int64_t(choice)}}; }
#define ASIM_ENUM(Name, ...) enum class Name { __VA_ARGS__ }; ASIM_CHOICES(Name, __VA_ARGS__)
#define ASIM_PLAIN_ENUM(Name, ...) enum Name { __VA_ARGS__ }; ASIM_CHOICES(Name, __VA_ARGS__)

// A struct of integers that the simulator has a class for.
#define ASIM_RECORD(Name, twin, ...) \
    friend asim_value describe(const Name& p) { return ::asim::record(twin, __VA_ARGS__); }

namespace asim {

struct Site {
    struct Here {};
    const char* file;
    int line;
    Site(Here = {}, const char* file = __builtin_FILE(), int line = __builtin_LINE()) : file(file), line(line) {}
};

enum { FIRST_REGISTER = 32, REGISTER_PAIRS = 232 };  // higher numbers belong to the Python front end

enum { MAX_GUARDS = 16 };

// The state of the block that this thread is running.
struct Running {
    asim_block* block;
    uint64_t serial;
    jmp_buf stop;
    bool in_function;
    Site function;  // stands in for the line of an operator, which can have no default argument
    int free_count;
    uint16_t free_registers[REGISTER_PAIRS];
    uint32_t mutexes;
    uint64_t arena_calls;   // any of them may change a queue's number
    void* pipe;
    uint8_t preset_flags, owed_waits;  // of the TPipe, a bit for each id
    uintptr_t* lowest;      // the slot of the next call's pointer, if that is tracked
    uint8_t* workspace;     // the system workspace
    const char* atomic;     // the Python call that enabled atomics
    void* guards[MAX_GUARDS];  // of the static variables that are being initialised
    bool has_extreme;       // the last reduction was a ReduceMax or a ReduceMin
};

inline thread_local Running* running;
inline thread_local int64_t block_index, block_count, group_index;

[[noreturn]] inline void outside_kernel(const Site& site);

inline Running& state(const Site& site)
{
    if (!running) outside_kernel(site);
    return *running;
}

using Door = int (*)(asim_block*, const asim_call*, const asim_value*, asim_result*);

// A fault exits by longjmp. Unlike an exception, it can leave a destructor, and no `catch` can stop it.
ASIM_UNHOOKED int64_t deliver(Door asim_host_table::*door, Site site, const char* name, const asim_value* values,
                              int count, asim_result* whole)
{
    const asim_call call{name, site.file, site.line, count};
    asim_result own{}, *result = whole ? whole : &own;
    Running* block = running;
    if (!block) outside_kernel(site);
    if ((asim_host.*door)(block->block, &call, values, result)) _longjmp(block->stop, 1);
    return result->number;
}

inline asim_result send(Door asim_host_table::*door, Site site, const char* name, const asim_value* values, int count)
{
    asim_result result{};
    return deliver(door, site, name, values, count, &result), result;
}

template <typename... Fields>
inline asim_value record(const char* twin, Fields... fields)
{
    static_assert(sizeof...(Fields) <= ASIM_FIELDS);
    return {ASIM_IS_RECORD, sizeof...(Fields), twin, {int64_t(fields)...}};
}

template <typename T>
constexpr int element_code()
{
    static_assert(code_of<T> >= 0, "this is not an element type that the chip has");
    return code_of<T>;
}

template <typename T>
asim_value type() { return {ASIM_IS_TYPE, element_code<T>()}; }

// `number` as an element of type T, converted by the rules of C++.
template <typename T, typename U>
inline asim_value scalar(const U& number)
{
    const T element = static_cast<T>(number);
    int64_t bits = 0;
    __builtin_memcpy(&bits, &element, sizeof(T));
    return {ASIM_IS_SCALAR, element_code<T>(), nullptr, {bits}};
}

template <typename T>
asim_value constant(const T& element)
{
    asim_value value = scalar<T>(element);
    return value.kind = ASIM_IS_CONSTANT, value;
}

template <typename T>
asim_value number(const T& element)
{
    asim_value value = scalar<T>(element);
    return value.kind = ASIM_IS_NUMBER, value;
}

template <typename T>
T from_bits(int64_t bits)
{
    std::remove_cv_t<T> element;
    __builtin_memcpy(&element, &bits, sizeof(T));
    return element;
}

// The lowest address that a pointer has touched in its vector function. pointers.py inserts the uses.
template <int Function, int Pointer> inline thread_local uintptr_t lowest;

ASIM_UNHOOKED void track_next(uintptr_t* lowest)
{
    if (running) running->lowest = lowest;
}

template <typename T>
void track(uintptr_t& lowest)
{
    if (std::is_pointer_v<std::remove_reference_t<T>>) track_next(&lowest);
}

ASIM_UNHOOKED uintptr_t anchor_of(uintptr_t address)
{
    uintptr_t* lowest = running ? running->lowest : nullptr;
    if (!lowest) return address;
    running->lowest = nullptr;
    return *lowest = *lowest < address ? *lowest : address;
}

template <typename T>
inline asim_value in_ub(T* address)
{
    return {ASIM_IS_POINTER, element_code<T>(), nullptr, {int64_t(address), int64_t(anchor_of(uintptr_t(address)))}};
}

template <typename T>
asim_value in_global_memory(T* address)
{
    return {ASIM_IS_GLOBAL, element_code<T>(), nullptr, {int64_t(address), int64_t(address)}};
}

inline bool is_local(const asim_block& block, uintptr_t address)
{
    for (const uint32_t start : block.memory_starts)  // no tensor is in the last memory
        if (address - block.ub < start) return true;
    return false;
}

// GetPhyAddr gives a host address, and a program may pass on only its low bits. This returns the address on a card.
inline uint32_t device_address(uint32_t address, bool is_in_ub, const Site& site)
{
    const asim_block& block = *state(site).block;
    const uint32_t offset = address - uint32_t(block.ub);
    if (is_in_ub) return address > block.ub_bytes && offset < block.ub_bytes ? offset : address;
    for (int memory = 1; address > 1 << 20 && block.memory_starts[memory + 1]; ++memory)
        if (block.memory_starts[memory] <= offset && offset < block.memory_starts[memory + 1])
            return offset - block.memory_starts[memory];
    return address;
}

inline asim_value rest_as(const char* twin) { return {ASIM_IS_STRUCT, 0, twin}; }
inline asim_value list_of(int count) { return {ASIM_IS_LIST, 0, nullptr, {count}}; }
inline asim_value keyword(const char* name) { return {ASIM_IS_KEYWORD, 0, name}; }

template <typename T>
inline auto value_of(const T& argument, int) -> decltype(describe(argument)) { return describe(argument); }

template <typename T>
inline asim_value value_of(const T& argument, long)
{
    if constexpr (std::is_same_v<T, asim_value>) return argument;
    else if constexpr (std::is_same_v<T, std::nullptr_t>) return {ASIM_IS_NOTHING};
    else if constexpr (std::is_convertible_v<T, const char*>) return {ASIM_IS_TEXT, 0, argument};
    else return {std::is_same_v<T, bool> ? ASIM_IS_BOOLEAN : ASIM_IS_INTEGER, 0, nullptr, {int64_t(argument)}};
}

// A hook costs as much as a small instruction, so the values are built in registers and stored without one.
// Reading an argument still calls its hook, since a struct of parameters may lie in device memory.
ASIM_UNHOOKED void store_record(asim_value* to, asim_value record) { *to = record; }
ASIM_UNHOOKED void store_value(asim_value* to, int32_t kind, int32_t dtype, const char* text, int64_t a, int64_t b,
                               int64_t c)
{
    to->kind = kind, to->dtype = dtype, to->text = text;
    to->fields[0] = a, to->fields[1] = b, to->fields[2] = c, to->fields[3] = 0;
}

[[gnu::always_inline]] inline void store(asim_value* to, const asim_value& value)
{
    if (value.kind == ASIM_IS_RECORD) store_record(to, value);
    else store_value(to, value.kind, value.dtype, value.text, value.fields[0], value.fields[1], value.fields[2]);
}

// A variable whose address is never taken has no hooks either.
template <typename T, typename Plain = std::decay_t<const T>>
using ByValueIfPlain =
    std::conditional_t<std::is_scalar_v<Plain> || std::is_same_v<Plain, asim_value>, Plain, const T&>;

template <typename... Arguments>
[[gnu::noinline]] int64_t pass(Door asim_host_table::*door, asim_result* whole, Site site, const char* name,
                               Arguments... arguments)
{
    static_assert(sizeof...(Arguments) <= ASIM_MAX_VALUES);
    asim_value values[sizeof...(Arguments) + 1], *next = values;
    (store(next++, value_of(arguments, 0)), ...);
    return deliver(door, site, name, values, sizeof...(Arguments), whole);
}

// For a call that only issues instructions. The result is what the last of them read.
template <typename... Arguments>
[[gnu::always_inline]] inline int64_t issue(const Site& site, const char* name, const Arguments&... arguments)
{
    return pass<ByValueIfPlain<Arguments>...>(&asim_host_table::issue, nullptr, site, name, arguments...);
}

// For a call that has state of its own, waits for other blocks, or returns something.
template <typename... Arguments>
[[gnu::noinline]] asim_result ask(const Site& site, const char* name, const Arguments&... arguments)
{
    asim_result result{};
    return pass<ByValueIfPlain<Arguments>...>(&asim_host_table::ask, &result, site, name, arguments...), result;
}

// For a host call. Only `ascend-sim exec` answers these; otherwise the result is -1.
template <typename... Arguments>
int64_t ask_host(const Site& site, const char* name, const Arguments&... arguments)
{
    const asim_value values[] = {value_of(arguments, 0)..., {}};
    const asim_call call{name, site.file, site.line, sizeof...(Arguments)};
    asim_result result{};
    return asim_host.ask(nullptr, &call, values, &result) ? -1 : result.number;
}

inline void outside_kernel(const Site& site)
{
    ask_host(site, "outside_kernel");
    __builtin_abort();
}

[[noreturn]] inline void refuse(const Site& site, const char* kind, const char* message)
{
    ask(site, "own.refuse", kind, message);
    __builtin_unreachable();
}

// One of the Python front end's objects, made when a block first needs it.
class Twin {
public:
    bool exists() const { return running && serial == running->serial; }

    template <typename... Arguments>
    asim_value get(const Site& site, const char* maker, const Arguments&... arguments) const
    {
        if (!exists()) number = ask(site, maker, arguments...).number, serial = running->serial;
        return {ASIM_IS_OBJECT, 0, nullptr, {number}};
    }

private:
    mutable int64_t number = 0;
    mutable uint64_t serial = 0;
};

// Marks the block as inside a vector function until the end of the scope.
class VectorScope {
public:
    explicit VectorScope(ASIM_SITE) : site(site), outermost(!state(site).in_function)
    {
        if (outermost) ask(site, "own.begin_function"), running->in_function = true, running->function = site;
    }
    VectorScope(const VectorScope&) = delete;
    ~VectorScope()
    {
        if (outermost) running->in_function = false, ask(site, "own.end_function");
    }

private:
    Site site;
    bool outermost;
};

struct VectorCall {
    Site site;
    template <auto function, typename... Arguments>
    void of(Arguments&&... arguments) const
    {
        VectorScope scope(site);
        function(static_cast<Arguments&&>(arguments)...);
    }
};

}  // namespace asim

inline asim::VectorCall asim_vector_call(ASIM_SITE) { return {site}; }
namespace AscendC { using ::asim_vector_call; }

#define asc_vf_call asim_vector_call().template of
#define VF_CALL asc_vf_call
#define __VEC_SCOPE__ if (::asim::VectorScope asim_scope; true) __asim_scope__
#define __BLOCK_LOCAL__ thread_local

#include "asim/byte_copies.h"
