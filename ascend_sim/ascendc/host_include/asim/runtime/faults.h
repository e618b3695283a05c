// Reports a crash, with the addresses of the calls that led to it.
#pragma once

#include <cxxabi.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <exception>

#include "asim/runtime/channel.h"

// Each symbol that no source defines is given pages that cannot be touched. host/linking.py writes the table.
struct asim_missing {
    char* pages;
    const char* symbol;
};
extern "C" __attribute__((weak)) const asim_missing asim_missing_symbols[] = {{}};

namespace asim::host {

constexpr size_t MISSING_BYTES = 1 << 16;
constexpr rlim_t MAX_SECONDS = 60;

inline const asim_missing* missing_symbols()
{
    const asim_missing* volatile table = asim_missing_symbols;  // the compiler must not read the weak one
    return table;
}

inline void report_fault(int number, siginfo_t* fault, void*)
{
    for (const asim_missing* each = missing_symbols(); each->pages; ++each)
        if (size_t(static_cast<char*>(fault->si_addr) - each->pages) < MISSING_BYTES)
            dprintf(channel(), "[\"missing\",\"%s\"]\n", each->symbol), _exit(1);
    void* frames[32];
    Dl_info program, holder;
    dladdr(reinterpret_cast<void*>(report_fault), &program);
    const bool is_relocated = static_cast<const char*>(program.dli_fbase)[16] != 2;  // the type in an ELF header
    for (int at = 0, count = backtrace(frames, 32); at < count; ++at)
        if (dladdr(frames[at], &holder) && holder.dli_fbase == program.dli_fbase)
            dprintf(channel(), "[\"frame\",%zu]\n", size_t(frames[at]) - 1 - is_relocated * size_t(program.dli_fbase));
    raise(number);
}

// Nothing catches an exception, so the stack is still as it was at the throw.
inline void report_exception()
{
    if (const std::type_info* type = abi::__cxa_current_exception_type()) {
        const char* const name = abi::__cxa_demangle(type->name(), nullptr, nullptr, nullptr);
        std::string text = name ? name : type->name();
        try {
            throw;
        } catch (const std::exception& error) {
            text.append(": ").append(error.what());
        } catch (...) {
        }
        tell("threw", text.c_str());
    }
    abort();
}

// It runs before the users' static initialisers.
__attribute__((constructor(101))) static void watch_for_faults()
{
    std::set_terminate(report_exception);
    setvbuf(stdout, nullptr, _IONBF, 0);
    for (const asim_missing* each = missing_symbols(); each->pages; ++each) mprotect(each->pages, MISSING_BYTES, PROT_NONE);

    const rlimit no_core = {0, 0}, seconds = {MAX_SECONDS, MAX_SECONDS + 5};
    setrlimit(RLIMIT_CORE, &no_core);
    setrlimit(RLIMIT_CPU, &seconds);

    static char memory[1 << 17];  // the stack itself may have overflowed
    stack_t stack = {};
    stack.ss_sp = memory, stack.ss_size = sizeof memory;
    sigaltstack(&stack, nullptr);
    struct sigaction action = {};
    action.sa_sigaction = report_fault;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND | SA_NODEFER;
    for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGXCPU}) sigaction(number, &action, nullptr);
}

}  // namespace asim::host
