/* What SQL may reach in a database that others send SQL to. Each check passes where there is no confinement.
 * SQL can make no links and move no folders, so what holds for a path when it is checked holds when it is opened. */
#pragma once

#include "engine/connection.h"

/* Whether SQL may read or write the path, and each file that it matches as a glob. Call it before any use of a path. */
bool confine_path(Context *cx, const Database *database, AstName path);
bool confine_variable(Context *cx, const Database *database, AstName variable);
bool confine_memory(Context *cx, const Database *database, size_t memory, Span span);
bool confine_threads(Context *cx, const Database *database, size_t threads, Span span);

/* Confines a scratch database as `model` is. */
bool confinement_copy(Context *cx, Database *database, const Database *model);
void confinement_free(Confinement *confinement); /* accepts NULL */
