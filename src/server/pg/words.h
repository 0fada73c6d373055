/* Reading SQL token by token, for the statements that the engine never sees. */
#pragma once

#include "server/pg/message.h"
#include "weir.h"

enum { NAME_SIZE = 256 };

/* A copy looks ahead. */
typedef struct Words {
    const char *sql;
    size_t length;
    WeirToken next;
} Words;

Words words_of(const char *sql, size_t length);
void words_skip(Words *words);

static inline bool words_ended(const Words *words) {
    return words->next.kind == WEIR_TOKEN_END;
}

/* A phrase is words and symbols parted by single spaces, and matches in any letter case. */
bool words_take(Words *words, const char *phrase);

static inline bool words_at(Words words, const char *phrase) {
    return words_take(&words, phrase);
}

/* Whether the next token is a word or symbol in the list, which is parted by single spaces. */
bool words_among(const Words *words, const char *list);
/* Takes a word, which is put in lower case, or what is inside quotes. False if it is neither, or too long. */
bool words_take_name(Words *words, char name[NAME_SIZE]);
/* Skips a token, or all from a bracket to the one that closes it. */
void words_skip_group(Words *words);

/* By the shell's extended patterns, such as @(on|off), in any letter case. */
bool matches(const char *text, const char *pattern);
