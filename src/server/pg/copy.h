/* COPY … FROM STDIN and COPY … TO STDOUT, as text, CSV or binary. */
#pragma once

#include "server/pg/statement.h"

/* Gathers all the rows and pushes them as one, so a COPY that fails or is cancelled stores nothing. */
bool copy_in(Session *session, Prepared *prepared);
/* The portal may also hold a plain query, which is then sent as text. */
bool copy_out(Session *session, Portal *portal, bool adds_header);

/* Words the fault of the value that `place` names. */
bool check_value(Session *session, ValueFault fault, const char *place, size_t number);
