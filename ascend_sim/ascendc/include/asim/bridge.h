/* The interface between a compiled program and the simulator. A call is a Python name plus arguments. */
#ifndef ASIM_BRIDGE_H
#define ASIM_BRIDGE_H

#include <stdint.h>

enum { ASIM_MAX_VALUES = 40, ASIM_FIELDS = 8, ASIM_MEMORIES = 16 };
enum { ASIM_LINE_OF_CODE = -1 }; /* as the line of a call whose `file` is a return address */

/* In the order of `Kind` in marshalling.py. Each comment lists the fields. */
typedef enum {
    ASIM_IS_NOTHING,
    ASIM_IS_INTEGER,  /* its value */
    ASIM_IS_BOOLEAN,  /* its value */
    ASIM_IS_SCALAR,   /* an element's bits */
    ASIM_IS_TYPE,
    ASIM_IS_TEXT,
    ASIM_IS_KEYWORD,  /* the next value goes by the name in `text` */
    ASIM_IS_CHOICE,   /* its value; `text` lists the enumerators */
    ASIM_IS_RECORD,   /* `dtype` integers, for the class in `text`, or a tuple of unsigned ones if there is none */
    ASIM_IS_OBJECT,   /* the number that an earlier call returned */
    ASIM_IS_LOCAL,    /* handle, offset, end: as in asim_operand */
    ASIM_IS_GLOBAL,   /* an address inside the allocation, and the address itself */
    ASIM_IS_POINTER,  /* an address in UB, and one inside the buffer that it belongs to */
    ASIM_IS_REGISTER, /* its number; `text` is its class */
    ASIM_IS_RESULT,   /* the number for the register that the call makes */
    ASIM_IS_LIST,     /* how many of the next values make up one argument */
    ASIM_IS_STRUCT,   /* all the later values are the fields of one argument, of the class in `text` */
    ASIM_IS_CONSTANT, /* an element's bits, which the call's encoding may depend on */
    ASIM_IS_NEW_TENSOR, /* a call's only tensor, which it gives a buffer. The result is its handle */
    ASIM_IS_NUMBER,   /* like a constant, for a call that computes with its value */
    ASIM_IS_SIZE      /* how many elements the next value has, which is a local tensor */
} asim_kind;

typedef struct {
    int32_t kind, dtype;
    const char *text; /* a literal, identified by its address */
    int64_t fields[ASIM_FIELDS];
} asim_value;

typedef struct {
    const char *name, *file;
    int32_t line, count;
} asim_call;

typedef struct {
    int64_t number;    /* or a tensor's handle */
    int64_t offset, end, bytes;
} asim_result;

typedef struct {
    void *bridge;
    int64_t index, count, group, sub_block, sub_blocks;
    uintptr_t ub, ub_bytes;
    uint32_t memory_starts[ASIM_MEMORIES]; /* in bytes from the start of UB, in rising order and then 0 */
    const char *launch_file; /* where the program launches the kernel, or null */
    int32_t launch_line;
    int32_t initialising;    /* how many initialisers of static variables are running */
} asim_block;

typedef struct {
    uintptr_t start, size;
} asim_span;

/* Runs one block of a kernel. */
typedef void (*asim_entry)(asim_block *block, void *arguments);

/* The first three return 0, or 1 if the block has to stop. `ask` takes a null block for the host's own calls. */
typedef struct {
    /* A call whose instructions depend only on its arguments, so they can be cached and reissued. */
    int (*issue)(asim_block *block, const asim_call *call, const asim_value *values, asim_result *result);
    int (*ask)(asim_block *block, const asim_call *call, const asim_value *values, asim_result *result);
    /* The host address of a local buffer. From now on, raw pointers may access that buffer. */
    int (*expose)(asim_block *block, const asim_call *call, const asim_value *values, asim_result *result);
    /* Between these, the thread's loads and stores are the block's. A wrong one leaves by the jmp_buf `stop`.
       The loader allocates a thread's variables at first use, so `enter` takes the address of one. */
    void (*enter)(asim_block *block, void *stop, const void *thread_local_variable);
    void (*leave)(asim_block *block);
} asim_host_table;

#endif
