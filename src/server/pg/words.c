#include "server/pg/words.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <strings.h>

Words words_of(const char *sql, size_t length) {
    return (Words){sql, length, weir_sql_token(sql, length, 0)};
}

void words_skip(Words *words) {
    words->next = weir_sql_token(words->sql, words->length, words->next.offset + words->next.length);
}

static bool next_spells(const Words *words, const char *word, size_t length) {
    WeirToken token = words->next;
    return (token.kind == WEIR_TOKEN_WORD || token.kind == WEIR_TOKEN_SYMBOL) && token.length == length &&
           strncasecmp(words->sql + token.offset, word, length) == 0;
}

bool words_take(Words *words, const char *phrase) {
    Words ahead = *words;
    for (size_t length; *phrase; phrase += length + (phrase[length] == ' ')) {
        length = strcspn(phrase, " ");
        TRY(next_spells(&ahead, phrase, length));
        words_skip(&ahead);
    }
    *words = ahead;
    return true;
}

bool words_among(const Words *words, const char *list) {
    for (size_t length; *list; list += length + (list[length] == ' ')) {
        length = strcspn(list, " ");
        if (next_spells(words, list, length)) return true;
    }
    return false;
}

bool words_take_name(Words *words, char name[NAME_SIZE]) {
    WeirToken token = words->next;
    const char *at = words->sql + token.offset, *end = at + token.length;
    bool is_quoted = token.kind == WEIR_TOKEN_QUOTED || (token.kind == WEIR_TOKEN_STRING && *at == '\'');
    TRY((is_quoted || token.kind == WEIR_TOKEN_WORD || token.kind == WEIR_TOKEN_NUMBER) && token.length < NAME_SIZE);
    for (at += is_quoted, end -= is_quoted; at < end; at += is_quoted && *at == *end ? 2 : 1)
        *name++ = (char)(is_quoted ? *at : tolower((unsigned char)*at));
    *name = '\0';
    words_skip(words);
    return true;
}

void words_skip_group(Words *words) {
    ptrdiff_t depth = 0;
    do {
        depth += words_among(words, "( [") - words_among(words, ") ]");
        words_skip(words);
    } while (depth > 0 && !words_ended(words));
}

bool matches(const char *text, const char *pattern) {
    return fnmatch(pattern, text, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}
