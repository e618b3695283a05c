// Starting kernels: from a program's own `<<<...>>>`, and from Python.
#pragma once

namespace asim {

inline uint64_t blocks_started;

template <typename Body>
[[gnu::noinline]] void run_block(asim_block* block, const Body& body)
{
    Running state{block, __atomic_add_fetch(&blocks_started, 1, __ATOMIC_RELAXED)};
    while (state.free_count < REGISTER_PAIRS) {
        state.free_registers[state.free_count] = FIRST_REGISTER + 2 * (REGISTER_PAIRS - 1 - state.free_count);
        ++state.free_count;
    }
    asim_host.enter(block, &state.stop, &running);
    running = &state, block_index = block->index, block_count = block->count;
    if (!_setjmp(state.stop)) body();
    running = nullptr;
    asim_host.leave(block);
}

// A block may not read the host's stack, so it gets its arguments on its own.
template <typename Kernel, typename... Arguments>
void run_with_copies(asim_block* block, Kernel kernel, Arguments... arguments)
{
    run_block(block, [&] { kernel(arguments...); });
}

// The rewriter calls this with the parameter that is marked `__kfc_workspace__`.
inline void set_workspace(const void* address, ASIM_SITE) { state(site).workspace = (uint8_t*)address; }

// The rewriter turns `kernel<<<blocks, bytes, stream>>>(arguments)` into `Launcher(...).over(...)(arguments)`.
template <typename Kernel>
class Launcher {
public:
    Launcher(const char* signature, Kernel kernel) : signature(signature), kernel(kernel) {}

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
        const asim_entry entry = [](asim_block* block, void* closure) { (*decltype(&body)(closure))(block); };
        const int64_t places[] = {int64_t(&arguments)..., 0}, sizes[] = {sizeof(Arguments)..., 0};
        ask_host(where, "launch", signature, blocks, int64_t(entry), int64_t(&body), int64_t(places), int64_t(sizes),
                 sizeof...(Arguments), stream);
    }

private:
    const char* signature;
    Kernel kernel;
    int64_t blocks = 0, stream = 0;
    Site where;
};

struct Parameter {
    int32_t is_pointer, dtype, size;
};

template <typename T, bool = std::is_enum_v<T>> constexpr Parameter parameter{false, code_of<T>, sizeof(T)};
template <typename T> constexpr Parameter parameter<T, true> = parameter<std::underlying_type_t<T>>;
template <typename T> constexpr int pointee_code(decltype(sizeof(T))) { return code_of<T>; }
template <typename T> constexpr int pointee_code(...) { return -1; }
template <typename T> constexpr Parameter parameter<T*, false>{true, pointee_code<T>(0), sizeof(T*)};

// A kernel that Python can launch. Its entry takes an array with the address of each argument.
struct Export {
    const char* signature;
    asim_entry entry;
    const Parameter* parameters;
    int64_t count;
    const Export* next;
};

inline const Export* exports;

template <auto kernel, typename... Parameters>
bool export_kernel(const char* signature, void (*)(Parameters...))
{
    static constexpr Parameter parameters[] = {parameter<std::decay_t<Parameters>>..., {}};
    const asim_entry entry = [](asim_block* block, void* arguments) {
        struct Call {  // braces evaluate in order
            Call(asim_block* block, std::decay_t<Parameters>... each) { run_block(block, [&] { kernel(each...); }); }
        };
        [[maybe_unused]] void** next = static_cast<void**>(arguments);
        Call{block, *static_cast<std::decay_t<Parameters>*>(*next++)...};
    };
    exports = new Export{signature, entry, parameters, sizeof...(Parameters), exports};
    return true;
}

}  // namespace asim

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
    if (is_first && asim::running) ++asim::running->block->initialising;
    return is_first;
}

extern "C" inline __attribute__((used, no_sanitize("thread"))) void __wrap___cxa_guard_release(void* guard)
{
    if (asim::running) --asim::running->block->initialising;
    __real___cxa_guard_release(guard);
}
#endif
