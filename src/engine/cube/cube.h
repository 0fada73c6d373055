/* A cube as a name: a relation whose `table` holds the cells, and which reads its table. */
#pragma once

#include "engine/input/binding.h"
#include "engine/table/edit.h"

/* Makes and fills the cells of a cube that has its declaration. */
bool cube_build(Context *cx, Edit *edit, Relation *cube);
/* Gives a cube the cells that are stored. */
bool cube_attach(Context *cx, const Store *store, Relation *cube, Table *cells);

/* Has the table's cubes follow the change. */
bool cubes_watch(Context *cx, TableChange *change);
/* Fills again those that were made while the change was under way, as it is when its rows come from a pipe. */
bool cubes_catch_up(Context *cx, TableChange *change);
/* What the planner may use in place of a stored table, at the same version. */
Cubes *cubes_offer(Context *cx, Binding *binding, const Relation *table);
