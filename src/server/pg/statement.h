/* Prepared statements, and the portals in which they run. A cursor is a portal with a name. */
#pragma once

#include "server/pg/session.h"

typedef struct Command Command;

enum { MOST_COLUMNS = INT16_MAX };

/* Who answers it. */
typedef enum Route { ROUTE_EMPTY, ROUTE_ENGINE, ROUTE_COMMAND, ROUTE_CATALOG } Route;

typedef struct Prepared {
    Named named;
    size_t references;
    char *sql;
    size_t length;
    Route route;
    WeirStatement *statement; /* of ROUTE_ENGINE */
    Command *command;         /* of ROUTE_COMMAND */
    char *cursor;             /* DECLARE gives the query this name, and is blanked out of `sql` */
    bool is_held;             /* WITH HOLD */
    uint32_t *oids;           /* of the parameters; 0 where none was given or inferred */
    bool *is_inferred;        /* for each: the client gave it no type */
    size_t parameter_count;
    bool is_described;
    Columns columns; /* as the client was told, once it is described */
} Prepared;

/* Rows that the server makes itself. */
typedef struct Sheet {
    Buffer cells; /* row after row, each a 0 for NULL, or a 1 and a text with its NUL */
    size_t next;
} Sheet;

void sheet_add(Sheet *sheet, const char *text);

typedef struct Portal {
    Named named;
    Prepared *prepared;
    Values values;
    WeirValue *parameters;
    Buffer formats; /* a byte for each column, or one for all, or none: 1 is binary */
    bool is_held;   /* it outlasts the transaction block */
    bool is_started, is_done, is_live;
    Columns columns;
    Sheet sheet;
    WeirResult *result;
    WeirRows *rows;
    size_t next_row, row_count; /* of `rows` */
} Portal;

/* prepared.c */

/* The text is one statement. `oids` is a count and that many types, as in a Parse message; it may be NULL. */
Prepared *prepared_new(Session *session, const char *sql, size_t length, Message *oids);
void prepared_release(Prepared *prepared);
/* Settles the types of its parameters, and its columns. */
bool prepared_describe(Session *session, Prepared *prepared);
bool prepared_gives_rows(const Prepared *prepared);
/* Passes on the outcome of a call of the engine, and gives a failure its place. */
bool prepared_outcome(Session *session, const Prepared *prepared, bool has_succeeded);
Prepared *statement_get(Session *session, const char *name);
void statement_close(Session *session, const char *name);
void statements_close(Session *session);

/* portal.c */

/* With no values and no formats yet. It takes the place of the portal with no name. */
Portal *portal_new(Session *session, const char *name, Prepared *prepared);
Portal *portal_get(Session *session, const char *name);
void portal_close(Session *session, const char *name);
void portals_close(Session *session, bool held_too);
/* Starts a statement that gives rows, unless it has started, which settles its columns. */
bool portal_start(Session *session, Portal *portal);
/* Runs it, for at most `limit` rows unless that is 0. The portal may be gone afterwards. */
bool portal_execute(Session *session, Portal *portal, uint64_t limit);
/* A RowDescription. `formats` is as in a Portal. */
void put_description(Session *session, const Columns *columns, const Buffer *formats);
/* A CommandComplete. The count is left out if it is negative. */
void put_completion(Session *session, const char *tag, int64_t count);

/* rows.c */

typedef enum Layout { LAYOUT_ROWS, LAYOUT_NONE, LAYOUT_TEXT, LAYOUT_CSV, LAYOUT_BINARY } Layout;

/* How rows are sent: as DataRow messages, not at all, or in one of COPY's formats. */
typedef struct Delivery {
    Layout layout;
    const Buffer *formats; /* of LAYOUT_ROWS */
    char delimiter;
    const char *null;
    size_t null_length;
    bool has_header;
    uint64_t limit; /* of rows; 0 for none */
    bool may_pause; /* a live result stops short once it has given some rows and has none ready */
    uint64_t count; /* sent so far */
} Delivery;

bool formats_say_binary(const Buffer *formats, size_t index);
bool rows_send(Session *session, Portal *portal, Delivery *delivery);
/* The columns' names as a line of COPY. */
void rows_send_header(Session *session, const Columns *columns, const Delivery *delivery);
