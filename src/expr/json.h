/* JSON for the rest of the engine. A JSON value is its text, which is valid. */
#pragma once

#include "expr/expr.h"

/* Every element of every array, in order, as a JSON column whose length is their count; and, in a block for
 * mem_free, the row that each came from. NULL and JSON's null give none, and any other value is an error. */
bool json_elements(Context *cx, Column *arrays, Span span, Column **elements, Row **parents);

/* The kernel of the cast from TEXT. */
struct Call;
bool json_check(struct Call *call);
