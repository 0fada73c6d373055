#include "base/name.h"

#include <string.h>
#include <utf8proc.h>

/* Longer names get no suggestion, which bounds the work for each candidate. */
enum { LONGEST_SUGGESTED = 128 };

/* The next character in one letter case, or 0 at the end. A byte that is not UTF-8 equals only itself. */
static int32_t next_folded(const char **name) {
    const uint8_t *bytes = (const uint8_t *)*name;
    if (bytes[0] < 0x80) {
        *name += bytes[0] != 0;
        return bytes[0] >= 'A' && bytes[0] <= 'Z' ? bytes[0] + ('a' - 'A') : bytes[0];
    }
    int32_t character = 0;
    utf8proc_ssize_t length = utf8proc_iterate(bytes, (utf8proc_ssize_t)strnlen(*name, 4), &character);
    *name += length > 0 ? length : 1;
    /* Through upper case, so that both forms of the Greek sigma meet. */
    return length > 0 ? utf8proc_tolower(utf8proc_toupper(character)) : -bytes[0];
}

int name_compare(const char *a, const char *b) {
    for (;;) {
        int32_t left = next_folded(&a), right = next_folded(&b);
        if (left != right || !left) return left - right;
    }
}

bool name_equal(const char *a, const char *b) {
    return name_compare(a, b) == 0;
}

typedef struct Folded {
    int32_t characters[LONGEST_SUGGESTED];
    size_t count;
} Folded;

static bool fold(const char *name, Folded *folded) {
    for (folded->count = 0; *name; folded->count++) {
        if (folded->count == LONGEST_SUGGESTED) return false;
        folded->characters[folded->count] = next_folded(&name);
    }
    return true;
}

/* Insertions, deletions, replacements and swaps of neighbours each count as one edit. */
static size_t edit_distance(const Folded *a, const Folded *b) {
    size_t rows[3][LONGEST_SUGGESTED + 1] = {0};
    for (size_t j = 0; j <= b->count; j++) rows[0][j] = j;
    for (size_t i = 1; i <= a->count; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b->count; j++) {
            const int32_t *x = &a->characters[i - 1], *y = &b->characters[j - 1];
            size_t best = MIN(MIN(above[j], row[j - 1]) + 1, above[j - 1] + (*x != *y));
            bool swapped = i > 1 && j > 1 && x[0] == y[-1] && x[-1] == y[0];
            row[j] = swapped ? MIN(best, two_above[j - 2] + 1) : best;
        }
    }
    return rows[a->count % 3][b->count];
}

void suggestion_offer(Suggestion *suggestion, const char *candidate) {
    Folded wanted, offered;
    if (!fold(suggestion->wanted, &wanted) || !fold(candidate, &offered)) return;
    size_t distance = edit_distance(&wanted, &offered);
    bool is_close = distance * 3 <= MAX(wanted.count, offered.count);
    if (is_close && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

void suggestion_hint(Context *cx, const Suggestion *suggestion) {
    if (suggestion->best) error_hint(cx, "did you mean \"%s\"?", suggestion->best);
}
