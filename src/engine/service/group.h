/* Streams that several servers share through the option `group`. In a server's own database they, and all that read
 * them, do not run. Each partition that it owns is a member: a database of its own (share.h) with copies of those
 * definitions. All of these need the database's lock. */
#pragma once

#include "engine/service/service.h"

/* The stream's group, or NULL. */
const char *group_of(const Relation *relation);
/* Whether it speaks for its group to the broker: the first by name does. */
bool group_is_led_by(const Database *database, const Relation *stream);

/* Of the options that say what a group's stream makes of its messages. */
uint64_t group_options_hash(const Relation *relation);

/* Refuses a stream, view or sink that a group cannot run. Sets *is_grouped if it is the group's. One that cannot be
 * planned at all passes, since that is told elsewhere. */
bool group_check(Context *cx, WeirConnection *connection, const AstStatement *statement, bool *is_grouped);

/* Adds what the members have of the relation. */
void group_add_figures(const Service *service, const Relation *relation, Figures *figures);
/* As link_status, for the first member whose link is in trouble. */
const char *group_link_status(Context *cx, const Service *service, const Relation *relation);
/* Appends the members' rejects to a tap of the database's own. */
bool group_add_rejects(Context *cx, const Service *service, Cursor *tap);

/* Without the lock, on the link's thread: stops its members. */
void group_leave(WeirLink *link);
