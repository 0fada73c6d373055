#include "engine/sqlstate.h"

#include <fnmatch.h>

/* The first row that fits. Each status has a last row that fits any message. */
static const struct {
    WeirStatus status;
    const char *pattern, *code;
} CODES[] = {
    {WEIR_ERROR_SYNTAX, "Weir has no *", "0A000"},
    {WEIR_ERROR_SYNTAX, "there is no type *", "42704"},
    {WEIR_ERROR_SYNTAX, "*is not UTF-8*", "22021"},
    {WEIR_ERROR_SYNTAX, "nothing gives this parameter*", "42P02"},
    {WEIR_ERROR_SYNTAX, "*", "42601"},
    {WEIR_ERROR_QUERY, "there is no stream*", "42P01"},
    {WEIR_ERROR_QUERY, "nothing in FROM is named *", "42P01"},
    {WEIR_ERROR_QUERY, "* no column \"*", "42703"},
    {WEIR_ERROR_QUERY, "the column * is ambiguous", "42702"},
    {WEIR_ERROR_QUERY, "the column * is neither in GROUP BY *", "42803"},
    {WEIR_ERROR_QUERY, "unknown function *", "42883"},
    {WEIR_ERROR_QUERY, "* does not accept (*", "42883"},
    {WEIR_ERROR_QUERY, "cannot compare *", "42883"},
    {WEIR_ERROR_QUERY, "no type holds both *", "42804"},
    {WEIR_ERROR_QUERY, "cannot cast *", "42846"},
    {WEIR_ERROR_QUERY, "*\" already exists*", "42P07"},
    {WEIR_ERROR_QUERY, "there is no setting *", "42704"},
    {WEIR_ERROR_QUERY, "cannot show *", "42704"},
    {WEIR_ERROR_QUERY, "* \"*\" reads \"*\"", "2BP01"},
    {WEIR_ERROR_QUERY, "table * meanwhile", "40001"},
    {WEIR_ERROR_QUERY, "permission denied *", "42501"},
    {WEIR_ERROR_QUERY, "*", "42000"},
    {WEIR_ERROR_DATA, "* is not a valid DATE*", "22007"},
    {WEIR_ERROR_DATA, "* is not a valid TIME*", "22007"},
    {WEIR_ERROR_DATA, "* is not a valid *", "22P02"},
    {WEIR_ERROR_DATA, "*failed cast: * AS DATE)*", "22007"},
    {WEIR_ERROR_DATA, "*failed cast: * AS TIME*", "22007"},
    {WEIR_ERROR_DATA, "*failed cast*", "22P02"},
    {WEIR_ERROR_DATA, "*division by zero*", "22012"},
    {WEIR_ERROR_DATA, "*overflow*", "22003"},
    {WEIR_ERROR_DATA, "*out of range*", "22003"},
    {WEIR_ERROR_DATA, "*is declared NOT NULL*", "23502"},
    {WEIR_ERROR_DATA, "*not UTF-8*", "22021"},
    {WEIR_ERROR_DATA, "*", "22000"},
    {WEIR_ERROR_IO, "* is damaged*", "XX001"},
    {WEIR_ERROR_IO, "*No space left*", "53100"},
    {WEIR_ERROR_IO, "*No such file*", "58P01"},
    {WEIR_ERROR_IO, "*", "58030"},
    {WEIR_ERROR_MEMORY, "*", "53200"},
    {WEIR_ERROR_CANCELLED, "*", "57014"},
    {WEIR_ERROR_USAGE, "*", "55000"},
    {WEIR_ERROR_CLOSED, "*", "08006"},
};

const char *error_sqlstate(const Error *error) {
    for (size_t i = 0; i < COUNT_OF(CODES); i++) {
        if (CODES[i].status == error->status && fnmatch(CODES[i].pattern, error->message, 0) == 0) return CODES[i].code;
    }
    return "XX000";
}
