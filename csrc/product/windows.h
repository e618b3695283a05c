/* Reads a convolution's windows from its input, with no padded or unfolded copy, at the SIMD level of the including file.
 *
 * A vector holds one tap of adjacent windows. It is loaded as if the input had no edges, and a mask clears the padding. */
#include <string.h>

static void list_windows(asim_window_list *list, span columns) {
    const asim_window_axis *axes = list->windows->axes;
    const int last = list->windows->rank - 1, count = list->count = columns.count, filled = round_up(count, STRIP);
    const asim_window_axis inner = axes[last];
    for (int done = 0, run; done < count; done += run) {
        const int64_t within = (columns.first + done) % inner.outputs;
        int64_t index = (columns.first + done) / inner.outputs;
        uint64_t offset = 0;
        run = least(inner.outputs - within, count - done);
        for (int axis = last - 1; axis >= 0; index /= axes[axis--].outputs) {
            const int64_t start = index % axes[axis].outputs * axes[axis].stride - axes[axis].pad;
            for (int i = 0; i < run; i++) list->starts[axis][done + i] = start;
            offset += (uint64_t)start * (uint64_t)axes[axis].pitch;
        }
        int64_t start = within * inner.stride - inner.pad;
        offset += (uint64_t)start * (uint64_t)inner.pitch;
        for (int i = 0; i < run; i++, start += inner.stride) list->starts[last][done + i] = start;
        for (int i = 0; i < run; i++, offset += (uint64_t)inner.stride * (uint64_t)inner.pitch) list->offsets[done + i] = offset;
    }
    for (int i = count; i < filled; i++) list->offsets[i] = list->offsets[i - 1] + (uint64_t)inner.stride;
    for (int at = 0; at < filled; at += WIDE) {
        const uint64_t *offsets = list->offsets + at, step = offsets[1] - offsets[0];
        uint64_t differences = 0;
        for (int lane = 2; lane < WIDE; lane++) differences |= offsets[lane] - offsets[lane - 1] - step;
        list->steps[at / WIDE] = differences || step > 2 ? 0 : (uint8_t)step;
    }
}

/* One term of a list's windows: which of them have it inside the input, and how far it lies from their first. */
typedef struct {
    int32_t inside[BLOCK_COLUMNS]; /* -1 or 0 */
    uint64_t offset;
} asim_term;

static void find_term(asim_term *restrict tap, const asim_window_list *restrict list, int64_t index) {
    const int count = list->count;
    memset(tap->inside, -1, count * sizeof(int32_t));
    for (int i = count; i < round_up(count, STRIP); i++) tap->inside[i] = 0;
    tap->offset = (uint64_t)(index / list->windows->taps * list->windows->channel_pitch);
    for (int at = list->windows->rank - 1; at >= 0; at--) {
        const asim_window_axis axis = list->windows->axes[at];
        const int64_t shift = index % axis.taps * axis.dilation;
        index /= axis.taps;
        tap->offset += (uint64_t)shift * (uint64_t)axis.pitch;
        for (int i = 0; i < count; i++) tap->inside[i] &= -((uint64_t)(list->starts[at][i] + shift) < (uint64_t)axis.inputs);
    }
}

/* How many offsets a whole vector with this step can be loaded from. */
INLINE uint64_t loadable(const asim_windows *w, int step) {
    const int64_t spare = w->size - step * WIDE;
    return step && spare >= 0 ? (uint64_t)spare + 1 : 0;
}

INLINE floats masked(encoding kind, const asim_packing *p, floats x, ints inside) {
    if (element_bytes(kind) == 1) x -= p->zero;
    return (floats)((ints)x & inside);
}

INLINE floats every_other(encoding kind, const asim_packing *p, int64_t at) {
    const int64_t zero = 0;
    if (element_bytes(kind) == 4) return even_lanes(decoded(p, kind, at, &zero, 1), decoded(p, kind, at + WIDE, &zero, 1));
    if (element_bytes(kind) == 1) {
        const words pairs = from_shorts(*(const shorts *)((const b8 *)p->from + at));
        return kind == SIGNED_BYTES ? decode_int8(pairs) : decode_uint8(pairs);
    }
    const words pairs = *(const words *)((const b16 *)p->from + at);
    return kind == HALVES ? decode_float16(pairs) : decode_bfloat16(pairs);
}

INLINE floats loaded(encoding kind, const asim_packing *p, uint64_t at, int step, ints inside) {
    const int64_t zero = 0;
    return masked(kind, p, step == 1 ? decoded(p, kind, (int64_t)at, &zero, 1) : every_other(kind, p, (int64_t)at), inside);
}

INLINE floats gathered(encoding kind, const asim_packing *p, uint64_t base, const uint64_t *offsets, const int32_t *inside) {
    int64_t safe[WIDE];
    UNROLLED for (int lane = 0; lane < WIDE; lane++) safe[lane] = (int64_t)(base + offsets[lane]) & inside[lane];
    return masked(kind, p, decoded(p, kind, 0, safe, 0), *(const ints *)inside);
}

/* Fill `lines` lines, `taps` apart, with one tap of successive channels. */
INLINE void pack_tap(encoding kind, const asim_packing *packing, const asim_window_list *list, const asim_term *tap,
                     int line, int lines, uint64_t first) {
    const asim_packing p = *packing;
    const uint64_t pitch = (uint64_t)list->windows->channel_pitch;
    const size_t jump = (size_t)list->windows->taps * p.line_bytes;
    for (int place = 0; place < p.places; place += WIDE) {
        const int step = list->steps[place / WIDE];
        const uint64_t limit = loadable(list->windows, step), offset = list->offsets[place];
        const ints inside = *(const ints *)(tap->inside + place);
        char *to = packed_at(&p, line, place);
        uint64_t at = first + offset;
        for (int i = 0; i < lines; i++, at += pitch) {
            *(floats *)(to + i * jump) = at >= limit ? gathered(kind, &p, at - offset, list->offsets + place, tap->inside + place)
                                         : step == 1 ? loaded(kind, &p, at, 1, inside)
                                                     : loaded(kind, &p, at, 2, inside);
        }
    }
}

static void pack_tap_of_doubles(const asim_packing *p, const asim_window_list *list, const asim_term *tap, int line,
                                uint64_t first) {
    for (int64_t at = line; at < p->lines; at += list->windows->taps, first += (uint64_t)list->windows->channel_pitch) {
        for (int place = 0; place < p->places; place++) {
            double *panel = (double *)(p->to + at * p->line_bytes + (place >> p->panel_shift) * p->panel_bytes);
            const double value = tap->inside[place] ? ((const double *)p->from)[first + list->offsets[place]] : 0;
            panel[place & ((1 << p->panel_shift) - 1)] = value;
        }
    }
}

static void pack_windows(const asim_packing *p, const asim_window_list *list, int64_t first_term) {
    const asim_windows *w = list->windows;
    asim_term tap;
    for (int line = 0; line < least(w->taps, p->lines); line++) {
        find_term(&tap, list, first_term + line);
        const uint64_t first = (uint64_t)w->origin + tap.offset;
        if (p->dtype == ASIM_FLOAT64) pack_tap_of_doubles(p, list, &tap, line, first);
        else FOR_OPERANDS(p, pack_tap, p, list, &tap, line, (int)((p->lines - line - 1) / w->taps) + 1, first);
    }
}
