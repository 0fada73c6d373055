/* Keeps a cube's cells true to its table, within the edit that changes the table. */
#pragma once

#include "engine/table/edit.h"
#include "plan/cube.h"

/* All of these outlive the edit. */
typedef struct Upkept {
    const char *name;
    const CubeShape *shape;
    Table *table, *cells;
} Upkept;

Watcher *upkeep_new(Context *cx, Edit *edit, Upkept cube);
/* Makes all of its cells anew, from the table as the edit has it. */
bool upkeep_fill(Context *cx, Edit *edit, Upkept cube);
