// Starting kernels: from a program's own `<<<...>>>`, and from Python.
#pragma once

#include <typeinfo>

enum KernelMetaType {
    KERNEL_TYPE_AIV_ONLY, KERNEL_TYPE_AIC_ONLY, KERNEL_TYPE_MIX_AIV_1_0, KERNEL_TYPE_MIX_AIC_1_0,
    KERNEL_TYPE_MIX_AIC_1_1, KERNEL_TYPE_MIX_AIC_1_2, KERNEL_TYPE_AICORE, KERNEL_TYPE_VECTORCORE,
    KERNEL_TYPE_MIX_AICORE, KERNEL_TYPE_MIX_VECTOR_CORE, KERNEL_TYPE_MAX
};

namespace asim {

template <int cubes, int vectors>
constexpr KernelMetaType mixed_type()
{
    static_assert((cubes == 1 && vectors >= 0 && vectors <= 2) || (cubes == 0 && vectors == 1),
                  "__mix__ takes (1, 2), (1, 1), (1, 0) or (0, 1)");
    return cubes ? KernelMetaType(KERNEL_TYPE_MIX_AIC_1_0 + vectors) : KERNEL_TYPE_MIX_AIV_1_0;
}

// If a file has more than vector kernels, the rewriter starts each kernel with `if (tells_type(...)) return;`.
// So calling a kernel tells its type, however the program names it.
inline thread_local KernelMetaType* wanted_type;

[[gnu::noinline]] inline __attribute__((no_sanitize("thread"))) bool tells_type(KernelMetaType type, ASIM_SITE)
{
    if (wanted_type) *wanted_type = type;
    else if (!running) ask_host(site, "wrong_entry"), __builtin_abort();
    return wanted_type;
}

template <typename Call>
KernelMetaType type_of(const Call& call)
{
    KernelMetaType type = KERNEL_TYPE_MAX;
    wanted_type = &type, call(), wanted_type = nullptr;
    return type;
}

inline uint64_t blocks_started;
void abandon_initialiser(void* guard) asm("__cxa_guard_abort");

template <typename Body>
[[gnu::noinline]] void run_block(asim_block* block, const Body& body)
{
    Running state{block, __atomic_add_fetch(&blocks_started, 1, __ATOMIC_RELAXED)};
    while (state.free_count < REGISTER_PAIRS) {
        state.free_registers[state.free_count] = FIRST_REGISTER + 2 * (REGISTER_PAIRS - 1 - state.free_count);
        ++state.free_count;
    }
    asim_host.enter(block, &state.stop, &running);
    running = &state, block_index = block->index, block_count = block->count, group_index = block->group;
    if (!_setjmp(state.stop)) body();
    running = nullptr;
    asim_host.leave(block);
    // A fault may have left an initialiser. The next launch would wait for it for ever.
    for (int depth = 0; depth < block->initialising && depth < MAX_GUARDS; ++depth)
        abandon_initialiser(state.guards[depth]);
}

// A block may not read the host's stack, so it gets its arguments on its own.
template <typename Kernel, typename... Arguments>
void run_with_copies(asim_block* block, Kernel kernel, Arguments... arguments)
{
    run_block(block, [&] { kernel(arguments...); });
}

// The rewriter calls this with the parameter that is marked `__kfc_workspace__`.
inline void set_workspace(const void* address, ASIM_SITE) { state(site).workspace = (uint8_t*)address; }

// With -DHAVE_WORKSPACE, the parameter is the whole workspace, and the kernel's code sees the user's part.
template <typename T>
void split_workspace(T& address, ASIM_SITE)
{
    if constexpr (std::is_pointer_v<T> && !std::is_const_v<T>) {
        set_workspace(address, site);
        if (address) address = T((uint8_t*)address + ask(site, "own.system_workspace_bytes").number);
    }
}

// Stands where a program uses what our headers lack; see lacking.py. A constexpr function may call it too.
constexpr void lacks(const char* message, const char* file = __builtin_FILE(), int line = __builtin_LINE())
{
    if (message && running) refuse(Site({}, file, line), "unsupported", message);
    if (message) ask_host(Site({}, file, line), "refuse", "unsupported", message), __builtin_abort();
}

// An operand of `?:`; see workarounds.py.
template <typename T>
constexpr std::conditional_t<is_small_float<Number<T>>, float, Number<T>> promoted(T operand) { return Number<T>(operand); }

// What a program for the vendor's CPU debugging has set for its next launches. See tikicpulib.h.
inline KernelMetaType debugged_type = KERNEL_TYPE_MAX;
struct TilingKey {
    uint64_t value;
    bool is_set;
    [[gnu::noinline]] __attribute__((no_sanitize("thread"))) operator uint64_t() const
    {
        const asim_block& block = *state({}).block;
        if (!is_set)
            refuse(block.launch_file ? Site({}, block.launch_file, block.launch_line) : Site(), "invalid-call",
                   "this kernel tests its tiling key; give one with -DTILING_KEY_VAR=n or ICPU_SET_TILING_KEY");
        return value;
    }
};

struct Parameter {
    int32_t is_pointer, dtype, size;
};

// A kernel that Python can launch. Its entry takes an array with the address of each argument, and of the
// system workspace.
// Or, with no parameters at all, a launch in the program: that lets the build for the cube core run it too.
struct Export {
    const char* signature;
    asim_entry entry;
    const Parameter* parameters;
    int64_t count, type;
    const Export* next;
};

inline const Export* exports;

template <typename Tag, typename Entry>
inline const Export* const exported_launch = exports = new Export{typeid(Tag*).name(), Entry::run, nullptr, 0, 0, exports};

// The rewriter turns `kernel<<<blocks, bytes, stream>>>(arguments)` into `Launcher(...).over(...)(arguments)`.
// If kernels tell their types, it adds a tag whose name is the same in the builds for both kinds of core.
template <typename Kernel, typename Tag = void>
class Launcher {
public:
    Launcher(const char* signature, Kernel kernel, Tag* = nullptr) : signature(signature), kernel(kernel) {}

    template <typename Blocks, typename Bytes = int, typename Stream = int>
    Launcher& over(Blocks count, Bytes = {}, Stream on = {}, ASIM_SITE)
    {
        blocks = count, stream = int64_t(on), where = site;
        return *this;
    }

    template <typename... Arguments>
    void operator()(Arguments... arguments) const
    {
        const auto body = [&](asim_block* block) {
            block->launch_file = where.file, block->launch_line = where.line;
            run_with_copies(block, kernel, arguments...);
        };
        using Body = decltype(body);
        struct Entry {
            static void run(asim_block* block, void* closure) { (*static_cast<Body*>(closure))(block); }
        };
        KernelMetaType type = KERNEL_TYPE_MAX;
        const char* tag = "";
        if constexpr (!std::is_void_v<Tag>)
            type = type_of([&] { kernel(arguments...); }), tag = typeid(Tag*).name(), (void)&exported_launch<Tag, Entry>;
        if (type == KERNEL_TYPE_MAX) type = debugged_type;
        const int64_t places[] = {int64_t(&arguments)..., 0}, sizes[] = {sizeof(Arguments)..., 0};
        ask_host(where, "launch", signature, blocks, int64_t(Entry::run), int64_t(&body), int64_t(places), int64_t(sizes),
                 sizeof...(Arguments), stream, int(type), tag);
    }

private:
    const char* signature;
    Kernel kernel;
    int64_t blocks = 0, stream = 0;
    Site where;
};

template <typename T, bool = std::is_enum_v<T>> constexpr Parameter parameter{false, code_of<T>, sizeof(T)};
template <typename T> constexpr Parameter parameter<T, true> = parameter<std::underlying_type_t<T>>;
template <typename T> constexpr int pointee_code(decltype(sizeof(T))) { return code_of<T>; }
template <typename T> constexpr int pointee_code(...) { return -1; }
template <typename T> constexpr Parameter parameter<T*, false>{true, pointee_code<T>(0), sizeof(T*)};

template <auto kernel, bool tells, typename... Parameters>
bool export_kernel(const char* signature, void (*)(Parameters...))
{
    static constexpr Parameter parameters[] = {parameter<std::decay_t<Parameters>>..., {}};
    const asim_entry entry = [](asim_block* block, void* arguments) {
        struct Call {  // braces evaluate in order
            Call(asim_block* block, std::decay_t<Parameters>... each, uint8_t* workspace)
            {
                run_block(block, [&] { running->workspace = workspace, kernel(each...); });
            }
        };
        void** next = static_cast<void**>(arguments);
        Call{block, *static_cast<std::decay_t<Parameters>*>(*next++)..., *static_cast<uint8_t**>(*next)};
    };
    KernelMetaType type = KERNEL_TYPE_MAX;
    if constexpr (tells) {
        alignas(64) static char zeros[(1 + ... + sizeof(Parameters))];
        type = type_of([] { kernel(*reinterpret_cast<std::decay_t<Parameters>*>(zeros)...); });
    }
    exports = new Export{signature, entry, parameters, sizeof...(Parameters), type, exports};
    return true;
}

}  // namespace asim

#ifndef TILING_KEY_VAR
inline asim::TilingKey TILING_KEY_VAR;
#endif

extern "C" inline __attribute__((used, visibility("default"))) const asim::Export* asim_exports()
{
    return asim::exports;
}

#ifdef __linux__
// A function's static table may be filled at first use, by one block. The others may still read it.
extern "C" int __real___cxa_guard_acquire(void* guard);
extern "C" void __real___cxa_guard_release(void* guard);

extern "C" inline __attribute__((used, no_sanitize("thread"))) int __wrap___cxa_guard_acquire(void* guard)
{
    const int is_first = __real___cxa_guard_acquire(guard);
    if (is_first && asim::running)
        if (const int depth = asim::running->block->initialising++; depth < asim::MAX_GUARDS)
            asim::running->guards[depth] = guard;
    return is_first;
}

extern "C" inline __attribute__((used, no_sanitize("thread"))) void __wrap___cxa_guard_release(void* guard)
{
    if (asim::running) --asim::running->block->initialising;
    __real___cxa_guard_release(guard);
}
#endif
