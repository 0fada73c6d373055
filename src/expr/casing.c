#include "expr/casing.h"

#include <utf8proc.h>

#include "expr/text_output.h"

int32_t first_code_point(Slice text) {
    utf8proc_int32_t code;
    utf8proc_iterate((const utf8proc_uint8_t *)text.bytes, (utf8proc_ssize_t)text.length, &code);
    return MAX(code, 0);
}

/* Flips the case of the letters from `first` on, in a word of ASCII. */
static inline uint64_t word_recase(uint64_t word, char first) {
    return word ^ ((word + EACH_BYTE(0x80 - first)) & ~(word + EACH_BYTE(0x80 - first - 26)) & EACH_BYTE(0x80)) >> 2;
}

/* These two are false if there is anything but ASCII. */
static inline bool recase_short(const Text *from, Text *to, char first) {
    uint64_t start = from->head >> 32;
    *to = (Text){.head = word_recase(start, first) << 32 | from->length, .tail = word_recase(from->tail, first)};
    return !((start | from->tail) & EACH_BYTE(0x80));
}

static inline bool recase_long(Slice from, char *restrict to, char first) {
    uint64_t seen = 0;
    for (size_t next = 0; next < from.length; next += 8) {
        size_t at = MIN(next, from.length - 8);
        seen |= word_load(from.bytes + at);
        word_store(to + at, word_recase(word_load(from.bytes + at), first));
    }
    return !(seen & EACH_BYTE(0x80));
}

/* What characters became, each under a hash of its bytes. A text uses few, and Unicode's tables are slow to ask. */
typedef struct Recased {
    uint32_t from;
    uint8_t to[4], length;
    bool is_in_word;
} Recased;

enum { RECASED_BITS = 10 };

static Recased recase_character(uint32_t bytes, bool is_upper) {
    enum { SHARP_S = 0xDF }; /* its capital is SS, which is not one character */
    int32_t code = first_code_point((Slice){(const char *)&bytes, sizeof bytes});
    utf8proc_category_t category = utf8proc_category(code);
    Recased recased = {.from = bytes,
                       .is_in_word = category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_ND};
    code = code == SHARP_S ? code : is_upper ? utf8proc_toupper(code) : utf8proc_tolower(code);
    recased.length = (uint8_t)utf8proc_encode_char(code, recased.to);
    return recased;
}

/* Returns the end of what it wrote. `text` has slack after it. */
ALWAYS_INLINE char *recase_characters(Recased *table, Slice text, Casing casing, char *out) {
    bool in_word = false;
    for (const char *at = text.bytes, *end = at + text.length; at < end;) {
        /* Two bits for each value of the first byte's top four: how many more bytes there are. */
        unsigned more = 0xE5000000U >> ((uint8_t)*at >> 3 & 30) & 3;
        uint32_t bytes = half_word_load(at) & UINT32_MAX >> (24 - 8 * more);
        at += 1 + more;
        bool is_upper = casing == UPPER || (casing == CAPITALISED && !in_word);
        Recased *known = &table[(bytes * 0x9E3779B1U >> (32 - RECASED_BITS)) * 2 + is_upper];
        if (UNLIKELY(known->from != bytes || !known->length)) *known = recase_character(bytes, is_upper);
        size_t length = known->length;
        in_word = known->is_in_word;
        memcpy(out, known->to, sizeof known->to);
        out += length;
    }
    return out;
}

static bool recase_unicode(Call *call, size_t row, Slice text) {
    if (!call->state) TRY(call->state = mem_zalloc(call->cx, sizeof(Recased) * 2 << RECASED_BITS));
    call->release = mem_free;
    char *out = call_room(call, 2 * text.length);
    TRY(out && vec_reserve(call->cx, call->scratch, text.length + TEXT_SLACK));
    slice_copy(call->scratch->items, text);
    text.bytes = call->scratch->items;
    /* Apart, the loop need not wait for one character's entry to look up the next. */
    out = call->variant == CAPITALISED
              ? recase_characters(call->state, text, CAPITALISED, out)
              : recase_characters(call->state, text, call->variant == UPPER ? UPPER : LOWER, out);
    return call_emit_to(call, row, out);
}

bool text_recase(Call *call) {
    char first = call->variant == LOWER ? 'A' : 'a';
    FOR_ROWS (call, row) {
        const Text *text = &call->args[0]->texts[row];
        if (call->variant != CAPITALISED && text->length <= TEXT_INLINE) {
            if (recase_short(text, &call->out->texts[row], first)) continue;
        } else if (call->variant != CAPITALISED) {
            char *out = call_room(call, text->length);
            TRY(out);
            if (recase_long(slice_of(text), out, first)) {
                TRY(call_emit_to(call, row, out + text->length));
                continue;
            }
        }
        TRY(recase_unicode(call, row, slice_of(text)));
    }
    return true;
}
