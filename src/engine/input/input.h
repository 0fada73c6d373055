/* Reading the inputs of a job. A finite one is decoded and ordered whole before the job starts, so that a bad row
 * leaves no half answer, unless it is in memory and in order already. A pipe is read as the job asks for more. */
#pragma once

#include "engine/input/binding.h"
#include "engine/input/relay.h"

/* Gets a finite input ready for `needed` columns. With *widened set, its schema has changed, and nothing is loaded. */
bool input_load(Context *cx, WeirConnection *connection, Input *input, Columns needed, bool *widened);
/* The same for a live input. From here on a pipe belongs to this run. */
bool input_attach(Context *cx, Input *input, Columns needed);

/* Builds in cx->arena. The meter outlives the cursor. */
Cursor *input_open(Context *cx, Input *input, const Scan *scan, Meter *meter);

/* Adds what a live input waits for. */
bool input_plan_wait(Context *cx, const Input *input, Wait *wait);
/* Reads what a pipe has ready, or else lets the clock move the input. Never blocks. */
bool input_pump(Context *cx, WeirConnection *connection, Input *input);

/* Finds out whether the Arrow data of a stream can be read in place. */
bool input_probe_order(Context *cx, WeirConnection *connection, Input *input);
