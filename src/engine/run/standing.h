/* Runs that no caller pulls: subscribed results, and sinks over pushed streams. Whoever moves an input serves them. */
#pragma once

#include "engine/run/run.h"

struct Standing {
    Run *run;
    /* Passes on all that is final, and sets *is_over once there will be no more. */
    bool (*serve)(Standing *standing, Context *cx, bool *is_over);
    /* Called once it has left the list; `failure` is NULL unless it failed. */
    void (*retire)(Standing *standing, const Error *failure);
    bool is_sinks;
};

/* Serves it at once. It is retired if this fails. */
bool standing_add(Context *cx, WeirConnection *connection, Standing *standing);
/* Takes it off the list, if it is there, and does not retire it. */
void standing_remove(WeirConnection *connection, const Standing *standing);
/* After a stream has moved: wakes those who wait, and serves all. One that fails stops no other. */
bool standing_serve(Context *cx, WeirConnection *connection);
/* Completes the files of the connection's standing sinks, as far as that can be done. */
void standing_stop_sinks(WeirConnection *connection);
