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
    running = &state, block_index = block->index, block_count = block->count;
    if (!_setjmp(state.stop)) body();
    running = nullptr;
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
        const auto body = [&] { kernel(arguments...); };
        const asim_entry entry = [](asim_block* block, void* closure) { run_block(block, *decltype(&body)(closure)); };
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
        run_block(block, [=] {
            struct Call { Call(Parameters... each) { kernel(each...); } };  // braces evaluate in order
            [[maybe_unused]] void** next = static_cast<void**>(arguments);
            Call{*static_cast<std::decay_t<Parameters>*>(*next++)...};
        });
    };
    exports = new Export{signature, entry, parameters, sizeof...(Parameters), exports};
    return true;
}

}  // namespace asim

extern "C" inline __attribute__((used, visibility("default"))) const asim::Export* asim_exports()
{
    return asim::exports;
}
