/* The statements that concern only the session: transaction blocks, settings, cursors and prepared statements. */
#pragma once

#include "server/pg/statement.h"

typedef enum Access { ACCESS_AS_IT_IS, ACCESS_READ_ONLY, ACCESS_READ_WRITE } Access;

struct Command {
    const struct Verb *verb;
    char name[NAME_SIZE];  /* empty for ALL */
    char value[NAME_SIZE]; /* of SET */
    bool has_value, is_local;
    bool asks_isolation; /* for more than READ COMMITTED */
    Access access;
    uint64_t count; /* of FETCH and MOVE; 0 for ALL */
};

/* Leaves *command NULL if the statement is not one of these; else it is the caller's to free. */
bool command_parse(Session *session, Words words, Command **command);
bool command_gives_rows(const Command *command);
bool command_is_show(const Command *command);
/* The columns of one that gives rows, and the row of SHOW unless `sheet` is NULL. */
bool command_start(Session *session, const Command *command, Columns *columns, Sheet *sheet);
/* Takes a copy, since it may close the portal that it runs in. `formats` are for the rows of FETCH. */
bool command_run(Session *session, Command command, const Buffer *formats);

/* Fails if the session may only read. */
bool block_allows(Session *session, const char *change);
