/* A cursor over a short text, for the parsers of values. A function that returns false has taken nothing. */
#pragma once

#include "column/digits.h"

typedef struct TextScan {
    const char *at, *end;
} TextScan;

static inline bool is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline char to_lower(char c) {
    return c >= 'A' && c <= 'Z' ? (char)(c + ('a' - 'A')) : c;
}

static inline bool is_letter(char c) {
    return to_lower(c) >= 'a' && to_lower(c) <= 'z';
}

/* Whether `text` is the first `length` letters of `word`, which is in lower case, in any case. */
static inline bool is_prefix_of(const char *text, size_t length, const char *word) {
    for (size_t i = 0; i < length; i++) {
        if (!word[i] || to_lower(text[i]) != word[i]) return false;
    }
    return true;
}

static inline bool is_word(const char *text, size_t length, const char *word) {
    return is_prefix_of(text, length, word) && !word[length];
}

static inline TextScan scan_trimmed(const char *text, size_t length) {
    TextScan scan = {text, text + length};
    while (scan.at < scan.end && is_space(*scan.at)) scan.at++;
    while (scan.at < scan.end && is_space(scan.end[-1])) scan.end--;
    return scan;
}

static inline size_t scan_left(const TextScan *scan) {
    return (size_t)(scan->end - scan->at);
}

/* NUL at the end. */
static inline char scan_peek(const TextScan *scan) {
    return scan->at < scan->end ? *scan->at : '\0';
}

static inline bool scan_char(TextScan *scan, char c) {
    if (scan->at == scan->end || *scan->at != c) return false;
    scan->at++;
    return true;
}

/* `word` is in lower case, and matches in any case. */
static inline bool scan_word(TextScan *scan, const char *word) {
    size_t length = strlen(word);
    if (length > scan_left(scan) || !is_prefix_of(scan->at, length, word)) return false;
    scan->at += length;
    return true;
}

static inline bool scan_spaces(TextScan *scan) {
    const char *start = scan->at;
    while (is_space(scan_peek(scan))) scan->at++;
    return scan->at > start;
}

/* Takes an optional sign, and tells whether it was a minus. */
static inline bool scan_minus(TextScan *scan) {
    return !scan_char(scan, '+') && scan_char(scan, '-');
}

/* These return how many characters they took. `most` is at most 18. */
static inline size_t scan_letters(TextScan *scan) {
    const char *start = scan->at;
    while (is_letter(scan_peek(scan))) scan->at++;
    return (size_t)(scan->at - start);
}

static inline int scan_number(TextScan *scan, int most, int64_t *number) {
    const char *at = scan->at;
    int64_t value = 0;
    int count = 0;
    for (; count < most && at < scan->end && is_digit(*at); count++) value = value * 10 + (*at++ - '0');
    scan->at = at;
    *number = value;
    return count;
}

/* The digits after a point, in billionths. Further digits are dropped. */
static inline int scan_billionths(TextScan *scan, int64_t *billionths) {
    int count = scan_number(scan, 9, billionths);
    *billionths *= (int64_t)POWERS_OF_TEN[9 - count];
    while (is_digit(scan_peek(scan))) scan->at++;
    return count;
}
