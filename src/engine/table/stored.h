/* A relation's stored table: how it is laid out, and how it is read. */
#pragma once

#include "engine/table/edit.h"
#include "plan/planner.h"
#include "store/scan.h"

/* Gives a table that has its schema an empty Table, laid out as its declaration says. */
bool stored_create(Context *cx, Edit *edit, Relation *relation);
/* Gives it a Table that exists, and that table's schema. */
bool stored_attach(Context *cx, Relation *relation, Table *table);
/* The rows with the partition's value after their own columns, where the table keeps that. */
Batch *stored_rows(Context *cx, const Relation *relation, const Batch *rows);

/* The same table, with a last, hidden column that holds each row's SCAN_ROW_ID. */
Relation *stored_with_row_ids(Context *cx, const Relation *relation);

/* Reads those columns of a version of it. With a `scan`, it skips the segments that its conjuncts rule out. */
Blocks *stored_open(Context *cx, const WeirConnection *connection, const Relation *relation, Version *version,
                    Columns columns, const Scan *scan, uint64_t *rows);
/* The same scan for threads that each read a range of its rows, of which there are spec->end. Builds in cx->arena. */
bool stored_plan_parts(Context *cx, const WeirConnection *connection, const Relation *relation, const Version *version,
                       Columns columns, const Scan *scan, ScanSpec *spec);
