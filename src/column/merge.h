/* Merging two ascending lists of times without a branch to mispredict. */
#pragma once

#include "column/column.h"

/* Tells where each item goes, those of `a` first on a tie. The times of `a` lie `a_stride` apart.
 * It works from both ends at once, so that two chains of comparisons overlap. */
ALWAYS_INLINE void merge_places(const Tick *a, size_t a_stride, size_t a_count, const Tick *b, size_t b_count,
                                Row *restrict a_places, Row *restrict b_places) {
    size_t i = 0, j = 0, i_end = a_count, j_end = b_count;
    for (size_t safe; (safe = MIN(i_end - i, j_end - j) / 2);) {
        while (safe--) {
            size_t takes_a = a[i * a_stride] <= b[j], ends_with_a = a[(i_end - 1) * a_stride] > b[j_end - 1];
            a_places[i] = b_places[j] = (Row)(i + j);
            a_places[i_end - 1] = b_places[j_end - 1] = (Row)(i_end + j_end - 1);
            i += takes_a;
            j += !takes_a;
            i_end -= ends_with_a;
            j_end -= !ends_with_a;
        }
    }
    for (Row place = (Row)(i + j); i < i_end || j < j_end; place++) {
        bool takes_a = j == j_end || (i < i_end && a[i * a_stride] <= b[j]);
        *(takes_a ? &a_places[i++] : &b_places[j++]) = place;
    }
}
