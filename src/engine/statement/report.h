/* SHOW, DESCRIBE and EXPLAIN: statements whose few rows are made at once. */
#pragma once

#include "engine/connection.h"

typedef struct Report {
    Arena arena;
    Schema schema;
    Batch *rows; /* NULL if there is none */
} Report;

/* `report` starts as {0}, and is to be freed after a failure too. */
bool report_make(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement,
                 Report *report);
/* Finds what report_make would refuse, without reading whole files or running anything, and gives its columns. */
bool report_check(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement,
                  Schema *schema);
void report_free(Report *report);
