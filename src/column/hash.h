/* Hashing one 8-byte value. */
#pragma once

#include <stdint.h>

/* One to one, and its high bits, which choose a bucket, depend on every bit of the input. */
static inline uint64_t hash_word(uint64_t word, uint64_t seed) {
    uint64_t hash = (word ^ seed) * UINT64_C(0x9e3779b97f4a7c15);
    return (hash ^ (hash >> 32)) * UINT64_C(0xd6e8feb86659fd93);
}
