/* PostgreSQL's settings that drivers read and set. A value that Weir would not honour is refused. */
#pragma once

#include "server/pg/session.h"

/* NULL past the last. */
const char *pg_setting_name(size_t index);
/* NULL if it is not one of these; it may then be the engine's. */
const char *pg_setting_get(const Session *session, const char *name);
/* The name is one of these. A NULL value is the default. */
bool pg_setting_set(Session *session, Scope scope, const char *name, const char *value);
/* From the start-up message: what cannot be honoured is passed over where the client is told the real value. */
bool pg_setting_offer(Session *session, const char *name, const char *value);
/* Puts them into effect, and tells the client of those that it keeps track of. */
void pg_settings_report(Session *session);
/* Those of that scope and of the narrower ones. Returns whether there was any. */
bool pg_settings_forget(Session *session, Scope from);
