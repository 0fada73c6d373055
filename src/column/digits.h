/* Eight decimal digits at a time, in one 64-bit word whose lowest byte is the first digit. */
#pragma once

#include <string.h>

#include "base/context.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words of text are little-endian");

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (uint8_t)(byte))

static const uint64_t POWERS_OF_TEN[] = {1,
                                         10,
                                         100,
                                         1000,
                                         10000,
                                         100000,
                                         1000000,
                                         10000000,
                                         100000000,
                                         1000000000,
                                         10000000000,
                                         100000000000,
                                         1000000000000,
                                         10000000000000,
                                         100000000000000,
                                         1000000000000000,
                                         10000000000000000,
                                         100000000000000000,
                                         1000000000000000000};

static inline bool is_digit(char c) {
    return (unsigned)(c - '0') < 10;
}

ALWAYS_INLINE uint64_t word_load(const char *text) {
    uint64_t word;
    memcpy(&word, text, sizeof word);
    return word;
}

ALWAYS_INLINE void word_store(char *out, uint64_t word) {
    memcpy(out, &word, sizeof word);
}

/* Sets the top bit of the first byte that is zero, and perhaps of later ones. */
ALWAYS_INLINE uint64_t word_zero_bytes(uint64_t word) {
    return (word - EACH_BYTE(1)) & ~word & EACH_BYTE(0x80);
}

/* The same for a quote, a control character or the byte `special`. */
ALWAYS_INLINE uint64_t word_string_stops(uint64_t word, char special) {
    uint64_t controls = (word - EACH_BYTE(' ')) & ~word & EACH_BYTE(0x80);
    return controls | word_zero_bytes(word ^ EACH_BYTE('"')) | word_zero_bytes(word ^ EACH_BYTE(special));
}

/* Sets the top bit of the first byte that is over 9, and perhaps of later ones. */
ALWAYS_INLINE uint64_t word_non_digits(uint64_t digits) {
    return (digits | (digits + EACH_BYTE(0x76))) & EACH_BYTE(0x80);
}

/* The number that eight bytes of 0 to 9 spell. */
ALWAYS_INLINE uint64_t digits_to_number(uint64_t digits) {
    digits = (digits * (10 * 256 + 1)) >> 8 & 0x00FF00FF00FF00FF;
    digits = (digits * (100 * 65536 + 1)) >> 16 & 0x0000FFFF0000FFFF;
    return (digits * (10000 * (UINT64_C(1) << 32) + 1)) >> 32;
}

/* The reverse, for a number below 10^8. */
ALWAYS_INLINE uint64_t number_to_digits(uint64_t number) {
    uint64_t high = (uint32_t)number / 10000;
    uint64_t fours = high | (number - high * 10000) << 32;
    high = (fours * 10486) >> 20 & 0x0000007F0000007F;
    uint64_t twos = high | (fours - high * 100) << 16;
    high = (twos * 103) >> 10 & 0x000F000F000F000F;
    return high | (twos - high * 10) << 8;
}
