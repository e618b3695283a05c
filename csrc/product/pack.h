/* Packs an operand as float32, in squares of WIDE x WIDE elements, at the SIMD level of the including file. */

#if SIMD_BYTES == 32
INLINE void transpose(floats x[WIDE]) {
    floats pairs[WIDE], quads[WIDE];
    UNROLLED for (int i = 0; i < WIDE; i += 2)
        pairs[i] = _mm256_unpacklo_ps(x[i], x[i + 1]), pairs[i + 1] = _mm256_unpackhi_ps(x[i], x[i + 1]);
    UNROLLED for (int i = 0; i < WIDE; i += 2) {
        const int from = (i & 4) + (i >> 1 & 1);
        quads[i] = _mm256_shuffle_ps(pairs[from], pairs[from + 2], 0x44);
        quads[i + 1] = _mm256_shuffle_ps(pairs[from], pairs[from + 2], 0xEE);
    }
    UNROLLED for (int i = 0; i < 4; i++) {
        x[i] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
        x[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
    }
}
INLINE words from_bytes(const uint8_t *from) { return (words)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)from)); }
INLINE floats even_lanes(floats low, floats high) {
    return (floats)_mm256_permute4x64_pd((__m256d)_mm256_shuffle_ps(low, high, 0x88), 0xD8);
}
#define GATHERED(x) {x(0), x(1), x(2), x(3), x(4), x(5), x(6), x(7)}
#else
INLINE void transpose(floats x[WIDE]) {
    const floats was[WIDE] = {x[0], x[1], x[2], x[3]};
    UNROLLED for (int i = 0; i < WIDE; i++) x[i] = (floats){was[0][i], was[1][i], was[2][i], was[3][i]};
}
INLINE words from_bytes(const uint8_t *from) { return (words){from[0], from[1], from[2], from[3]}; }
INLINE floats even_lanes(floats low, floats high) { return (floats){low[0], low[2], high[0], high[2]}; }
#define GATHERED(x) {x(0), x(1), x(2), x(3)}
#endif

typedef enum { SINGLES, HF32, HALVES, BFLOATS, SIGNED_BYTES, UNSIGNED_BYTES, BYTE_CODES, NIBBLE_CODES, SCALES } encoding;

/* Read the elements at `base + offsets[lane]`. In a run, they are adjacent. */
INLINE floats decoded(const asim_packing *p, encoding kind, int64_t base, const int64_t *offsets, int is_run) {
    const uint8_t *bytes = p->from;
#define AT(lane) (base + (is_run ? offsets[0] + (lane) : offsets[lane]))
#define WORD(lane) ((const b32 *)p->from)[AT(lane)]
#define SHORT(lane) ((const b16 *)p->from)[AT(lane)]
#define BYTE_VALUE(lane) p->values[bytes[AT(lane)]]
#define NIBBLE_VALUE(lane) p->values[bytes[AT(lane) >> 1] >> (AT(lane) & 1) * 4 & 15]
    if (kind == SINGLES || kind == HF32) {
        const words bits = is_run ? *(const words *)&WORD(0) : (words)GATHERED(WORD);
        if (kind == SINGLES) return (floats)bits;
        const int dropped = 23 - p->hf32_bits;
        const words tie = (bits >> dropped | (uint32_t)p->hf32_ties_away) & 1;
        const words rounded = (bits + ((1u << (dropped - 1)) - 1) + tie) >> dropped << dropped;
        return pick((floats)bits == (floats)bits, (floats)rounded, (floats)bits);
    }
    if (kind == HALVES || kind == BFLOATS) {
        const shorts bits = is_run ? *(const shorts *)&SHORT(0) : (shorts)GATHERED(SHORT);
        return kind == HALVES ? from_halves(bits) : decode_bfloat16(from_shorts(bits));
    }
    if (kind == SIGNED_BYTES && is_run) return decode_int8(from_bytes(bytes + AT(0)));
    if (kind == UNSIGNED_BYTES && is_run) return decode_int32(from_bytes(bytes + AT(0)));
    return kind == NIBBLE_CODES ? (floats)GATHERED(NIBBLE_VALUE) : (floats)GATHERED(BYTE_VALUE);
}

INLINE int is_run(const int64_t *offsets) {
    int64_t differences = 0;
    for (int lane = 1; lane < WIDE; lane++) differences |= offsets[lane] - offsets[0] - lane;
    return !differences;
}

INLINE void put(char *to, floats x, encoding kind) {
    if (kind == SCALES) x *= *(floats *)to;
    *(floats *)to = x;
}

INLINE char *packed_at(const asim_packing *p, int64_t line, int place) {
    return p->to + line * p->line_bytes + (place >> p->panel_shift) * p->panel_bytes
           + (place & ((1 << p->panel_shift) - 1)) * sizeof(float);
}

INLINE int element_bytes(encoding kind) { return kind <= HF32 ? 4 : kind <= BFLOATS ? 2 : 1; }

INLINE void pack_square(const asim_packing *p, encoding kind, int line, int place, int outer_runs, int inner_runs) {
    const int64_t *outer = p->outer + line, *inner = p->inner + place;
    const int lines = p->lines - line < WIDE ? p->lines - line : WIDE;
    char *to = packed_at(p, line, place);
    if (inner_runs) {
        const int64_t first = inner[0];
        for (int i = 0; i < lines; i++) put(to + i * p->line_bytes, decoded(p, kind, outer[i], &first, 1), kind);
    } else if (outer_runs) {
        floats x[WIDE];
        UNROLLED for (int i = 0; i < WIDE; i++) x[i] = decoded(p, kind, inner[i], outer, 1);
        transpose(x);
        UNROLLED for (int i = 0; i < WIDE; i++) put(to + i * p->line_bytes, x[i], kind);
    } else {
        for (int i = 0; i < lines; i++) put(to + i * p->line_bytes, decoded(p, kind, outer[i], inner, 0), kind);
    }
}

INLINE void pack_as(const asim_packing *packing, encoding kind) {
    enum { MAX_SQUARES = (BLOCK_COLUMNS + BLOCK_TERMS) / WIDE };
    const asim_packing p = *packing; /* a copy, which the stores cannot alias */
    const int down = (p.lines + WIDE - 1) / WIDE, across = (p.places + WIDE - 1) / WIDE;
    char outer_runs[MAX_SQUARES], inner_runs[MAX_SQUARES];
    for (int i = 0; i < down; i++) outer_runs[i] = is_run(p.outer + i * WIDE);
    for (int j = 0; j < across; j++) inner_runs[j] = is_run(p.inner + j * WIDE);
    /* Follow the source through memory. */
    if (is_run(p.outer)) {
        for (int j = 0; j < across; j++)
            for (int i = 0; i < down; i++) pack_square(&p, kind, i * WIDE, j * WIDE, outer_runs[i], inner_runs[j]);
    } else {
        for (int i = 0; i < down; i++)
            for (int j = 0; j < across; j++) pack_square(&p, kind, i * WIDE, j * WIDE, outer_runs[i], inner_runs[j]);
    }
}

static void pack(const asim_packing *p) {
    switch (p->dtype) {
    case ASIM_FLOAT32: p->hf32_bits ? pack_as(p, HF32) : pack_as(p, SINGLES); break;
    case ASIM_FLOAT16: pack_as(p, HALVES); break;
    case ASIM_BFLOAT16: pack_as(p, BFLOATS); break;
    case ASIM_INT8: pack_as(p, SIGNED_BYTES); break;
    case ASIM_UINT8: pack_as(p, UNSIGNED_BYTES); break;
    case ASIM_FLOAT8_E8M0: pack_as(p, SCALES); break;
    default: asim_dtype_bits(p->dtype) == 4 ? pack_as(p, NIBBLE_CODES) : pack_as(p, BYTE_CODES);
    }
}

/* Call `loop` with the encoding of a built-in operator's operand as its first argument. */
#define FOR_OPERANDS(p, loop, ...) \
    ((p)->dtype == ASIM_FLOAT16    ? loop(HALVES, __VA_ARGS__) \
     : (p)->dtype == ASIM_BFLOAT16 ? loop(BFLOATS, __VA_ARGS__) \
     : (p)->dtype == ASIM_INT8     ? loop(SIGNED_BYTES, __VA_ARGS__) \
     : (p)->dtype == ASIM_UINT8    ? loop(UNSIGNED_BYTES, __VA_ARGS__) \
     : (p)->hf32_bits              ? loop(HF32, __VA_ARGS__) \
                                   : loop(SINGLES, __VA_ARGS__))

/* Add a term whose two factors have the same encoding. A product of halves or bytes needs no rounding. */
INLINE floats with_term(encoding kind, floats sum, float a, floats b) {
    if (kind == HALVES || element_bytes(kind) == 1) return FUSED(sum, a, b);
    return UNFUSED(sum, a, b);
}
