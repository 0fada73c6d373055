/* Functions of text. Positions and lengths count characters, from 1. */
#include <md5.h>
#include <utf8proc.h>

#include "expr/casing.h"
#include "expr/text_output.h"

/* A 1 in each byte that continues a character. */
static inline uint64_t word_continuations(uint64_t word) {
    return word >> 7 & ~word >> 6 & EACH_BYTE(1);
}

static inline size_t sum_of_bytes(uint64_t word) {
    return word * EACH_BYTE(1) >> 56;
}

ALWAYS_INLINE int64_t character_count(Slice text) {
    if (slice_is_ascii(text)) return (int64_t)text.length;
    size_t count = text.length, at = 0;
    if (text.length < 8) {
        for (; at < text.length; at++) count -= is_continuation(text.bytes[at]);
        return (int64_t)count;
    }
    for (; at + 8 < text.length; at += 8) count -= sum_of_bytes(word_continuations(word_load(text.bytes + at)));
    uint64_t last = word_load(text.bytes + text.length - 8) >> 8 * (at + 8 - text.length);
    return (int64_t)(count - sum_of_bytes(word_continuations(last)));
}

static Slice slice_head(Slice text, int64_t characters) {
    return (Slice){text.bytes, slice_offset(text, characters)};
}

static Slice slice_skip(Slice text, int64_t characters) {
    return slice_from(text, slice_offset(text, characters));
}

static Slice take_character(Slice *text) {
    Slice character = slice_head(*text, 1);
    *text = slice_from(*text, character.length);
    return character;
}

static Slice take_last_character(Slice *text) {
    size_t end = text->length;
    do text->length--;
    while (text->length && is_continuation(text->bytes[text->length]));
    return (Slice){text->bytes + text->length, end - text->length};
}

/* Measuring and searching */

static bool length(Call *call) {
    FOR_ROWS (call, row) call->out->ints[row] = character_count(call_text(call, 0, row));
    return true;
}

static bool octet_length(Call *call) {
    MAP(Text, Text, int64_t, a.length);
    return true;
}

/* The variant is 1 to tell only whether it is there. */
static bool position(Call *call) {
    FOR_ROWS (call, row) {
        Slice text = call_text(call, 0, row);
        const char *found = slice_find(text, call_text(call, 1, row));
        if (found)
            call->out->ints[row] =
                call->variant ? 1 : 1 + character_count((Slice){text.bytes, (size_t)(found - text.bytes)});
    }
    return true;
}

enum { AT_START = 1, AT_END = 2 };

static bool has_affix(Call *call) {
    FOR_ROWS (call, row) {
        Slice text = call_text(call, 0, row), affix = call_text(call, 1, row);
        if (affix.length > text.length) continue;
        size_t at = call->variant == AT_END ? text.length - affix.length : 0;
        call->out->ints[row] = slice_is_at(affix, text.bytes + at);
    }
    return true;
}

/* Parts, which point into the argument */

static bool substring(Call *call) {
    FOR_ROWS (call, row) {
        int64_t start = call->args[1]->ints[row], count = call_int(call, 2, row, 0);
        Slice part = slice_skip(call_text(call, 0, row), MAX(start, 1) - 1);
        if (call->expr->arg_count > 2) part = slice_head(part, count > 0 ? count - 1 + MIN(start, 1) : 0);
        call_view(call, row, part);
        if (count < 0) call_fail(call, row, NULL, "the length is negative");
    }
    return true;
}

static Expr *bind_substr(Context *cx, Expr *call) {
    return expr_call(cx, "substring", call->args, call->arg_count, call->span);
}

static Expr *bind_substring_pattern(Context *cx, Expr *call) {
    return expr_call(cx, "first match", call->args, call->arg_count, call->span);
}

static bool left_or_right(Call *call) {
    FOR_ROWS (call, row) {
        Slice text = call_text(call, 0, row);
        int64_t count = MAX(call->args[1]->ints[row], -INT64_MAX);
        if (call->variant == AT_START) {
            call_view(call, row, slice_head(text, count >= 0 ? count : character_count(text) + count));
        } else {
            call_view(call, row, slice_skip(text, count >= 0 ? character_count(text) - count : -count));
        }
    }
    return true;
}

static bool is_one_of(Slice character, Slice set) {
    return set.length == 1 ? character.bytes[0] == set.bytes[0] : slice_find(set, character) != NULL;
}

static bool trim(Call *call) {
    FOR_ROWS (call, row) {
        Slice text = call_text(call, 0, row), set = call_text_or(call, 1, row, " "), rest = text;
        while (call->variant & AT_START && rest.length && is_one_of(take_character(&rest), set)) text = rest;
        rest = text;
        while (call->variant & AT_END && rest.length && is_one_of(take_last_character(&rest), set)) text = rest;
        call_view(call, row, text);
    }
    return true;
}

/* Takes the text before the next separator, and that. After the last field, the bytes of `rest` are NULL. */
static inline Slice take_field(Slice *rest, Slice separator) {
    Slice field = *rest;
    const char *found = separator.length ? slice_find(*rest, separator) : NULL;
    if (found) field.length = (size_t)(found - field.bytes);
    *rest = found ? slice_from(*rest, field.length + separator.length) : (Slice){0};
    return field;
}

/* A bit for each of the first 64 bytes that is `byte`. The text has at least 8. */
static inline uint64_t places_of(Slice text, char byte) {
    uint64_t places = 0;
    for (size_t next = 0; next < MIN(text.length, 64); next += 8) {
        size_t at = MIN(next, text.length - 8);
        uint64_t word = word_load(text.bytes + at) ^ EACH_BYTE(byte), low = EACH_BYTE(0x7F);
        uint64_t hits = ~(((word & low) + low) | word | low) >> 7;
        places |= hits * UINT64_C(0x0102040810204080) >> 56 << at;
    }
    return places;
}

/* Fields are short, so one look at them all is quicker than a search for each. False if the wanted one ends later. */
static inline bool find_early_field(Slice text, char separator, int64_t wanted, Slice *field) {
    uint64_t places = places_of(text, separator);
    size_t start = 0;
    for (; wanted > 1 && places; wanted--, places &= places - 1) start = (size_t)__builtin_ctzll(places) + 1;
    if (wanted > 1 || (!places && text.length > 64)) return false;
    *field = (Slice){text.bytes + start, (places ? (size_t)__builtin_ctzll(places) : text.length) - start};
    return true;
}

static bool split_part(Call *call) {
    FOR_ROWS (call, row) {
        Slice text = call_text(call, 0, row), separator = call_text(call, 1, row);
        int64_t wanted = call->args[2]->ints[row];
        if (wanted == 0) call_fail(call, row, "fields count from 1, or from -1 at the end", "there is no field 0");
        if (wanted > 1 && separator.length == 1 && text.length >= 8 &&
            find_early_field(text, separator.bytes[0], wanted, &text)) {
            call_view(call, row, text);
            continue;
        }
        if (wanted < 0) {
            for (Slice rest = text; rest.bytes; wanted++) take_field(&rest, separator);
            wanted++;
        }
        for (; wanted > 0 && text.bytes; wanted--) {
            Slice field = take_field(&text, separator);
            if (wanted == 1) call_view(call, row, field);
        }
    }
    return true;
}

/* New text */

static bool join_two(Call *call) {
    const Text *a = call->args[0]->texts, *b = call->args[1]->texts;
    FOR_ROWS (call, row) {
        char *out = call_room(call, (size_t)a[row].length + b[row].length);
        TRY(out && call_emit_to(call, row, text_copy(text_copy(out, &a[row]), &b[row])));
    }
    return true;
}

/* The variant is 1 if the first argument is a separator. */
static bool concatenate(Call *call) {
    size_t first = (size_t)call->variant, count = call->expr->arg_count;
    Column *const *args = call->args;
    FOR_ROWS (call, row) {
        if (first && column_is_null(args[0], row)) {
            column_set_null(call->out, row);
            continue;
        }
        const Text *separator = &args[0]->texts[row];
        size_t room = first ? separator->length * (count - 1) : 0;
        for (size_t arg = first; arg < count; arg++) room += args[arg]->texts[row].length;
        char *out = call_room(call, room);
        TRY(out);
        for (size_t arg = first, taken = 0; arg < count; arg++) {
            if (column_is_null(args[arg], row)) continue;
            if (first && taken++) out = text_copy(out, separator);
            out = text_copy(out, &args[arg]->texts[row]);
        }
        TRY(call_emit_to(call, row, out));
    }
    return true;
}

static bool format(Call *call) {
    FOR_ROWS (call, row) {
        size_t next = 1;
        if (column_is_null(call->args[0], row)) column_set_null(call->out, row);
        for (Slice rest = call_text(call, 0, row); !column_is_null(call->out, row);) {
            TRY(call_append(call, take_field(&rest, (Slice){"%", 1})));
            if (!rest.bytes) break;
            Slice code = take_character(&rest);
            if (code.length && code.bytes[0] == '%') {
                TRY(call_append(call, code));
            } else if (!code.length || code.bytes[0] != 's' || next == call->expr->arg_count) {
                call_fail(call, row, "write %s for each value, and %% for a percent sign",
                          "the format does not fit the values");
            } else if (!column_is_null(call->args[next++], row)) {
                TRY(call_append(call, call_text(call, next - 1, row)));
            }
        }
        TRY(call_emit(call, row));
    }
    return true;
}

/* Fails the row, and does not take the memory, if the copies would pass the limit. */
static bool append_copies(Call *call, size_t row, Slice text, int64_t copies) {
    if (text.length == 0 || copies <= 0) return true;
    if ((uint64_t)copies > TEXT_LIMIT / text.length) {
        call_text_too_long(call, row);
        return true;
    }
    char *out = call_room(call, (size_t)copies * text.length);
    TRY(out);
    for (int64_t i = 0; i < copies; i++) out = slice_copy(out, text);
    call_wrote(call, out);
    return true;
}

static bool repeat(Call *call) {
    FOR_ROWS (call, row) {
        TRY(append_copies(call, row, call_text(call, 0, row), call->args[1]->ints[row]) && call_emit(call, row));
    }
    return true;
}

static bool pad(Call *call) {
    FOR_ROWS (call, row) {
        int64_t wanted = MAX(call->args[1]->ints[row], 0);
        Slice text = slice_head(call_text(call, 0, row), wanted), fill = call_text_or(call, 2, row, " ");
        int64_t missing = wanted - character_count(text), unit = MAX(character_count(fill), 1);
        if (call->variant == AT_END) TRY(call_append(call, text));
        TRY(append_copies(call, row, fill, missing / unit) && call_append(call, slice_head(fill, missing % unit)));
        if (call->variant == AT_START) TRY(call_append(call, text));
        TRY(call_emit(call, row));
    }
    return true;
}

static bool replace(Call *call) {
    FOR_ROWS (call, row) {
        Slice rest = call_text(call, 0, row), old = call_text(call, 1, row), new = call_text(call, 2, row);
        while (rest.bytes && !call_is_too_long(call)) {
            TRY(call_append(call, take_field(&rest, old)));
            if (rest.bytes) TRY(call_append(call, new));
        }
        TRY(call_emit(call, row));
    }
    return true;
}

static bool translate(Call *call) {
    FOR_ROWS (call, row) {
        Slice from = call_text(call, 1, row), to = call_text(call, 2, row);
        for (Slice rest = call_text(call, 0, row); rest.length;) {
            Slice character = take_character(&rest);
            const char *found = slice_find(from, character);
            if (found)
                character =
                    slice_head(slice_skip(to, character_count((Slice){from.bytes, (size_t)(found - from.bytes)})), 1);
            TRY(call_append(call, character));
        }
        TRY(call_emit(call, row));
    }
    return true;
}

static bool overlay(Call *call) {
    FOR_ROWS (call, row) {
        Slice text = call_text(call, 0, row), new = call_text(call, 1, row);
        int64_t start = call->args[2]->ints[row], count = call_int(call, 3, row, character_count(new));
        if (start < 1 || count < 0) {
            call_fail(call, row, NULL, "the start is below 1 or the length is negative");
            continue;
        }
        TRY(call_append(call, slice_head(text, start - 1)) && call_append(call, new));
        TRY(call_append(call, slice_skip(slice_skip(text, start - 1), count)) && call_emit(call, row));
    }
    return true;
}

static bool reverse(Call *call) {
    FOR_ROWS (call, row) {
        Slice rest = call_text(call, 0, row);
        char *out = call_room(call, rest.length);
        TRY(out);
        while (rest.length) {
            uint64_t word = rest.length >= 8 ? word_load(rest.bytes + rest.length - 8) : UINT64_MAX;
            if (word & EACH_BYTE(0x80)) {
                out = slice_copy(out, take_last_character(&rest));
            } else {
                word_store(out, __builtin_bswap64(word));
                out += 8, rest.length -= 8;
            }
        }
        TRY(call_emit_to(call, row, out));
    }
    return true;
}

static bool ascii(Call *call) {
    FOR_ROWS (call, row) call->out->ints[row] = first_code_point(call_text(call, 0, row));
    return true;
}

static bool chr(Call *call) {
    FOR_ROWS (call, row) {
        int64_t code = call->args[0]->ints[row];
        if (code > 0 && code <= INT32_MAX && utf8proc_codepoint_valid((int32_t)code)) {
            Text *text = &call->out->texts[row];
            text->length = (uint32_t)utf8proc_encode_char((int32_t)code, (utf8proc_uint8_t *)text->bytes);
        } else {
            call_fail(call, row, NULL, "no character has that code");
        }
    }
    return true;
}

static bool to_hex(Call *call) {
    uint64_t mask = call->expr->args[0]->type.id == TYPE_BIGINT ? UINT64_MAX : UINT32_MAX;
    FOR_ROWS (call, row) {
        uint64_t value = (uint64_t)call->args[0]->ints[row] & mask;
        char *out = call_room(call, 16);
        TRY(out);
        char *end = out + 16 - __builtin_clzll(value | 1) / 4;
        for (char *digit = end; digit > out; value >>= 4) *--digit = "0123456789abcdef"[value & 15];
        TRY(call_emit_to(call, row, end));
    }
    return true;
}

static bool md5(Call *call) {
    FOR_ROWS (call, row) {
        Slice text = call_text(call, 0, row);
        char *out = call_room(call, MD5_DIGEST_STRING_LENGTH);
        TRY(out);
        MD5Data((const uint8_t *)text.bytes, text.length, out);
        TRY(call_emit_to(call, row, out + MD5_DIGEST_STRING_LENGTH - 1));
    }
    return true;
}

enum { PART = ROW_WISE | VIEWS_TEXT };

// clang-format off
const Function text_functions[] = {
    {"||", "TEXT, ANY -> TEXT", "The two joined; NULL if either is.", join_two, bind_as_text, .flags = ROW_WISE},
    {"||", "ANY, TEXT -> TEXT", .kernel = join_two, bind_as_text, ROW_WISE},
    {"concat", "ANY, ... -> TEXT", "All joined, leaving out NULLs.",
     concatenate, bind_as_text, .flags = ROW_WISE | SEES_NULLS},
    {"concat_ws", "TEXT, ANY, ... -> TEXT", "The rest joined with the first between them, leaving out NULLs.",
     concatenate, bind_as_text, ROW_WISE | SEES_NULLS, .variant = 1},
    {"format", "TEXT, [ANY], ... -> TEXT", "The first with the next value in place of each `%s`; NULL is empty.",
     format, bind_as_text, .flags = CHECKED | SEES_NULLS},
    {"length", "TEXT -> INTEGER", "The number of characters.", length, .flags = ROW_WISE},
    {"octet_length", "TEXT -> INTEGER", "The number of bytes in UTF-8.", .kernel = octet_length},
    {"lower", "TEXT -> TEXT", "In lower case, in any script.", text_recase, .flags = ROW_WISE, .variant = LOWER},
    {"upper", "TEXT -> TEXT", "In upper case, in any script.", text_recase, .flags = ROW_WISE, .variant = UPPER},
    {"initcap", "TEXT -> TEXT", "Each word with a capital first letter.", text_recase, .flags = ROW_WISE, .variant = CAPITALISED},
    {"substring", "TEXT, INT, [INT] -> TEXT",
     "The part from a position, of a length; or the first match of a regular expression, or of its first group.",
     substring, .flags = PART | FALLIBLE},
    {"substring", "TEXT, TEXT -> TEXT", .bind = bind_substring_pattern},
    {"substr", "TEXT, INT, [INT] -> TEXT", "The part from a position, of a length.", .bind = bind_substr},
    {"left", "TEXT, INT -> TEXT", "The first n characters, or all but the last -n.",
     left_or_right, .flags = PART, .variant = AT_START},
    {"right", "TEXT, INT -> TEXT", "The last n characters, or all but the first -n.",
     left_or_right, .flags = PART, .variant = AT_END},
    {"trim", "TEXT, [TEXT] -> TEXT", "Without spaces, or the given characters, at either end.",
     trim, .flags = PART, .variant = AT_START | AT_END},
    {"ltrim", "TEXT, [TEXT] -> TEXT", "The same at the start only.", trim, .flags = PART, .variant = AT_START},
    {"rtrim", "TEXT, [TEXT] -> TEXT", "The same at the end only.", trim, .flags = PART, .variant = AT_END},
    {"split_part", "TEXT, TEXT, INT -> TEXT", "The n-th field between separators, from the end if n is negative.",
     split_part, .flags = PART | FALLIBLE},
    {"strpos", "TEXT, TEXT -> INTEGER", "Where the second first occurs, or 0; also `position(part IN text)`.",
     position, .flags = ROW_WISE},
    {"contains", "TEXT, TEXT -> BOOLEAN", "Whether the second occurs in the first.", position, .flags = ROW_WISE, .variant = 1},
    {"starts_with", "TEXT, TEXT -> BOOLEAN", "Whether the first starts with the second.",
     has_affix, .flags = ROW_WISE, .variant = AT_START},
    {"ends_with", "TEXT, TEXT -> BOOLEAN", "Whether the first ends with the second.",
     has_affix, .flags = ROW_WISE, .variant = AT_END},
    {"replace", "TEXT, TEXT, TEXT -> TEXT", "With each occurrence of the second replaced by the third.", replace, .flags = CHECKED},
    {"translate", "TEXT, TEXT, TEXT -> TEXT",
     "With each character of the second replaced by the one at its place in the third.", translate, .flags = ROW_WISE},
    {"overlay", "TEXT, TEXT, INT, [INT] -> TEXT", "With the second written over the part from a position, of a length.",
     overlay, .flags = CHECKED},
    {"lpad", "TEXT, INT, [TEXT] -> TEXT", "Cut to a length, or filled to it on the left with spaces or the given text.",
     pad, .flags = CHECKED, .variant = AT_START},
    {"rpad", "TEXT, INT, [TEXT] -> TEXT", "The same, filled on the right.", pad, .flags = CHECKED, .variant = AT_END},
    {"repeat", "TEXT, INT -> TEXT", "n copies.", repeat, .flags = CHECKED},
    {"reverse", "TEXT -> TEXT", "The characters in reverse order.", reverse, .flags = ROW_WISE},
    {"ascii", "TEXT -> INTEGER", "The code point of the first character, or 0.", ascii, .flags = ROW_WISE},
    {"chr", "INT -> TEXT", "The character with that code point.", chr, .flags = CHECKED},
    {"to_hex", "INT -> TEXT", "In hexadecimal.", to_hex, .flags = ROW_WISE},
    {"md5", "TEXT -> TEXT", "The MD5 digest, in hexadecimal.", md5, .flags = ROW_WISE},
    {0},
};
// clang-format on
