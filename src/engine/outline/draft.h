/* A script that someone edits, beside the database that it is meant for. It is tried out in a scratch database in
 * memory, which has that database's limits and confinement, and so never holds up its lock or changes it. */
#pragma once

#include "engine/connection.h"
#include "engine/outline/outline.h"

/* A definition of the running database. */
typedef struct Original {
    const AstStatement *ast; /* with its secrets */
    Schema schema;           /* of a table or stream, or what a sink writes */
} Original;

typedef struct Draft {
    Context cx; /* for what needs neither database */
    Arena arena;
    WeirConnection *connection, *scratch;
    Outline edited;
    Outline running;     /* as it is shown: with secrets hidden, and each object after those that it uses */
    const char *catalog; /* the text that `running` was read from */
    Original *originals; /* one for each part of `running` */
    Bytes answer;
} Draft;

/* Reads the database's definitions, parses the text, and gives each part its fate. */
WeirStatus draft_load(Draft *draft, WeirConnection *connection, const char *sql, size_t length, WeirError *error);
void draft_close(Draft *draft);
#define AUTO_DRAFT CLEANUP(draft_close)
/* Hands draft->answer to the caller if `succeeded`, and else draft->cx.error. */
WeirStatus draft_finish(Draft *draft, bool succeeded, char **answer, WeirError *error);

/* The running definition that the part leaves as it is, or NULL. */
const Original *draft_unchanged(const Draft *draft, const Part *part);
/* Whether it is an INSERT or COPY that fills an object which applying makes. No other such statement is run. */
bool draft_seeds(const Draft *draft, const Part *part);

/* running.c */

/* Its visible columns, in cx->arena. */
bool copy_visible_columns(Context *cx, Schema schema, Schema *copy);

/* Each definition as it was written, and its columns. */
typedef struct CatalogCopy {
    const char *text;
    size_t length;
    List(Schema) schemas;
} CatalogCopy;

/* Only the first of these two needs the lock. */
bool copy_catalog(Context *cx, Draft *draft, CatalogCopy *copy);
bool read_definitions(Context *cx, Draft *draft, const CatalogCopy *copy);
/* Appends the text with its secrets hidden. A query or an expression has none: a URL there is data. */
bool append_hidden(Context *cx, Bytes *out, const Outline *outline);
/* Appends the part from `start` on, with the secrets back that the running script hides. */
bool append_revealed(Context *cx, Bytes *out, const Draft *draft, const Part *part, size_t start);

/* scratch.c */

/* Needs the lock of the database. */
bool scratch_open(Context *cx, Draft *draft);
/* These need the lock of the scratch database. */
Document *scratch_document(Context *cx, const Draft *draft, unsigned flags);
/* A table that is empty, in the place of one whose rows may have come from anywhere. */
AstStatement *table_like(Context *cx, AstName name, Schema schema);
/* `SELECT * FROM name EMIT INTERVALS`, or the part's own query so ended. */
AstQuery *lifetimes_of(Context *cx, const Part *part);

/* Gives each part its columns or its error. */
WeirStatus draft_check(Draft *draft, WeirError *error);

/* apply.c */

void decide_fates(Draft *draft);
/* Once it is checked: whether the part is a sink that applying starts on a new output, with nothing of an earlier one.
 */
bool draft_begins_output(const Draft *draft, const Part *part);
/* Stands for what applying would do, and to which definitions. */
uint64_t draft_fingerprint(const Draft *draft);
