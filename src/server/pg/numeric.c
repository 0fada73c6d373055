#include "server/pg/numeric.h"

#include <string.h>

enum { GROUP_DIGITS = 4, GROUP_BASE = 10000, SIGN_NEGATIVE = 0x4000 };
/* On each side of the point: a DECIMAL has 38 digits. */
enum { SIDE_GROUPS = 10, SIDE_DIGITS = SIDE_GROUPS * GROUP_DIGITS };

bool numeric_to_text(Message *field, Buffer *out) {
    size_t count = take_count(field);
    int64_t weight = take_int(field, 2);
    size_t sign = take_count(field), scale = take_count(field);
    TRY((sign == 0 || sign == SIGN_NEGATIVE) && weight < SIDE_GROUPS);
    char digits[2 * SIDE_DIGITS];
    memset(digits, '0', sizeof digits);
    for (size_t i = 0; i < count && !field->is_short; i++) {
        size_t group = take_count(field), first = ((size_t)(SIDE_GROUPS - 1 - weight) + i) * GROUP_DIGITS;
        field->is_short |= group >= GROUP_BASE;
        for (size_t at = GROUP_DIGITS; first < sizeof digits && at-- > 0; group /= 10)
            digits[first + at] = (char)('0' + group % 10);
    }
    size_t first = 0;
    while (first < SIDE_DIGITS - 1 && digits[first] == '0') first++;
    if (sign) put_int(out, '-', 1);
    put_bytes(out, digits + first, SIDE_DIGITS - first);
    if (scale) put_int(out, '.', 1);
    put_bytes(out, digits + SIDE_DIGITS, scale < SIDE_DIGITS ? scale : SIDE_DIGITS);
    return true;
}

void numeric_from_text(const char *text, size_t length, Buffer *out) {
    bool is_negative = *text == '-';
    const char *start = text + is_negative, *end = text + length, *point = memchr(text, '.', length);
    size_t whole = (size_t)((point ? point : end) - start), scale = point ? (size_t)(end - point - 1) : 0;
    char digits[2 * SIDE_DIGITS];
    memset(digits, '0', sizeof digits);
    memcpy(digits + SIDE_DIGITS - whole, start, whole);
    memcpy(digits + SIDE_DIGITS, end - scale, scale);

    int groups[2 * SIDE_GROUPS] = {0}, first = 0, last = 2 * SIDE_GROUPS;
    for (size_t i = 0; i < sizeof digits; i++)
        groups[i / GROUP_DIGITS] = groups[i / GROUP_DIGITS] * 10 + digits[i] - '0';
    while (first < last && groups[first] == 0) first++;
    while (last > first && groups[last - 1] == 0) last--;
    put_int(out, last - first, 2);
    put_int(out, first < last ? SIDE_GROUPS - 1 - first : 0, 2);
    put_int(out, is_negative ? SIGN_NEGATIVE : 0, 2);
    put_int(out, (int64_t)scale, 2);
    for (int i = first; i < last; i++) put_int(out, groups[i], 2);
}
