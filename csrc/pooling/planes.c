#include "planes.h"

#include <stdlib.h>
#include <string.h>

/* Flipping a negative float's other bits orders it as an integer. Then its NaNs wrap around to the top. */
#define KEY_LOOP(bits) \
    static void map_keys##bits(uint##bits##_t *to, const uint##bits##_t *from, int64_t count, uint##bits##_t before, \
                               uint##bits##_t after) { \
        for (int64_t i = 0; i < count; i++) { \
            const uint##bits##_t x = from[i] + before; \
            to[i] = (x ^ (((int##bits##_t)x >> (bits - 1)) & INT##bits##_MAX)) - after; \
        } \
    }
KEY_LOOP(16)
KEY_LOOP(32)
KEY_LOOP(64)

static void map_keys(void *to, const void *from, int64_t count, asim_dtype dtype, int is_back) {
    const int mantissa = dtype == ASIM_FLOAT16 ? 10 : dtype == ASIM_BFLOAT16 ? 7 : dtype == ASIM_FLOAT32 ? 23 : 52;
    const uint64_t nans = (UINT64_C(1) << mantissa) - 1, before = is_back ? nans : 0, after = is_back ? 0 : nans;
    if (dtype == ASIM_FLOAT64) map_keys64(to, from, count, before, after);
    else if (dtype == ASIM_FLOAT32) map_keys32(to, from, count, (uint32_t)before, (uint32_t)after);
    else map_keys16(to, from, count, (uint16_t)before, (uint16_t)after);
}

static void store(const asim_planes *p, char *to, char *made, int64_t count) {
    const size_t elements = (size_t)(count * p->outputs);
    for (float *plane = (float *)made; p->divisors && plane < (float *)made + elements; plane += p->outputs)
        for (int64_t i = 0; i < p->outputs; i++) plane[i] /= p->divisors[i];
    const uint32_t mode = ASIM_FLOAT32 << ASIM_SRC_AT | (uint32_t)p->to_dtype << ASIM_DST_AT | (p->saturate ? ASIM_SATURATE : 0);
    if (p->form == ASIM_AS_FLOAT32) p->arrays->convert(to, made, elements, mode);
    else if (p->form == ASIM_AS_KEYS) map_keys(to, made, (int64_t)elements, p->to_dtype, 1);
    else memcpy(to, made, elements * p->to_size);
}

int asim_run_planes(const asim_planes *p, char *to, const char *from, int64_t first, int64_t count) {
    const size_t bytes = (size_t)(count * p->widest) * (p->form == ASIM_AS_FLOAT32 ? sizeof(float) : (size_t)p->from_size);
    char *const memory = malloc(2 * bytes), *made = memory;
    if (!memory) return -1;
    from = p->inputs ? from + first * p->inputs * p->from_size : memory;
    if (p->form == ASIM_AS_KEYS) {
        map_keys(made, from, count * p->inputs, p->from_dtype, 0), from = made;
    } else if (p->form == ASIM_AS_FLOAT32 && p->from_dtype != ASIM_FLOAT32) {
        const uint32_t mode = (uint32_t)p->from_dtype << ASIM_SRC_AT | ASIM_FLOAT32 << ASIM_DST_AT;
        p->arrays->convert(made, from, (size_t)(count * p->inputs), mode), from = made;
    }
    int status = 0;
    for (const asim_pool_pass *pass = p->passes; !status && pass < p->passes + p->pass_count; pass++) {
        asim_pool_axis axis = pass->axis;
        made = made == memory ? memory + bytes : memory;
        axis.from = from, axis.to = made, from = made;
        if (pass->rows && axis.inner) status = axis.is_interrupted() || pass->loop(&axis, count * pass->rows);
    }
    if (!status) store(p, to + first * p->outputs * p->to_size, made, count);
    free(memory);
    return status;
}
