/* The names of a connection. A run holds on to those that it reads, so dropping or replacing one harms no run. */
#pragma once

#include "engine/input/intake.h"
#include "io/arrow_import.h"
#include "store/table.h"

/* A reader with the threads that it parses on. */
typedef struct OpenReader {
    Reader *reader;
    ThreadPool *pool;
} OpenReader;

/* Where the rows of a stream or a table are. */
typedef enum Home {
    HOME_NONE,   /* a view or a sink */
    HOME_FILE,   /* path, options; read anew by each run, unless it is a pipe */
    HOME_ARROW,  /* frame */
    HOME_STORED, /* table */
    HOME_PUSHED, /* live */
    HOME_TABLE,  /* a stream that replays the table that its declaration names */
} Home;

struct Relation {
    size_t references;
    Arena arena;
    Document *document; /* or NULL */
    AstName name;
    AstObject object;
    const AstStatement *declaration; /* or NULL */
    bool is_implied;                 /* by weir_input, until it is declared */
    bool was_read;
    bool has_row_ids;         /* as its last column */
    Definition kept;          /* its `sql` is NULL unless the database's folder has it */
    bool is_restored;         /* from there, and not declared since */
    const char *unusable;     /* why a restored definition has no meaning here, as with a zone that is gone; or NULL */
    Relation *input;          /* what weir_input gave for its name, which it hides; or NULL */
    List(const char *) reads; /* the names that it reads, which cannot be dropped before it */
    List(const char *) seen_columns; /* as they were when it was checked: for completion */

    Home home;
    Schema schema; /* with no fields where a file's columns are inferred */
    AstStream clauses;
    int64_t max_future; /* negative for the connection's */

    AstName path;
    FileOptions options;
    OpenReader pipe;
    bool is_consumed; /* a live pipe can be read by one run only */

    ArrowFrame *frame;
    bool is_in_order; /* the frame of a stream has no bad row and needs no sorting; then these two hold */
    Tick first, last;

    bool is_brokered; /* a connector pushes its rows */
    size_t row_bytes; /* about what one of those takes, lately */
    Tick watched_from,
        watched_until; /* on the steady clock: when its connector would have brought any row that waits */

    const struct CubeShape *shape; /* of a cube */
    Table *table;                  /* also of a cube */
    const Expr *partition;         /* or NULL; field i is column i + 1 */
    Live *live;                    /* also of a pipe that is being read */
    Intake intake;                 /* for pushed rows */
};

Relation *relation_new(Context *cx, Document *document, AstName name, AstObject object);
Relation *relation_retain(Relation *relation);
void relation_release(Relation *relation); /* accepts NULL */
void relations_free(Relations *relations);
bool relations_have(const Relations *relations, const Relation *relation);

static inline void relation_cleanup(Relation **relation) {
    relation_release(*relation);
}
#define AUTO_RELATION CLEANUP(relation_cleanup)

/* A path in FROM, which is named by that very path. */
static inline bool relation_is_bare(const Relation *relation) {
    return relation->path.text == relation->name.text;
}

const char *object_name(AstObject object);
/* Fails for one that is unusable. */
bool relation_check_usable(Context *cx, const Relation *relation, Span span);
bool relation_reads(const Relation *relation, const char *name);

Relation *relation_find(const WeirConnection *connection, const char *name);
/* The same, but an unknown name is an error. */
Relation *relation_get(Context *cx, const WeirConnection *connection, AstName name);
/* Gives the relation its name, which another may have had. */
bool relation_put(Context *cx, WeirConnection *connection, Relation *relation);
void relation_remove(WeirConnection *connection, const char *name);

/* Copies the visible columns. A bare NULL becomes TEXT. */
bool relation_set_schema(Context *cx, Relation *relation, Schema schema);
/* Makes it take pushed rows, once it has its schema, and its `table` if it is one. A stream gets its watermark. */
bool relation_take_pushes(Context *cx, Relation *relation);
/* The order of its rows as they come, in a new `live`. */
bool relation_go_live(Context *cx, Relation *relation, const Intake *intake);
int64_t relation_max_future(const WeirConnection *connection, const Relation *relation);
