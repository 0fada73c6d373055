/* The clauses of a statement as JSON, each with its place, for an editor that shows them as forms. */
#pragma once

#include "engine/outline/json.h"
#include "engine/outline/outline.h"

/* Starts an object with the members "from" and "to". */
void json_open_span(Json *json, const char *key, Span span);
/* Both write nothing for what has no place. */
void json_put_span(Json *json, const char *key, Span span);
void json_put_name(Json *json, const char *key, AstName name);

/* Adds members to the object of a part that was parsed. */
void json_put_forms(Json *json, const Part *part);
