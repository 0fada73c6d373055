/* The finite inputs of a job as rows that several threads can read, each from a place of its own. */
#pragma once

#include "engine/input/input.h"

/* Sets *replay, in cx->arena, or to NULL where the input can only be read once. It is good while the scan's own cursor
 * is open. */
bool input_replay(Context *cx, const Input *input, const Scan *scan, Meter *meter, Replay **replay);
