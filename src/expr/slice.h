/* A view of UTF-8 text. Most texts are short, and on those a few overlapping moves of a fixed size cost less than a
 * call of memcpy or memcmp. */
#pragma once

#include "column/digits.h"
#include "column/type.h"

typedef struct Slice {
    const char *bytes;
    size_t length;
} Slice;

static inline Slice slice_of(const Text *text) {
    return (Slice){text_bytes(text), text->length};
}

/* Returns the end of the copy. */
ALWAYS_INLINE char *slice_copy(char *to, Slice text) {
    const char *from = text.bytes;
    size_t length = text.length;
#define COPY_ENDS(size) (memcpy(to, from, size), memcpy(to + length - (size), from + length - (size), size))
    if (length > 16) {
        length > 64 ? memcpy(to, from, length) : length > 32 ? COPY_ENDS(32) : COPY_ENDS(16);
    } else if (length >= 4) {
        length >= 8 ? COPY_ENDS(8) : COPY_ENDS(4);
    } else if (length) {
        COPY_ENDS(1);
        to[length / 2] = from[length / 2];
    }
#undef COPY_ENDS
    return to + length;
}

ALWAYS_INLINE uint32_t half_word_load(const char *text) {
    uint32_t half;
    memcpy(&half, text, sizeof half);
    return half;
}

/* Whether the bytes at `place`, of which there are enough, are those of `part`. */
ALWAYS_INLINE bool slice_is_at(Slice part, const char *place) {
    const char *bytes = part.bytes;
    size_t length = part.length;
    if (length >= 8) return long_bytes_equal(bytes, place, length);
    if (length >= 4)
        return !((half_word_load(bytes) ^ half_word_load(place)) |
                 (half_word_load(bytes + length - 4) ^ half_word_load(place + length - 4)));
    return !length ||
           !((bytes[0] ^ place[0]) | (bytes[length / 2] ^ place[length / 2]) | (bytes[length - 1] ^ place[length - 1]));
}

static inline bool slice_is_ascii(Slice text) {
    uint64_t seen = 0;
    if (text.length >= 16) {
        const char *last = text.bytes + text.length - 16;
        for (const char *at = text.bytes; at < last; at += 16) seen |= word_load(at) | word_load(at + 8);
        seen |= word_load(last) | word_load(last + 8);
    } else if (text.length >= 8) {
        seen = word_load(text.bytes) | word_load(text.bytes + text.length - 8);
    } else {
        for (size_t at = 0; at < text.length; at++) seen |= (uint8_t)text.bytes[at];
    }
    return !(seen & EACH_BYTE(0x80));
}

static inline bool is_continuation(char byte) {
    return (byte & 0xC0) == 0x80;
}

/* The offset after the first `characters` characters of UTF-8 text, or its length if it has fewer. */
static inline size_t slice_offset(Slice text, int64_t characters) {
    if (characters >= (int64_t)text.length) return text.length;
    size_t at = 0;
    for (; characters > 0 && at + 8 <= text.length && !(word_load(text.bytes + at) & EACH_BYTE(0x80)); characters -= 8)
        at += (size_t)MIN(characters, 8);
    for (; characters > 0 && at < text.length; characters--) {
        do at++;
        while (at < text.length && is_continuation(text.bytes[at]));
    }
    return at;
}

static inline Slice slice_from(Slice text, size_t offset) {
    return (Slice){text.bytes + offset, text.length - offset};
}

/* Where `part` first occurs, or NULL. memmem builds a table first, which pays only in long text. In short text, the
 * first and the last byte of `part` are looked for in eight places at a time. */
static inline const char *slice_find(Slice text, Slice part) {
    if (part.length == 1) return memchr(text.bytes, part.bytes[0], text.length);
    if (text.length > 256 || part.length == 0) return memmem(text.bytes, text.length, part.bytes, part.length);
    if (text.length < part.length) return NULL;
    size_t last = part.length - 1, places = text.length - last;
    for (size_t at = 0; places < 8; at++) {
        if (at == places) return NULL;
        if (text.bytes[at] == part.bytes[0] && slice_is_at(part, text.bytes + at)) return text.bytes + at;
    }
    uint64_t firsts = EACH_BYTE(part.bytes[0]), lasts = EACH_BYTE(part.bytes[last]);
    for (size_t next = 0; next < places; next += 8) {
        const char *at = text.bytes + MIN(next, places - 8);
        for (uint64_t hits = word_zero_bytes((word_load(at) ^ firsts) | (word_load(at + last) ^ lasts)); hits;
             hits &= hits - 1) {
            const char *found = at + __builtin_ctzll(hits) / 8;
            if (last == 1 || slice_is_at(part, found)) return found;
        }
    }
    return NULL;
}
