/* Bad rows on their way to the rejects file. They are held back until it is known that their input is not read again.
 */
#pragma once

#include "engine/connection.h"
#include "io/order_spool.h"
#include "io/reader.h"

typedef struct Rejects {
    WeirConnection *connection;
    Spool *rows;  /* or NULL */
    bool is_kept; /* in the table weir_rejects, by whoever takes them */
} Rejects;

/* For bad rows that a served database keeps, and any other writes to the rejects file. */
static inline Rejects rejects_of(WeirConnection *connection) {
    return (Rejects){.connection = connection, .is_kept = connection->database->service != NULL};
}

static inline bool rejects_wanted(const Rejects *rejects) {
    return rejects->is_kept || rejects->connection->settings.rejects != NULL;
}

/* Source, line, reason and row. */
Schema rejects_schema(void);

/* A RejectRow, whose state is a Rejects. A line of 0 and a NULL text are written as NULL. */
bool rejects_add(void *state, Context *cx, const RowPlace *place, const char *reason);
/* Writes what is held. The first call makes the file, even if there is nothing. */
bool rejects_write(Context *cx, Rejects *rejects);
/* Sets *rows to what is held, or to NULL, and forgets it. */
bool rejects_take(Context *cx, Rejects *rejects, Batch **rows);
void rejects_forget(Rejects *rejects);
