/* Bad rows on their way to the rejects file. They are held back until it is known that their input is not read again.
 */
#pragma once

#include "engine/connection.h"
#include "io/order_spool.h"
#include "io/reader.h"

typedef struct Rejects {
    WeirConnection *connection;
    Spool *rows; /* or NULL */
} Rejects;

static inline bool rejects_wanted(const Rejects *rejects) {
    return rejects->connection->settings.rejects != NULL;
}

/* A RejectRow, whose state is a Rejects. A line of 0 and a NULL text are written as NULL. */
bool rejects_add(void *state, Context *cx, const RowPlace *place, const char *reason);
/* Writes what is held. The first call makes the file, even if there is nothing. */
bool rejects_write(Context *cx, Rejects *rejects);
void rejects_forget(Rejects *rejects);
