/* Secrets in SQL: finding the literal ones so that they can be hidden, and reading those given as env('NAME').
 * The search works on tokens, so that it also serves text that does not parse. */
#pragma once

#include "engine/connection.h"

/* An option's whole value, with its quotes; a part of a URL; or what a comment gives as a password or the like. */
typedef struct Secret {
    size_t start, end;
    bool is_value;
} Secret;

/* Starts with the first two or three members set, and the rest zero. */
typedef struct SecretScan {
    const char *text;
    size_t length;
    size_t suspect;  /* where an error points: a URL's option there may be a secret one that is misspelt */
    size_t done;     /* the end of the last secret */
    size_t token_at; /* the search for options */
    bool is_in_options, is_of_url;
    size_t url_at, url_end; /* the search for URLs */
    bool has_paths;
    size_t comment_at, comment_end; /* the search in comments */
    Secret value, part, remark;     /* what each search has found ahead */
} SecretScan;

/* Gives them in order. False when there is no more. */
bool secret_next(SecretScan *scan, Secret *secret);
/* What is shown in its place. */
static inline const char *secret_mask(Secret secret) {
    return secret.is_value ? "'***'" : "***";
}

/* As weir_redact, in cx->arena. */
char *redact(Context *cx, const char *text, size_t length);

/* The option's text, or else its variable's value now. That is never to be stored or shown. */
const char *option_value(Context *cx, const WeirConnection *connection, const AstOption *option);
