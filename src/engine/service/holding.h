/* What a stream or view has now, for a SELECT and for a reader that joins later: a relation's rows at the last final
 * instant, or a stream's latest rows. */
#pragma once

#include "engine/service/bag.h"
#include "sql/ast.h"

enum { RETAINED_ROWS = 10000 };

/* A stream keeps the rows that are within all of these. */
typedef struct Retention {
    uint64_t rows, bytes;
    int64_t duration; /* before the watermark */
} Retention;

#define RETAIN_ALL ((Retention){UINT64_MAX, UINT64_MAX, TICK_MAX})

/* As the option `retain` says, which may be NULL. */
bool retention_of(Context *cx, const AstOption *option, Retention *retention);

typedef struct Holding {
    bool is_relation;
    Retention retention;
    Tick now; /* the instants before it are final */
    Bag alive;
    Batches recent;     /* from `head` on: a stream's rows, or a relation's changes that are not final */
    size_t head, loose; /* `loose` counts the small batches at the end */
    size_t fresh;       /* counts those at the end that may keep larger batches alive */
    uint64_t rows, bytes;
} Holding;

/* holding_free is safe after a failure, and on {0}. */
bool holding_init(Context *cx, Holding *holding, Schema schema, bool is_relation, Retention retention);
void holding_free(Holding *holding);

bool holding_add(Context *cx, Holding *holding, const Batch *rows);
bool holding_reach(Context *cx, Holding *holding, Tick now);

/* Appends what it has, in time order. A relation's rows come at the last final instant; `with_later` adds the changes
 * since. */
bool holding_list(Context *cx, const Holding *holding, bool with_later, Batches *rows);

bool holding_save(Context *cx, const Holding *holding, Image *image);
bool holding_restore(Context *cx, Holding *holding, ImageReader *reader);
