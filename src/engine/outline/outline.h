/* A script as an editor sees it: each statement parsed on its own, so that one slip hides nothing else.
 * All of it lives in cx->arena. */
#pragma once

#include "plan/planner.h"
#include "sql/lexer.h"

/* A mention, such as the qualifier of a column, only has to follow a renaming. */
typedef enum Role { ROLE_READ, ROLE_WRITE, ROLE_MENTION } Role;

/* A place that names a stream, table or view. */
typedef struct Reference {
    AstName name;
    Role role;
    const AstFrom *from; /* where a query reads it; or NULL */
} Reference;

/* What applying a draft does to an object. */
typedef enum Fate { FATE_KEEP, FATE_CREATE, FATE_REPLACE, FATE_RESTART, FATE_DROP } Fate;

typedef struct Part {
    Span span;
    Span block; /* with the comments that lead up to it, its semicolon, and a comment after that */
    bool is_terminated;
    const AstStatement *ast; /* NULL if it is not SQL */
    AstName name;            /* that it defines, if any; then `object` is set too */
    AstObject object;
    List(Reference) references; /* in the order of the text */

    /* Once it is checked, one of these three: */
    const Error *error;
    const char *waits_for; /* the input whose error keeps it from being checked */
    bool has_columns;
    Schema columns;
    Kind kind;
    bool is_live;
    Schema written;         /* of a sink: its columns, with those that EMIT adds */
    const char *event_time; /* a stream's column, or NULL */

    Fate fate;
    const char *cause; /* of a restart */
    bool is_rebuilt;   /* it is dropped and made anew, rather than replaced in place */
} Part;

typedef struct Outline {
    Script script;
    List(Part) parts;
    Part **by_name; /* those that define a name, sorted; of equal names the first comes first */
    size_t named_count;
} Outline;

/* The text must outlive the outline, which must not move. It fails only for lack of memory, or if that is not UTF-8. */
bool outline_parse(Context *cx, const char *text, size_t length, Outline *outline);
/* The first part that defines the name, or NULL. */
Part *outline_find(const Outline *outline, const char *name);

/* Makes cx->error the part's own, unless it is no fault of the SQL. */
bool part_blame(Context *cx, Part *part);
/* Whether the object goes on using what it refers to. A table only copies rows, once. */
bool part_depends_on(const Part *part, const Reference *reference);
/* Whether both define the same thing, whatever their spacing, their comments and the words before the name. */
bool parts_agree(const Part *a, const Part *b);

/* Past the semicolon at or after `at`, and a comment on the rest of its line. */
size_t past_statement_end(const Script *script, size_t at);

bool find_references(Context *cx, Part *part);

static inline size_t span_end(Span span) {
    return (size_t)span.offset + span.length;
}

static inline Span span_between(const Script *script, size_t start, size_t end) {
    return (Span){script, (uint32_t)start, (uint32_t)(end - start)};
}

static inline const char *span_text(Span span) {
    return span.script->text + span.offset;
}

static inline Token token_at(const Script *script, size_t at) {
    return token_from(script->text, script->length, at);
}

static inline size_t token_end(Token token) {
    return (size_t)token.offset + token.length;
}

/* `word` is in lower case. */
bool token_spells(const Script *script, Token token, const char *word);
