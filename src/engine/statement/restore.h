/* The names that a stored database keeps. Each is kept as the text of its statement, and is parsed again but not
 * planned, so a file that has gone, or a frame that has not come yet, troubles only the queries that read it. */
#pragma once

#include "engine/relation.h"

/* Makes the names those of the last commit, if they are not. Names that this process alone has stay. */
bool restore_names(Context *cx, WeirConnection *connection);

/* Gives a database in memory a kept relation of another. A table has the rows that it has now, and cannot change. */
bool restore_copy(Context *cx, WeirConnection *connection, const Relation *original);

/* Fills in relation->kept. */
bool describe_for_keeping(Context *cx, const Database *database, Relation *relation);

typedef enum Likeness {
    LIKENESS_NONE,
    LIKENESS_TEXT, /* the same words, but its relative paths start elsewhere */
    LIKENESS_WHOLE,
} Likeness;

/* Compares a statement to a kept relation's, whatever the spaces, comments, letter case and OR REPLACE. */
bool compare_to_kept(Context *cx, const Database *database, const Relation *kept, const AstStatement *statement,
                     Likeness *likeness);
