/* Ranks: integers and doubles as unsigned words in the same order. The order is total, so that no result depends on
 * which of two equal values came first: -0.0 is below 0.0, and every NaN is the same greatest value. */
#pragma once

#include "column/type.h"

#define INFINITY_BITS (UINT64_C(0x7FF) << 52)
#define NAN_BITS (UINT64_C(0xFFF) << 51)

ALWAYS_INLINE uint64_t rank_of_word(uint64_t word, bool is_double) {
    if (!is_double) return word ^ SIGN_BIT;
    if (UNLIKELY(word << 1 > INFINITY_BITS << 1)) word = NAN_BITS;
    return word ^ (-(word >> 63) | SIGN_BIT);
}

ALWAYS_INLINE uint64_t word_of_rank(uint64_t rank, bool is_double) {
    return rank ^ (is_double ? -(~rank >> 63) | SIGN_BIT : SIGN_BIT);
}

ALWAYS_INLINE uint64_t word_at(const void *values, size_t row) {
    uint64_t word;
    memcpy(&word, (const char *)values + row * sizeof word, sizeof word);
    return word;
}

ALWAYS_INLINE void word_put(void *values, size_t row, uint64_t word) {
    memcpy((char *)values + row * sizeof word, &word, sizeof word);
}
