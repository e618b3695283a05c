/* The engine's C interface: one instruction struct and one versioned function table.
 * Legality, queues, checks and timing all sit behind it, so a front end only fills in structs. */
#ifndef ASIM_ENGINE_H
#define ASIM_ENGINE_H

#include "formats.h"

enum { ASIM_ENGINE_VERSION = 1 };

/* Each level numbers its opcodes separately. */
typedef enum { ASIM_COMMAND, ASIM_TENSOR, ASIM_REGISTER } asim_level;

enum {
    ASIM_NO_REGISTER = 0,
    ASIM_FIRST_REGISTER = 32, /* lower numbers belong to the engine */
    ASIM_REGISTERS = 512,
    ASIM_PAIR = 0x8000        /* added to a number n: the two-register operand (n, n + 1) */
};

enum {
    ASIM_MERGING = 1 << 0,         /* inactive lanes keep the destination's value */
    ASIM_KEEP_SUBNORMALS = 1 << 1, /* a software variant of Exp, Ln, Sqrt or Div */
    ASIM_COUNTED = 1 << 2,         /* tensor level: `count` elements, not repeats under the mask */
    ASIM_WITH_AR = 1 << 3          /* Squeeze and unaligned stores: through the AR register */
};

/* A place in a buffer. The front end numbers handles, so it never waits for an answer. */
typedef struct {
    int64_t offset; /* bytes */
    int64_t end;    /* of the view, counted like `offset`; negative: the buffer's own */
    int32_t handle; /* negative: no operand */
    int32_t block_stride, repeat_stride;
} asim_operand;

typedef struct {
    uint8_t level;
    uint8_t dtype, dst_dtype; /* asim_dtype; `dst_dtype` only for Cast and indexed access (the index) */
    uint8_t round;            /* asim_round; 0xFF if unknown */
    int8_t part, saturation;  /* a layout or half, and a SatMode; -1 if unknown */
    uint16_t opcode, flags;
    uint16_t dst, dst2, src[3], mask;
    int32_t site;             /* the front end's id for the source location */
    asim_operand memory[4];   /* destination first */
    int64_t count;
    uint64_t scalar;          /* an element's bits */
    int64_t args[6];          /* documented by each handler */
} asim_instruction;

typedef struct {
    uint32_t version;
    /* Carry out one instruction. Returns NULL, or the code of the fault that stops the block. */
    const char *(*issue)(void *core, const asim_instruction *instruction);
    /* The value that the last instruction read, if it reads one. */
    uint64_t (*result)(const void *core);
} asim_engine;

#endif
