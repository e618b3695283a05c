/* The hooks that a program calls before each load and store; see access_hooks.py. Only _bridge.pyx includes this.
   They let a kernel's own memory pass, and the host's. Every other access goes to the bridge. */
#ifndef ASIM_HOOKS_H
#define ASIM_HOOKS_H

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bridge.h"

#define ASIM_EXPORT __attribute__((visibility("default")))

ASIM_EXPORT asim_host_table asim_host;

typedef enum {
    ASIM_STORE,
    ASIM_LOAD,
    ASIM_LOAD_OBJECT, /* a struct, or several, of which some members may be unset */
    ASIM_LOAD_BYTES,  /* the source of a memcpy, which may have padding */
    ASIM_NO_ACCESS    /* a chance to handle Ctrl-C */
} asim_access_kind;

typedef struct {
    uintptr_t address, size;
    asim_access_kind kind;
    uintptr_t code, *frame; /* where the hook returns to, and that function's frame */
} asim_access;

/* A loaded library. `variables` is the writable end of `all`. */
typedef struct {
    const char *path;
    asim_span all, variables, thread_locals, initial_thread_locals;
} asim_image;

typedef struct {
    asim_block block;
    uintptr_t stack_top;
    asim_span constants;
    asim_image image;
    void *stop, *saved_thread_locals;
    uint16_t hooks;      /* wraps around */
    int has_host_image;  /* an argument points into the image, so even its constants need a closer look */
} asim_watch;

/* In _bridge.pyx. The first returns 1 if the block has to stop. */
static int (*asim_kernel_access)(asim_watch *watch, const asim_access *access);
static void (*asim_host_access)(const asim_access *access);

/* Device memory, sorted. An outgrown array is not freed, since another thread may be reading it. */
static asim_span *asim_device, asim_device_extent;
static size_t asim_device_count;

/* The variables of the program whose `main` runs, and for each byte whether the host wrote it last. */
static asim_span asim_variables;
static uint8_t *asim_host_wrote;

#ifdef __GLIBC__
__attribute__((tls_model("initial-exec")))
#endif
static __thread asim_watch *asim_watched;

static inline int asim_holds(asim_span span, uintptr_t address, uintptr_t size)
{
    return address - span.start < span.size && size <= span.size - (address - span.start);
}

static inline int asim_is_device(uintptr_t address, uintptr_t size)
{
    for (size_t low = 0, high = asim_device_count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (asim_device[middle].start + asim_device[middle].size <= address) low = middle + 1;
        else if (asim_device[middle].start >= address + size) high = middle;
        else return 1;
    }
    return 0;
}

#ifdef __linux__
#include <link.h>
#include <unistd.h>

static int asim_match_image(struct dl_phdr_info *library, size_t size, void *wanted)
{
    asim_image found = {library->dlpi_name, {UINTPTR_MAX}}, *image = wanted;
    uintptr_t end = 0, constants_end = 0;
    for (const ElfW(Phdr) *part = library->dlpi_phdr; part < library->dlpi_phdr + library->dlpi_phnum; ++part) {
        const uintptr_t start = library->dlpi_addr + part->p_vaddr, stop = start + part->p_memsz;
        if (part->p_type == PT_LOAD) found.all.start = start < found.all.start ? start : found.all.start, end = stop;
        if (part->p_type == PT_GNU_RELRO || (part->p_type == PT_LOAD && !(part->p_flags & PF_W))) constants_end = stop;
        if (part->p_type == PT_TLS && library->dlpi_tls_data) {
            found.thread_locals = (asim_span){(uintptr_t)library->dlpi_tls_data, part->p_memsz};
            found.initial_thread_locals = (asim_span){start, part->p_filesz};
        }
    }
    if (image->all.start < found.all.start || image->all.start >= end) return 0;
    found.all.size = end - found.all.start, found.variables = (asim_span){constants_end, end - constants_end};
    *image = found;
    return 1;
}
#endif

/* The library that holds this address. Its path is null if there is none. */
static asim_image asim_image_at(uintptr_t address)
{
    asim_image image = {NULL, {address}};
#ifdef __linux__
    dl_iterate_phdr(asim_match_image, &image);
#endif
    return image;
}

/* Blocks share threads, so each starts with fresh thread-local variables. That implements __BLOCK_LOCAL__. */
static void asim_enter(asim_block *block, void *stop, const void *thread_local_variable)
{
    asim_watch *watch = (asim_watch *)block;
    const asim_image image = watch->image = asim_image_at((uintptr_t)__builtin_return_address(0));
    void *own = (void *)image.thread_locals.start;
    if (own && (watch->saved_thread_locals = malloc(image.thread_locals.size))) {
        memcpy(watch->saved_thread_locals, own, image.thread_locals.size);
        memset(own, 0, image.thread_locals.size);
        memcpy(own, (void *)image.initial_thread_locals.start, image.initial_thread_locals.size);
    }
    if (!watch->has_host_image) watch->constants = (asim_span){image.all.start, image.all.size - image.variables.size};
    watch->stop = stop, asim_watched = watch;
}

static void asim_leave(asim_block *block)
{
    asim_watch *watch = (asim_watch *)block;
    const asim_span own = watch->image.thread_locals;
    if (watch->saved_thread_locals) memcpy((void *)own.start, watch->saved_thread_locals, own.size);
    free(watch->saved_thread_locals);
    watch->saved_thread_locals = asim_watched = NULL;
}

static __attribute__((noinline)) void asim_run(asim_watch *watch, asim_entry entry, void *arguments)
{
    watch->stack_top = (uintptr_t)__builtin_frame_address(0);
    entry(&watch->block, arguments);
}

static __attribute__((noinline)) void asim_from_kernel(uintptr_t address, uintptr_t size, asim_access_kind kind,
                                                       void *code, uintptr_t *frame)
{
    const asim_access access = {address, size, kind, (uintptr_t)code, frame};
    if (size && asim_kernel_access(asim_watched, &access)) _longjmp(*(jmp_buf *)asim_watched->stop, 1);
}

static __attribute__((noinline)) void asim_from_host(uintptr_t address, uintptr_t size, asim_access_kind kind,
                                                     void *code, uintptr_t *frame)
{
    if (size && asim_is_device(address, size)) asim_host_access(&(asim_access){address, size, kind, (uintptr_t)code, frame});
    if (kind == ASIM_STORE && asim_holds(asim_variables, address, size))
        memset(asim_host_wrote + (address - asim_variables.start), 1, size);
}

/* This is inlined so that it sees the hook's own frame. */
static inline __attribute__((always_inline)) void asim_hook(const volatile void *at, uintptr_t size, asim_access_kind kind)
{
    const uintptr_t address = (uintptr_t)at, frame = (uintptr_t)__builtin_frame_address(0);
    asim_watch *watch = asim_watched;
    if (!watch) {
        if (__builtin_expect(address + size - asim_device_extent.start < asim_device_extent.size + size
                             || (kind == ASIM_STORE && address - asim_variables.start < asim_variables.size), 0))
            asim_from_host(address, size, kind, __builtin_return_address(0), *(uintptr_t **)frame);
        return;
    }
    if (asim_holds((asim_span){frame, watch->stack_top - frame}, address, size)
        || asim_holds(watch->image.thread_locals, address, size)
        || (kind != ASIM_STORE && (asim_holds(watch->constants, address, size)
                                   || address - (uintptr_t)&asim_host < sizeof(asim_host)
                                   || address - (uintptr_t)watch < sizeof(asim_block)))) {
        if (__builtin_expect(++watch->hooks, 1)) return;
        kind = ASIM_NO_ACCESS;
    }
    asim_from_kernel(address, size, kind, __builtin_return_address(0), *(uintptr_t **)frame);
}

#ifdef __linux__
/* The optimiser copies a small struct as one unaligned integer, or as one of 16 bytes. */
#define ASIM_HOOKS(size, load)                                                                       \
    ASIM_EXPORT void __tsan_read##size(void *at) { asim_hook(at, size, load); }                      \
    ASIM_EXPORT void __tsan_write##size(void *at) { asim_hook(at, size, ASIM_STORE); }               \
    ASIM_EXPORT void __tsan_unaligned_read##size(void *at) { asim_hook(at, size, ASIM_LOAD_OBJECT); } \
    ASIM_EXPORT void __tsan_unaligned_write##size(void *at) { asim_hook(at, size, ASIM_STORE); }
ASIM_HOOKS(1, ASIM_LOAD) ASIM_HOOKS(2, ASIM_LOAD) ASIM_HOOKS(4, ASIM_LOAD) ASIM_HOOKS(8, ASIM_LOAD)
ASIM_HOOKS(16, ASIM_LOAD_OBJECT)
ASIM_EXPORT void __tsan_read_range(void *at, size_t size) { asim_hook(at, size, ASIM_LOAD_OBJECT); }
ASIM_EXPORT void __tsan_write_range(void *at, size_t size) { asim_hook(at, size, ASIM_STORE); }
ASIM_EXPORT void __tsan_vptr_read(void **at) { asim_hook(at, sizeof(*at), ASIM_LOAD); }
ASIM_EXPORT void __tsan_vptr_update(void **at, void *value) { asim_hook(at, sizeof(*at), ASIM_STORE); }
ASIM_EXPORT void __tsan_init(void) {}
ASIM_EXPORT void __tsan_func_entry(void *caller) {}
ASIM_EXPORT void __tsan_func_exit(void) {}
/* Called for a null pointer. The access's own hook follows, and reports it. */
ASIM_EXPORT void __ubsan_handle_type_mismatch_v1(void *data, void *pointer) {}

#define ASIM_COPY(name, load)                                        \
    ASIM_EXPORT void *name(void *to, const void *from, size_t size) \
    {                                                                \
        asim_hook(from, size, load), asim_hook(to, size, ASIM_STORE); \
        return memmove(to, from, size);                              \
    }
#define ASIM_FILL(name) \
    ASIM_EXPORT void *name(void *to, int byte, size_t size) { return asim_hook(to, size, ASIM_STORE), memset(to, byte, size); }
#define ASIM_COMPARE(name)                                                       \
    ASIM_EXPORT int name(const void *a, const void *b, size_t size)             \
    {                                                                            \
        asim_hook(a, size, ASIM_LOAD_BYTES), asim_hook(b, size, ASIM_LOAD_BYTES); \
        return memcmp(a, b, size);                                               \
    }
ASIM_COPY(asim_memcpy, ASIM_LOAD_BYTES) ASIM_COPY(asim_memmove, ASIM_LOAD_BYTES)
ASIM_COPY(__wrap_memcpy, ASIM_LOAD_OBJECT) ASIM_COPY(__wrap_memmove, ASIM_LOAD_OBJECT) ASIM_FILL(__wrap_memset)
ASIM_COPY(__tsan_memcpy, ASIM_LOAD_OBJECT) ASIM_COPY(__tsan_memmove, ASIM_LOAD_OBJECT) ASIM_FILL(__tsan_memset)
ASIM_COMPARE(__wrap_memcmp) ASIM_COMPARE(__wrap_bcmp)

ASIM_EXPORT size_t __wrap_fread(void *to, size_t size, size_t count, FILE *file)
{
    return asim_hook(to, size * count, ASIM_STORE), fread(to, size, count, file);
}

ASIM_EXPORT size_t __wrap_fwrite(const void *from, size_t size, size_t count, FILE *file)
{
    return asim_hook(from, size * count, ASIM_LOAD_BYTES), fwrite(from, size, count, file);
}

#define ASIM_FILE(name, kind, call, ...)                                                \
    ASIM_EXPORT ssize_t __wrap_##name(int file, void *at, size_t size, ##__VA_ARGS__) \
    {                                                                                   \
        return asim_hook(at, size, kind), call;                                         \
    }
ASIM_FILE(read, ASIM_STORE, read(file, at, size))
ASIM_FILE(write, ASIM_LOAD_BYTES, write(file, at, size))
ASIM_FILE(pread, ASIM_STORE, pread(file, at, size, offset), off_t offset)
ASIM_FILE(pwrite, ASIM_LOAD_BYTES, pwrite(file, at, size, offset), off_t offset)
ASIM_FILE(pread64, ASIM_STORE, pread(file, at, size, offset), off_t offset)
ASIM_FILE(pwrite64, ASIM_LOAD_BYTES, pwrite(file, at, size, offset), off_t offset)

/* The compiler replaces atomics by these calls. One on a static variable may be its guard, and is not checked. */
#define ASIM_ATOMIC(bits, Result, name, kind, result, ...)                                                    \
    ASIM_EXPORT Result __tsan_atomic##bits##_##name(uint##bits##_t *at, ##__VA_ARGS__)                         \
    {                                                                                                         \
        if (!asim_watched || !asim_holds(asim_watched->image.variables, (uintptr_t)at, 1)) asim_hook(at, bits / 8, kind); \
        return result;                                                                                        \
    }
#define ASIM_UPDATE(bits, T, name, builtin) \
    ASIM_ATOMIC(bits, T, name, ASIM_STORE, __atomic_##builtin(at, value, __ATOMIC_SEQ_CST), T value)
#define ASIM_SWAP(old) __atomic_compare_exchange_n(at, old, value, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)
#define ASIM_ATOMICS(bits, T)                                                                                  \
    ASIM_ATOMIC(bits, T, load, ASIM_LOAD, __atomic_load_n(at, __ATOMIC_SEQ_CST))                               \
    ASIM_ATOMIC(bits, void, store, ASIM_STORE, __atomic_store_n(at, value, __ATOMIC_SEQ_CST), T value)         \
    ASIM_ATOMIC(bits, int, compare_exchange_strong, ASIM_STORE, ASIM_SWAP(old), T *old, T value)               \
    ASIM_ATOMIC(bits, int, compare_exchange_weak, ASIM_STORE, ASIM_SWAP(old), T *old, T value)                 \
    ASIM_ATOMIC(bits, T, compare_exchange_val, ASIM_STORE, (ASIM_SWAP(&old), old), T old, T value)             \
    ASIM_UPDATE(bits, T, exchange, exchange_n) ASIM_UPDATE(bits, T, fetch_nand, fetch_nand)                    \
    ASIM_UPDATE(bits, T, fetch_add, fetch_add) ASIM_UPDATE(bits, T, fetch_sub, fetch_sub)                      \
    ASIM_UPDATE(bits, T, fetch_and, fetch_and) ASIM_UPDATE(bits, T, fetch_or, fetch_or)                        \
    ASIM_UPDATE(bits, T, fetch_xor, fetch_xor)
ASIM_ATOMICS(8, uint8_t) ASIM_ATOMICS(16, uint16_t) ASIM_ATOMICS(32, uint32_t) ASIM_ATOMICS(64, uint64_t)
ASIM_EXPORT void __tsan_atomic_thread_fence(int order) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
ASIM_EXPORT void __tsan_atomic_signal_fence(int order) {}
#endif

#endif
