/* A spreadsheet runs a CSV field such as =SUM(A1) as a formula, quoted or not, but keeps '=SUM(A1) as text. The writer
 * adds that apostrophe and the reader takes it off, so every text reads back the same. */
#pragma once

#include "io/cell.h"

/* Whether the text, less any apostrophes and spaces before it, would compute something. -5 and @name would not. */
static inline bool is_formula(const char *text, size_t length) {
    const char *end = text + length;
    while (text < end && (*text == '\'' || (unsigned char)*text <= ' ')) text++;
    if (end - text < 2) return false;
    if (*text == '=') return true;
    if (*text != '+' && *text != '-' && *text != '@') return false;
    for (text++; text < end; text++) {
        bool is_exponent = *text == '+' && (text[-1] == 'e' || text[-1] == 'E');
        if (*text && strchr("(|!+*&=", *text) && !is_exponent) return true;
    }
    return false;
}

static inline void unescape_formula(Cell *cell, const FileOptions *options) {
    if (*cell->text != '\'' || options->escape_formulas == CHOICE_NO || !is_formula(cell->text, cell->length)) return;
    cell->text++;
    cell->length--;
}
