/* Identifiers: they match in any letter case, and a near miss is offered as the cure. */
#pragma once

#include "base/context.h"

bool name_equal(const char *a, const char *b);
/* An order in which equal names are neighbours, as strcmp gives it. */
int name_compare(const char *a, const char *b);

/* Finds the candidate closest to a misspelt name: set `wanted`, offer each candidate, then read `best`. */
typedef struct Suggestion {
    const char *wanted;
    const char *best; /* NULL while none is close */
    size_t distance;
} Suggestion;

void suggestion_offer(Suggestion *suggestion, const char *candidate);
/* Sets the error's hint to `did you mean "…"?` if a candidate was close. */
void suggestion_hint(Context *cx, const Suggestion *suggestion);
