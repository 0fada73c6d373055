/* Arrow's structs, lists and maps, which Weir reads as JSON. A map is an array of objects with a key and a value. */
#pragma once

#include "io/arrow_column.h"

/* Sets *field for any type, flat or nested. Builds in cx->arena. */
bool arrow_describe(Context *cx, const struct ArrowSchema *schema, ArrowField *field);
/* As arrow_column, for any such field. */
Column *arrow_read(Context *cx, const ArrowField *field, const struct ArrowArray *array, size_t first, size_t count,
                   Column *holder);
