/* Convolves groups of few filters, for which packing the windows cannot pay, at the SIMD level of the including file.
 *
 * An item's windows form a box. The input under it is decoded once into a patch of float32, with the padding as zeros.
 * Each axis of the patch is split into phases of the stride, so that one tap of adjacent windows is adjacent there. */
#include <stdlib.h>
#include <string.h>

enum {
    SLOTS = 8,               /* vectors of sums at a time, to hide the latency of a sum */
    SHARING_FILTERS = 3,     /* so many filters share the loads of SLOTS / 2 vectors */
    DIRECT_BYTES = 16 << 10  /* of the patches, sums or weights that are held at a time, unless one needs more */
};

/* Tap t of window i lies in phase t % phases, at position i + t / phases * shift. */
typedef struct {
    int64_t origin; /* in the input, of the first position of the first phase */
    int windows, phases, shift, length, pitch;
} patch_axis;

typedef struct {
    uint64_t from;
    int to, lanes;
} patch_load;

typedef struct {
    const asim_windows *windows;
    patch_axis axes[ASIM_MAX_AXES];
    int last, size; /* the last axis, and the floats of one channel */
    patch_load *loads;
    int load_count, slot_count;
    int *slots, *places; /* where each vector of windows starts, in the patch and among the item's columns */
    int *terms;          /* the offset of each tap of each channel */
} patch;

static int64_t common_divisor(int64_t a, int64_t b) { return b ? common_divisor(b, a % b) : a; }

static void measure_patch(patch *x, span columns) {
    int64_t inner = 1;
    x->size = 1;
    for (int at = x->last; at >= 0; inner *= x->windows->axes[at--].outputs) {
        const asim_window_axis w = x->windows->axes[at];
        const int64_t common = common_divisor(w.stride, w.dilation), shift = w.dilation / common;
        patch_axis *axis = &x->axes[at];
        axis->origin = columns.first / inner % w.outputs * w.stride - w.pad;
        axis->windows = least(w.outputs, (int)ceil_div(columns.count, inner));
        axis->shift = shift < axis->windows ? (int)shift : 0; /* otherwise no two taps share a position */
        axis->phases = axis->shift ? least(w.stride / common, (int)w.taps) : (int)w.taps;
        axis->length = axis->windows + (int)(w.taps - 1) / axis->phases * axis->shift;
        axis->pitch = x->size;
        x->size *= axis->phases * axis->length;
    }
}

/* They are listed in the order of the patch, since each also clears the lanes after its own. */
static void list_loads(patch *x, int at, int to, uint64_t from) {
    const asim_window_axis w = x->windows->axes[at];
    const patch_axis axis = x->axes[at];
    for (int phase = 0; phase < axis.phases; phase++, to += axis.length * axis.pitch) {
        const int64_t start = axis.origin + phase * w.dilation;
        const int stop = start < w.inputs ? least(ceil_div(w.inputs - start, w.stride), axis.length) : 0;
        for (int i = start < 0 ? least(ceil_div(-start, w.stride), stop) : 0; i < stop; i += at < x->last ? 1 : WIDE) {
            const uint64_t offset = from + (uint64_t)((start + i * w.stride) * w.pitch);
            if (at < x->last) list_loads(x, at + 1, to + i * axis.pitch, offset);
            else x->loads[x->load_count++] = (patch_load){offset, to + i, least(stop - i, WIDE)};
        }
    }
}

/* Returns the place after the last. */
static int list_slots(patch *x, int at, int offset, int place) {
    const patch_axis axis = x->axes[at];
    if (at < x->last) {
        for (int i = 0; i < axis.windows; i++) place = list_slots(x, at + 1, offset + i * axis.pitch, place);
        return place;
    }
    for (int i = 0; i < axis.windows; i += WIDE) x->slots[x->slot_count] = offset + i, x->places[x->slot_count++] = place + i;
    return place + axis.windows;
}

static void list_terms(patch *x, int channels) {
    const int taps = (int)x->windows->taps;
    for (int tap = 0; tap < taps; tap++) {
        x->terms[tap] = 0;
        for (int at = x->last, rest = tap; at >= 0; rest /= (int)x->windows->axes[at--].taps) {
            const patch_axis axis = x->axes[at];
            const int own = rest % (int)x->windows->axes[at].taps;
            x->terms[tap] += (own % axis.phases * axis.length + own / axis.phases * axis.shift) * axis.pitch;
        }
    }
    for (int term = taps; term < channels * taps; term++) x->terms[term] = x->terms[term - taps] + x->size;
}

INLINE void fill_patch(encoding kind, const int step, const asim_packing *p, const patch *x, float *to, uint64_t origin) {
    const asim_window_axis *w = &x->windows->axes[x->last];
    const uint64_t limit = loadable(x->windows, step), jump = (uint64_t)w->stride * (uint64_t)w->pitch;
    for (const patch_load *load = x->loads, *end = load + x->load_count; load < end; load++) {
        const uint64_t at = origin + load->from;
        if (step && __builtin_expect(at < limit, 1)) {
            *(floats *)(to + load->to) = loaded(kind, p, at, step, first_lanes(load->lanes));
            continue;
        }
        uint64_t offsets[WIDE];
        int32_t inside[WIDE];
        UNROLLED for (int lane = 0; lane < WIDE; lane++) offsets[lane] = lane * jump, inside[lane] = -(lane < load->lanes);
        *(floats *)(to + load->to) = gathered(kind, p, at, offsets, inside);
    }
}

INLINE void fill_patch_as(encoding kind, const asim_packing *source, const patch *x, float *to, uint64_t origin) {
    const asim_packing p = *source; /* a copy, which the stores cannot alias */
    const asim_window_axis *w = &x->windows->axes[x->last];
    const int64_t step = w->stride <= 2 ? w->stride * w->pitch : 0;
    if (step == 1) fill_patch(kind, 1, &p, x, to, origin);
    else if (step == 2) fill_patch(kind, 2, &p, x, to, origin);
    else fill_patch(kind, 0, &p, x, to, origin);
}

static __attribute__((noinline)) void read_channel(const asim_packing *source, const patch *x, float *to, uint64_t origin) {
    FOR_OPERANDS(source, fill_patch_as, source, x, to, origin);
}

/* Some filters, and a block of their terms. Between blocks, each slot has a whole vector of `sums`. */
typedef struct {
    const patch *patch;
    const float *values, *weights, *biases;
    const int *terms;
    float *sums;
    int filters, weight_pitch, sum_pitch, depth, is_first, is_last;
} direct_block;

INLINE void sum_slots(encoding kind, const int filters, const int slots, const direct_block *block) {
    const direct_block d = *block;
    const int is_integer = kind == SIGNED_BYTES, *offsets = d.patch->slots, *places = d.patch->places;
    for (int slot = 0, count = d.patch->slot_count; slot < count; slot += slots) {
        floats sums[SHARING_FILTERS][SLOTS];
        const float *from[SLOTS];
        UNROLLED for (int v = 0; v < slots; v++) from[v] = d.values + offsets[slot + v];
        UNROLLED for (int i = 0; i < filters; i++) {
            const floats *earlier = (const floats *)(d.sums + i * d.sum_pitch) + slot;
            UNROLLED for (int v = 0; v < slots; v++)
                sums[i][v] = is_integer ? splat(0) : d.is_first ? splat(d.biases[i]) : earlier[v];
        }
        for (int p = 0; p < d.depth; p++) {
            UNROLLED for (int v = 0; v < slots; v++) {
                floats x = *(const floats *)(from[v] + d.terms[p]);
#if SIMD_BYTES == 32
                if (filters > 1) __asm__("" : "+x"(x)); /* or it would be loaded again for each filter */
#endif
                UNROLLED for (int i = 0; i < filters; i++)
                    sums[i][v] = with_term(kind, sums[i][v], d.weights[i * d.weight_pitch + p], x);
            }
        }
        UNROLLED for (int i = 0; i < filters; i++) {
            float *row = d.sums + i * d.sum_pitch;
            UNROLLED for (int v = 0; v < slots; v++) {
                if (!is_integer) continue;
                words total = (words)__builtin_convertvector(sums[i][v], ints);
                if (!d.is_first) total += ((const words *)row)[slot + v];
                sums[i][v] = (floats)total;
            }
            /* No place lies beyond its slot, so the last block can close the gaps. */
            if (d.is_last) UNROLLED for (int v = 0; v < slots; v++) *(floats *)(row + places[slot + v]) = sums[i][v];
            else UNROLLED for (int v = 0; v < slots; v++) ((floats *)row)[slot + v] = sums[i][v];
        }
    }
}

#define SUM_FILTERS(name, kind) \
    static void name(const direct_block *block) { \
        direct_block d = *block; \
        for (int count; d.filters; d.filters -= count) { \
            count = d.filters < SHARING_FILTERS ? 1 : SHARING_FILTERS; \
            count == 1 ? sum_slots(kind, 1, SLOTS, &d) : sum_slots(kind, SHARING_FILTERS, SLOTS / 2, &d); \
            d.weights += count * d.weight_pitch, d.sums += count * d.sum_pitch, d.biases += count; \
        } \
    }
SUM_FILTERS(sum_exact_filters, HALVES)
SUM_FILTERS(sum_rounded_filters, SINGLES)
SUM_FILTERS(sum_integer_filters, SIGNED_BYTES)

static void read_weights(float *to, int pitch, const asim_product *p, span rows) {
    int64_t across[BLOCK_COLUMNS], depth[BLOCK_TERMS];
    asim_packing packing = asim_source(p, &p->a);
    packing.outer = across, packing.inner = depth;
    packing.line_bytes = pitch * sizeof(float), packing.panel_shift = __builtin_ctz(DEPTH_BYTES);
    for (int row = 0; row < rows.count; row += packing.lines) {
        packing.lines = least(rows.count - row, BLOCK_COLUMNS);
        list_offsets(across, p->a.across, (span){rows.first + row, packing.lines}, GROUP);
        for (int term = 0; term < p->k; term += packing.places) {
            packing.places = least(p->k - term, BLOCK_TERMS);
            list_offsets(depth, p->a.depth, (span){term, packing.places}, GROUP);
            packing.to = (char *)(to + row * pitch + term);
            pack(&packing);
        }
    }
    for (int row = 0; p->a_zeros && row < rows.count; row++)
        for (int term = 0; term < p->k; term += WIDE)
            *(floats *)(to + row * pitch + term) -= p->a_zeros[rows.first - p->first_row + row];
}

/* Sum the filters of one group, whose channels start at `origin`. `values` has room for `channels` patches. */
INLINE int sum_group(const asim_job *job, const asim_packing *source, direct_block d, float *values, int channels,
                     uint64_t origin) {
    const asim_windows *w = d.patch->windows;
    const int k = (int)job->product.k, taps = (int)w->taps;
    const float *weights = d.weights;
    for (int term = 0; term < k;) {
        const int first = term, stop = least(first + channels * taps, k);
        float *to = values;
        if (term && job->is_interrupted()) return 1;
        for (int at = first; at < stop; at += taps, to += d.patch->size, origin += (uint64_t)w->channel_pitch)
            read_channel(source, d.patch, to, origin);
        for (; term < stop; term += d.depth) {
            d.depth = least(stop - term, BLOCK_TERMS), d.is_first = !term, d.is_last = term + d.depth == k;
            d.terms = d.patch->terms + (term - first), d.weights = weights + term;
            if (job->product.c_dtype == ASIM_INT32) sum_integer_filters(&d);
            else (source->dtype == ASIM_FLOAT16 ? sum_exact_filters : sum_rounded_filters)(&d);
        }
    }
    return 0;
}

/* How many things of this size are held at a time. */
static int held(int64_t floats, int most) { return least(ceil_div(DIRECT_BYTES / sizeof(float), floats), most); }

static int convolve(const asim_part *item, const asim_product *p) {
    const asim_windows *w = &p->windows;
    const asim_stack *bias = &item->job->stacks[ASIM_JOB_BIAS];
    const asim_packing source = asim_source(p, &p->b);
    patch x = {.windows = w, .last = w->rank - 1};
    measure_patch(&x, item->columns);
    const patch_axis inner = x.axes[x.last];
    const int loads = x.size / inner.length * (int)ceil_div(inner.length, WIDE);
    const int filters = least(w->filters, item->rows.count);
    const int slots = round_up(item->columns.count / inner.windows * (int)ceil_div(inner.windows, WIDE), SLOTS);
    direct_block d = {&x, .filters = filters, .weight_pitch = round_up((int)p->k, GROUP), .sum_pitch = (slots + 1) * WIDE};
    const int channels = least(4 * held(x.size, ASIM_MAX_DIRECT_TERMS), (int)(p->k / w->taps));
    const int rows = round_up(held(d.weight_pitch > d.sum_pitch ? d.weight_pitch : d.sum_pitch, item->rows.count), filters);

    size_t used = 0;
    const size_t sums = reserve(&used, (size_t)rows * d.sum_pitch * sizeof(float));
    const size_t weights = reserve(&used, (size_t)round_up(rows, GROUP) * d.weight_pitch * sizeof(float));
    const size_t listed = reserve(&used, loads * sizeof(patch_load));
    const size_t offsets = reserve(&used, (2 * slots + channels * (size_t)w->taps) * sizeof(int));
    const size_t biases = reserve(&used, (rows + WIDE) * sizeof(float));
    const size_t values = reserve(&used, ((size_t)channels * x.size + WIDE) * sizeof(float));
    char *memory = malloc(LINE + used);
    if (!memory) return -1;
    char *start = memory + -(uintptr_t)memory % LINE;
    memset(start + biases, 0, used - biases);
    x.loads = (patch_load *)(start + listed);
    x.slots = (int *)(start + offsets), x.places = x.slots + slots, x.terms = x.places + slots;
    list_loads(&x, 0, 0, 0), list_slots(&x, 0, 0, 0), list_terms(&x, channels);
    for (int spare = x.slot_count; spare < slots; spare++) x.slots[spare] = 0, x.places[spare] = item->columns.count;

    asim_part t = *item;
    int status = 0;
    t.sums = start + sums, t.row_bytes = d.sum_pitch * sizeof(float), d.values = (float *)(start + values);
    for (int done = 0; done < item->rows.count && !(status = t.job->is_interrupted()); done += rows) {
        t.rows = (span){item->rows.first + done, least(item->rows.count - done, rows)};
        read_weights((float *)(start + weights), d.weight_pitch, p, t.rows);
        if (bias->matrix.data) read_line(start + biases, bias, start_of(bias, t.matrix), bias->matrix.across, t.rows);
        int64_t origin = w->origin + t.rows.first / w->filters * w->group_pitch;
        for (int row = 0; !status && row < t.rows.count; row += filters, origin += w->group_pitch) {
            d.weights = (float *)(start + weights) + row * d.weight_pitch, d.biases = (float *)(start + biases) + row;
            d.sums = (float *)t.sums + row * d.sum_pitch;
            status = sum_group(t.job, &source, d, (float *)(start + values), channels, (uint64_t)origin);
        }
        if (status) break;
        store_sums(&t);
    }
    free(memory);
    return status;
}
