/* Weir: SQL over event streams. docs/c-api.md is the guide to this header.
 *
 * Errors   A function that can fail returns a WeirStatus, and fills in the caller's WeirError, which may be NULL.
 *          A handle that it was to return is then NULL. The library never prints, exits or aborts.
 * Handles  Each is freed by its own function, which accepts NULL, in any order: a handle keeps alive what it needs.
 * Threads  Any thread may call any function. Calls on one database, and on the handles made from it, take turns;
 *          a call that waits for live input lets the others in meanwhile. One script, result or writer is used by
 *          one thread at a time. A callback runs on the thread of the call that caused it, and unless it says
 *          otherwise may call only weir_cancel and the weir_rows_ functions.
 * Text     is UTF-8. Arguments are copied. A returned string belongs to the handle that it came from.
 * Time     is in nanoseconds since 1970. */
#ifndef WEIR_H
#define WEIR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WEIR_VERSION "0.1.0"
#define WEIR_API __attribute__((visibility("default")))

/* The version of the library that is running. */
WEIR_API const char *weir_version(void);

/* ---- Errors ---- */

typedef enum WeirStatus {
    WEIR_OK,
    WEIR_ERROR_SYNTAX,    /* the text is not SQL */
    WEIR_ERROR_QUERY,     /* the SQL has no meaning: an unknown name, a wrong type */
    WEIR_ERROR_DATA,      /* a bad row, or an expression that fails on one */
    WEIR_ERROR_IO,        /* a file cannot be read or written */
    WEIR_ERROR_MEMORY,    /* past the budget, or out of memory */
    WEIR_ERROR_CANCELLED, /* stopped on request */
    WEIR_ERROR_USAGE,     /* a call or a setting is wrong */
    WEIR_ERROR_INTERNAL,  /* a fault in Weir */
    WEIR_ERROR_CLOSED,    /* whoever read the output has closed the pipe (seen only where SIGPIPE is ignored) */
} WeirStatus;

typedef struct WeirError {
    WeirStatus status;
    uint32_t line, column; /* in the SQL, from 1, in characters; 0 if it has no place there */
    char sqlstate[6];      /* the code that PostgreSQL would give, such as "42703" */
    char message[1024];    /* the cause; for a bad row, also its file, line and column */
    char hint[512];        /* the likely cure, or empty */
    char text[4096];       /* all of it for a terminal, from "error: " to a line end, with a caret under the place */
} WeirError;

/* ---- The Arrow C data and stream interfaces, whose layout is fixed by their specification ---- */

#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};
#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *out);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *out);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};
#endif

/* ---- Connections ---- */

typedef struct WeirConnection WeirConnection; /* names, settings and a memory budget */
typedef struct WeirScript WeirScript;         /* SQL text, run statement by statement */
typedef struct WeirQuery WeirQuery;           /* a checked statement that gives rows; it may run many times */
typedef struct WeirResult WeirResult;         /* one run of a query */
typedef struct WeirRows WeirRows;             /* some rows of a result */
typedef struct WeirWriter WeirWriter;         /* a CSV or JSON Lines output */

/* `directory` is the folder of a stored database, which is made if it is missing, or NULL for one in memory. */
WEIR_API WeirStatus weir_connect(const char *directory, WeirConnection **connection, WeirError *error);
WEIR_API void weir_disconnect(WeirConnection *connection);
/* The first to change a stored database is its only writer until its last handle is freed, or until this call.
 * It does nothing to a database that is served, or while a change is under way. */
WEIR_API WeirStatus weir_stop_writing(WeirConnection *connection, WeirError *error);

/* As `SET name = 'value'`. docs/c-api.md lists the settings, such as memory, threads and rejects. */
WEIR_API WeirStatus weir_set(WeirConnection *connection, const char *name, const char *value, WeirError *error);

/* How many rows have gone to the rejects file. */
WEIR_API uint64_t weir_reject_count(WeirConnection *connection);

/* Makes whatever runs or waits on the connection fail with WEIR_ERROR_CANCELLED, as does all later work until
 * weir_resume. Neither waits for its turn, and a signal handler may call both. */
WEIR_API void weir_cancel(WeirConnection *connection);
WEIR_API void weir_resume(WeirConnection *connection);

typedef struct WeirProgress {
    const char *stage; /* "reading", "running" or "waiting" */
    double fraction;   /* of that stage, from 0 to 1; negative when it has no known end */
    uint64_t rows;     /* read in that stage */
} WeirProgress;

/* Returns false to cancel the call in progress, and only that call. */
typedef bool WeirProgressCallback(void *user, const WeirProgress *progress);

/* Calls `callback` about ten times a second during long work, and when a signal interrupts a wait. NULL removes it. */
WEIR_API void weir_on_progress(WeirConnection *connection, WeirProgressCallback *callback, void *user);

/* ---- Inputs ---- */

/* As `--input NAME=PATH`: the path ("-" is standard input) feeds the stream or table that is later declared with
 * that name, in place of its FROM. If none is declared, it is a stream. */
WEIR_API WeirStatus weir_input(WeirConnection *connection, const char *name, const char *path, WeirError *error);

/* These read `stream` to its end and release it, also on failure. They keep its arrays by reference, so their
 * memory must not change while the name stands. They replace an earlier stream or table of that name.
 * `event_time` and `until` are each a column's name, an SQL expression or NULL. The rows may be in any order. */
WEIR_API WeirStatus weir_arrow_stream(WeirConnection *connection, const char *name, struct ArrowArrayStream *stream,
                                      const char *event_time, const char *until, WeirError *error);
WEIR_API WeirStatus weir_arrow_table(WeirConnection *connection, const char *name, struct ArrowArrayStream *stream,
                                     WeirError *error);

/* ---- Scripts ---- */

typedef enum WeirScriptFlags {
    /* A script with no query and no sink ends by giving its last view as a query. */
    WEIR_SCRIPT_LAST_VIEW = 1,
    /* Only the script's own INSERTs push rows. A query then ends with the rows inserted before it, and a sink ends
     * with the script, where otherwise both would wait for more. */
    WEIR_SCRIPT_NO_PUSHES = 2,
    /* Declares names and checks every statement, but changes no rows, writes no file and gives no query. */
    WEIR_SCRIPT_CHECK = 4,
    /* For a script that runs at each start. Where its CREATE finds the stream there already, or the table with rows,
     * its INSERTs and COPYs into that are passed over, unless it has deleted from it first. */
    WEIR_SCRIPT_FILL_ONCE = 8,
} WeirScriptFlags;

/* Parses the whole text, so that nothing runs if any of it is not SQL. Errors call it `name`, which may be NULL.
 * `flags` is 0 or some WeirScriptFlags. */
WEIR_API WeirStatus weir_script_new(WeirConnection *connection, const char *name, const char *sql, size_t length,
                                    unsigned flags, WeirScript **script, WeirError *error);
/* Runs statements up to the next one that gives rows (a query, SHOW, DESCRIBE or EXPLAIN), and returns that one
 * for the caller to run and free. *query is NULL when the script has ended and its sinks have run. */
WEIR_API WeirStatus weir_script_next(WeirScript *script, WeirQuery **query, WeirError *error);

typedef struct WeirStep {
    /* "SELECT", "INSERT", "CREATE VIEW", …; NULL when the script has ended and its sinks have run. */
    const char *command;
    size_t offset, length; /* of the statement in the script, in bytes */
    uint64_t rows;         /* that it changed */
    WeirQuery *query;      /* if it gives rows: for the caller to run and free */
} WeirStep;

/* Runs just the next statement. If that fails, `step` still says which it was. */
WEIR_API WeirStatus weir_script_step(WeirScript *script, WeirStep *step, WeirError *error);
WEIR_API void weir_script_free(WeirScript *script);

/* Runs a script to its end. Its queries are checked, and not run. */
WEIR_API WeirStatus weir_execute(WeirConnection *connection, const char *sql, WeirError *error);
/* Runs a script whose last statement, and no other, gives rows, and returns that statement. */
WEIR_API WeirStatus weir_prepare(WeirConnection *connection, const char *sql, WeirQuery **query, WeirError *error);

/* For a shell: whether the text ends with a semicolon outside quotes and comments. */
WEIR_API bool weir_sql_is_complete(const char *sql, size_t length);

typedef enum WeirTokenKind {
    WEIR_TOKEN_END,
    WEIR_TOKEN_WORD,
    WEIR_TOKEN_QUOTED, /* a name in double quotes */
    WEIR_TOKEN_STRING,
    WEIR_TOKEN_NUMBER,
    WEIR_TOKEN_SYMBOL,
    WEIR_TOKEN_PARAMETER,
    WEIR_TOKEN_UNCLOSED, /* a quote or comment that runs to the end of the text */
} WeirTokenKind;

typedef struct WeirToken {
    WeirTokenKind kind;
    size_t offset, length; /* in bytes */
} WeirToken;

/* The first token at or after the byte `from`, past any spaces and comments. */
WEIR_API WeirToken weir_sql_token(const char *sql, size_t length, size_t from);

typedef enum WeirWord { WEIR_WORD_KEYWORD, WEIR_WORD_FUNCTION, WEIR_WORD_RELATION, WEIR_WORD_COLUMN } WeirWord;
typedef void WeirWordCallback(void *user, const char *word, WeirWord kind);

/* For completion: gives each known word that starts with `prefix`, in any letter case. A word may come twice. */
WEIR_API void weir_complete(WeirConnection *connection, const char *prefix, WeirWordCallback *callback, void *user);

/* ---- Queries and results ---- */

typedef enum WeirType {
    WEIR_TYPE_NULL,
    WEIR_TYPE_BOOLEAN,
    WEIR_TYPE_TINYINT,
    WEIR_TYPE_SMALLINT,
    WEIR_TYPE_INTEGER,
    WEIR_TYPE_BIGINT,
    WEIR_TYPE_REAL,
    WEIR_TYPE_DOUBLE,
    WEIR_TYPE_DECIMAL,
    WEIR_TYPE_TEXT,
    WEIR_TYPE_DATE,
    WEIR_TYPE_TIME,
    WEIR_TYPE_TIMESTAMP,
    WEIR_TYPE_INTERVAL,
    WEIR_TYPE_JSON,
} WeirType;

typedef struct WeirColumn {
    const char *name;
    WeirType type;
    unsigned precision, scale; /* of a DECIMAL */
} WeirColumn;

typedef struct WeirInterval {
    int64_t months, nanoseconds;
} WeirInterval;

/* Whether it reads a pipe or pushed rows, so that its rows should be shown as they come. */
WEIR_API bool weir_query_is_live(const WeirQuery *query);
/* Whether it is an EXPLAIN: one TEXT column whose rows are lines, best printed as they are. */
WEIR_API bool weir_query_is_text(const WeirQuery *query);
WEIR_API void weir_query_free(WeirQuery *query);

/* Starts a run, on the names as they stand now. Finite files are read here, so a bad row fails this call, and the
 * types of their columns are settled. */
WEIR_API WeirStatus weir_query_run(WeirQuery *query, WeirResult **result, WeirError *error);
WEIR_API void weir_result_free(WeirResult *result);

WEIR_API size_t weir_result_column_count(const WeirResult *result);
WEIR_API const char *weir_result_column_name(const WeirResult *result, size_t column);
WEIR_API WeirType weir_result_column_type(const WeirResult *result, size_t column);
WEIR_API WeirColumn weir_result_column(const WeirResult *result, size_t column);
/* As in SQL: "DECIMAL(10,2)". */
WEIR_API const char *weir_result_column_type_name(const WeirResult *result, size_t column);

#define WEIR_FOREVER (-1)

/* Gives the next rows, which are valid until the next call on the result. It waits for a live input for at most
 * `timeout_ms`, which may be 0 or WEIR_FOREVER. *rows is NULL when none came in that time, and at the end.
 * After a failure, every later call gives the same error. */
WEIR_API WeirStatus weir_result_next(WeirResult *result, int timeout_ms, WeirRows **rows, WeirError *error);
WEIR_API bool weir_result_is_done(const WeirResult *result);

/* Turns the rest of the result into an Arrow stream, which owns it from then on, also on failure. The stream waits
 * for a live input. Its arrays outlive every handle, and any thread may release them. */
WEIR_API WeirStatus weir_result_to_arrow(WeirResult *result, struct ArrowArrayStream *stream, WeirError *error);
/* Why such a stream failed, or NULL if it has not. It is valid until the stream is released. */
WEIR_API const WeirError *weir_arrow_error(const struct ArrowArrayStream *stream);

WEIR_API size_t weir_rows_count(const WeirRows *rows);
WEIR_API size_t weir_rows_column_count(const WeirRows *rows);
WEIR_API bool weir_rows_is_null(const WeirRows *rows, size_t row, size_t column);
/* A BOOLEAN or an integer; a DATE in days since 1970; a TIME or TIMESTAMP in nanoseconds. Otherwise 0. */
WEIR_API int64_t weir_rows_int(const WeirRows *rows, size_t row, size_t column);
/* Any number. Otherwise 0. */
WEIR_API double weir_rows_double(const WeirRows *rows, size_t row, size_t column);
/* An INTERVAL. Otherwise zero. */
WEIR_API WeirInterval weir_rows_interval(const WeirRows *rows, size_t row, size_t column);
/* Any value as text, unquoted and with no NUL at its end; NULL for NULL. It is valid until this is next called. */
WEIR_API const char *weir_rows_text(WeirRows *rows, size_t row, size_t column, size_t *length);
/* The rows as JSON Lines, one line for each. It is valid until this or weir_rows_text is next called. */
WEIR_API WeirStatus weir_rows_to_json(WeirRows *rows, const char **text, size_t *length, WeirError *error);
/* The rows as an Arrow record batch, which the caller releases. Either of `schema` and `array` may be NULL. */
WEIR_API WeirStatus weir_rows_to_arrow(const WeirRows *rows, struct ArrowSchema *schema, struct ArrowArray *array,
                                       WeirError *error);

/* ---- Writing results ---- */

/* `format` is "csv", "tsv", "jsonl", or NULL to go by the path's ending, else CSV. A path may end in .gz or .zst.
 * The file appears whole at weir_writer_commit, or not at all; but rows from a live input appear as they come. */
WEIR_API WeirStatus weir_writer_to_path(WeirConnection *connection, const char *path, const char *format,
                                        WeirWriter **writer, WeirError *error);
/* The descriptor stays the caller's. */
WEIR_API WeirStatus weir_writer_to_descriptor(WeirConnection *connection, int descriptor, const char *format,
                                              WeirWriter **writer, WeirError *error);
/* Writes the rest of a result, with its header. Rows from a live input leave as soon as they are final. */
WEIR_API WeirStatus weir_writer_write(WeirWriter *writer, WeirResult *result, WeirError *error);
WEIR_API WeirStatus weir_writer_commit(WeirWriter *writer, WeirError *error);
/* Discards a file that was not committed. */
WEIR_API void weir_writer_free(WeirWriter *writer);

/* ---- Pushing rows ----
 *
 * A stream declared with no FROM takes pushed rows, and so does a table. A push to a stream is taken whole or
 * refused whole, unless there is a rejects file. Rows go to every run that reads the stream. While no run does, they
 * are kept, and later runs start with them. */

typedef struct WeirValue {
    WeirType type; /* NULL, BOOLEAN, BIGINT, DOUBLE, TEXT, DATE, TIME or TIMESTAMP; it is cast to the column's */
    union {
        int64_t integer; /* as weir_rows_int gives it */
        double real;
        const char *text; /* ends with a NUL */
    };
} WeirValue;

/* `values` holds `row_count` rows, one after another, of one value for each of `column_count` declared columns. */
WEIR_API WeirStatus weir_push_rows(WeirConnection *connection, const char *name, const WeirValue *values,
                                   size_t row_count, size_t column_count, WeirError *error);
/* Pushes one record batch, and releases `array`, also on failure. Columns match by name, and are cast. */
WEIR_API WeirStatus weir_push_arrow(WeirConnection *connection, const char *name, const struct ArrowSchema *schema,
                                    struct ArrowArray *array, WeirError *error);

typedef struct WeirTextOption {
    const char *name, *value;
} WeirTextOption;

/* Rows as a file would hold them. Every member after `length` may be zero. */
typedef struct WeirText {
    const char *bytes;
    size_t length;
    const char *format; /* "csv", "tsv", "jsonl", or "text" for that of PostgreSQL's COPY; else told from the bytes */
    bool is_copy; /* CSV is as PostgreSQL's COPY has it: columns go by position, and nothing is told from the bytes */
    const WeirTextOption *options; /* as in COPY … WITH (…): header, delimiter, null, time_zone and so on */
    size_t option_count;
    const char *const *columns; /* those that the text holds, in its order; the others are NULL */
    size_t column_count;
    const char *label; /* what errors call the text */
    const char *key;   /* for a stream of a served database: a later push with the same key changes nothing */
} WeirText;

typedef struct WeirPushed {
    uint64_t rows;  /* that the text holds */
    bool is_repeat; /* its key had been seen */
} WeirPushed;

/* Pushes all of the rows, or none if one is malformed. Other calls go on while it decodes. `pushed` may be NULL. */
WEIR_API WeirStatus weir_push_text(WeirConnection *connection, const char *name, const WeirText *text,
                                   WeirPushed *pushed, WeirError *error);

/* As `ADVANCE name TO time`: promises that no later row is before `time`. */
WEIR_API WeirStatus weir_advance(WeirConnection *connection, const char *name, int64_t time, WeirError *error);
/* As `FLUSH`: moves every stream just past its newest event. */
WEIR_API WeirStatus weir_flush(WeirConnection *connection, WeirError *error);
/* Ends a stream, as the end of a pipe does: time runs out, and every window closes. */
WEIR_API WeirStatus weir_end(WeirConnection *connection, const char *name, WeirError *error);

/* Takes rows that are valid during the call, or NULL once at the end. Returns false to stop the run. */
typedef bool WeirRowsCallback(void *user, WeirRows *rows);

/* Hands the rest of a result to `callback`: now what is final now, and later from within each push, advance, flush,
 * end and weir_poll that makes more of it final. If the run fails, so does that call. Freeing the result stops it. */
WEIR_API WeirStatus weir_result_subscribe(WeirResult *result, WeirRowsCallback *callback, void *user, WeirError *error);
/* Serves subscribers and sinks whose input moves by itself (a pipe, IDLE or ARRIVAL), for `timeout_ms` or until
 * all have ended. */
WEIR_API WeirStatus weir_poll(WeirConnection *connection, int timeout_ms, WeirError *error);

/* ---- Statements with parameters ----
 *
 * One statement, which may run many times. $1, $2, … stand for values, which are never read as SQL. */

typedef struct WeirStatement WeirStatement;

typedef enum WeirStatementKind {
    WEIR_STATEMENT_ACTION,   /* CREATE, DROP, SET, ADVANCE, FLUSH */
    WEIR_STATEMENT_CHANGE,   /* counts its rows: INSERT, UPDATE, DELETE, and COPY with a path */
    WEIR_STATEMENT_QUERY,    /* gives rows: a query, SUBSCRIBE, SHOW, DESCRIBE, EXPLAIN */
    WEIR_STATEMENT_COPY_OUT, /* COPY … TO STDOUT: gives rows, which the caller writes as its options say */
    WEIR_STATEMENT_COPY_IN,  /* COPY … FROM STDIN: is not run; the caller pushes its columns to its target */
} WeirStatementKind;

/* Parses it. Names are looked up each time that it is described or run. */
WEIR_API WeirStatus weir_statement_new(WeirConnection *connection, const char *sql, size_t length,
                                       WeirStatement **statement, WeirError *error);
WEIR_API void weir_statement_free(WeirStatement *statement);

WEIR_API WeirStatementKind weir_statement_kind(const WeirStatement *statement);
/* "SELECT", "INSERT", "CREATE VIEW", … */
WEIR_API const char *weir_statement_command(const WeirStatement *statement);
/* The name that it makes, drops, changes or copies, or NULL. */
WEIR_API const char *weir_statement_target(const WeirStatement *statement);
/* The name of its index-th option, or NULL past the last. */
WEIR_API const char *weir_statement_option(const WeirStatement *statement, size_t index, const char **value);

/* The highest n of its $n. The two functions after this count from 0. */
WEIR_API size_t weir_statement_parameter_count(const WeirStatement *statement);
/* WEIR_TYPE_NULL until it is set or inferred. A TEXT value is then read as a quoted literal is, by its use. */
WEIR_API WeirType weir_statement_parameter_type(const WeirStatement *statement, size_t index);
WEIR_API void weir_statement_set_parameter_type(WeirStatement *statement, size_t index, WeirType type);

/* Runs nothing. Gives each parameter with no type the one that its use asks for, else TEXT, and lists the columns
 * that the statement gives or that COPY FROM STDIN takes. They are valid until it is next described. */
WEIR_API WeirStatus weir_statement_describe(WeirStatement *statement, const WeirColumn **columns, size_t *count,
                                            WeirError *error);
/* Runs it with one value for each parameter, which is cast to that parameter's type. *rows is how many it changed.
 * One that gives rows sets *query, for the caller to run and free. */
WEIR_API WeirStatus weir_statement_run(WeirStatement *statement, const WeirValue *values, size_t count, uint64_t *rows,
                                       WeirQuery **query, WeirError *error);

/* ---- Several machines ----
 *
 * A query splits if its inputs can be shared out among separate runs whose rows, taken together, are its own. Each run
 * must get its rows in their source's order. A query that does not split can still run as stages, which pass blocks of
 * bytes to each other by any means that the caller has. */

typedef enum WeirSplitRole {
    WEIR_SPLIT_BROADCAST, /* every run gets all the rows of this table */
    WEIR_SPLIT_ANYHOW,    /* each row goes to any one run */
    WEIR_SPLIT_BY_KEY,    /* rows whose keys are equal, as GROUP BY has it, go to the same run from whichever input */
} WeirSplitRole;

typedef struct WeirSplitInput {
    const char *name;
    WeirSplitRole role;
    const char *const *keys; /* with WEIR_SPLIT_BY_KEY, its column in each of the split's keys */
} WeirSplitInput;

typedef struct WeirStage {
    const char *text; /* for people */
    /* The input that it reads, with one task for each piece of it; or NULL if it has one task for each part, which
     * takes the blocks of the stages whose reader it is. */
    const char *source;
    const bool *reads; /* for each column of that input: whether its values are needed */
    size_t column_count;
    size_t reader;     /* the stage that takes its blocks, which comes before it; stage 0 gives the result instead */
    bool is_single;    /* it has only one part */
    bool is_broadcast; /* it deals to one part, and every part of its reader takes those blocks */
} WeirStage;

typedef struct WeirSplit {
    const char *text;   /* as EXPLAIN says it */
    const char *reason; /* why it does not split, and then it lists no inputs; or NULL */
    const WeirSplitInput *inputs;
    size_t input_count;
    size_t key_count;        /* any one key will do, and so will any several together */
    bool reads_horizon;      /* each run then needs weir_query_set_horizon */
    const WeirStage *stages; /* none for a live query */
    size_t stage_count;
    int64_t now; /* what now() gave when it was planned */
} WeirSplit;

/* Reads no rows. The answer belongs to the query. */
WEIR_API WeirStatus weir_query_split(WeirQuery *query, const WeirSplit **split, WeirError *error);
/* Makes its later runs behave as if their streams also had a first event at `first` and a horizon at `last`. */
WEIR_API WeirStatus weir_query_set_horizon(WeirQuery *query, int64_t first, int64_t last, WeirError *error);

typedef struct WeirTask WeirTask; /* one run of one stage; stages tell each other the horizon */

typedef struct WeirTaskSpec {
    size_t stage;
    size_t parts;    /* that it deals its rows to */
    uint64_t number; /* rows that may go anywhere go to this part, modulo `parts` */
    int64_t now;     /* the split's */
} WeirTaskSpec;

typedef struct WeirBlock {
    size_t part;
    const void *bytes; /* NULL at the end */
    size_t size;
} WeirBlock;

/* On a connection with the same settings, names and columns as the one that split the query, where the stage's source
 * holds the task's piece. No other input's rows are read. */
WEIR_API WeirStatus weir_task_new(WeirQuery *query, const WeirTaskSpec *spec, WeirTask **task, WeirError *error);
/* The blocks of each stage must come task by task in the order of the pieces or parts, and as each task gave them.
 * Those that outgrow the budget wait on disk. */
WEIR_API WeirStatus weir_task_add(WeirTask *task, const void *bytes, size_t size, WeirError *error);
/* Once all are added: the next block, which is valid until the next call; or for stage 0, the result. */
WEIR_API WeirStatus weir_task_next(WeirTask *task, WeirBlock *block, WeirError *error);
WEIR_API WeirStatus weir_task_result(WeirTask *task, WeirResult **result, WeirError *error);
WEIR_API void weir_task_free(WeirTask *task);

/* ---- Serving ----
 *
 * A served database keeps its views and sinks running on threads of its own, and logs every push before the call
 * returns. A SELECT then reads what holds now, and ends; SUBSCRIBE is a live query that runs until it is cancelled. */

/* Takes one line for the operator, with no line end and no secret in it. Any thread may call it. */
typedef void WeirLogCallback(void *user, const char *line);

/* Restores the last checkpoint of a stored database, replays its log, and starts its connectors. `log` may be NULL. */
WEIR_API WeirStatus weir_serve(WeirConnection *connection, WeirLogCallback *log, void *user, WeirError *error);
/* Stops the connectors, writes a last checkpoint, and ends all subscriptions. Later pushes are refused. */
WEIR_API WeirStatus weir_serve_stop(WeirConnection *connection, WeirError *error);

typedef struct WeirConfinement {
    const char *folder;        /* SQL reaches only regular files under it, with symbolic links resolved */
    const char *const *hidden; /* files and folders that it never reaches, even there */
    size_t hidden_count;
    const char *const *variables; /* those that env('NAME') may read, besides any that start with WEIR_SECRET_ */
    size_t variable_count;
} WeirConfinement;

/* For a database that others send SQL to. It holds for all its connections, and nothing undoes it. SET can then not
 * raise `memory` or `threads` above what this connection has now. */
WEIR_API WeirStatus weir_confine(WeirConnection *connection, const WeirConfinement *confinement, WeirError *error);

/* Copies SQL, a URL or a message with *** in place of its secrets: the literal values of options named like a password,
 * token or key, and the credentials and query values of URLs. `out` is filled, and the length given, as by snprintf. */
WEIR_API size_t weir_redact(const char *text, size_t length, char *out, size_t capacity);

/* While it is on, this connection's pushes return before they are on the disk, so that many can share one wait.
 * weir_sync is that wait: only then are they safe, and only then do others see them. */
WEIR_API void weir_defer_sync(WeirConnection *connection, bool defers);
WEIR_API WeirStatus weir_sync(WeirConnection *connection, WeirError *error);

/* Another connection to the same database, with its own cancel flag and a copy of the settings: one for each client. */
WEIR_API WeirStatus weir_connect_again(WeirConnection *connection, WeirConnection **other, WeirError *error);

/* ---- Connectors ----
 *
 * A connector carries the messages of the streams and sinks whose URL has its scheme. Each of those is a link, with a
 * thread of its own, on which Weir calls `read` or `write`. Weir turns messages into rows and back, stores how far a
 * link has come, and calls again after a failure. Only that thread may use the link. A function on a link that
 * returns false has failed, or the link is to stop: the connector then cleans up and returns false too. */

typedef struct WeirLink WeirLink;

typedef enum WeirOptionFlags {
    WEIR_OPTION_IN = 1,        /* streams take it */
    WEIR_OPTION_OUT = 2,       /* sinks take it */
    WEIR_OPTION_SECRET = 4,    /* its value is never shown */
    WEIR_OPTION_FILE = 8,      /* a file to read, which weir_confine applies to */
    WEIR_OPTION_COUNT = 16,    /* a whole number above 0, or a size such as 4MB */
    WEIR_OPTION_DURATION = 32, /* given as a number of milliseconds */
} WeirOptionFlags;

typedef struct WeirOption {
    const char *name;
    unsigned flags;
    const char *choices; /* its values, as in "true, false"; or NULL for any */
} WeirOption;

typedef struct WeirConnector {
    const char *scheme;
    const WeirOption *options; /* ends with one that has no name */
    bool has_topics;           /* a stream's column `topic` is the message's topic */
    bool has_keys;             /* a sink takes the option `key`, and a stream may have columns such as SCHEME_key */
    bool has_history;          /* a new stream gets old messages too, unless its option `start_at` is 'latest' */
    bool has_groups;           /* a stream takes the option `group`, and those that go with it */
    bool wants_ids;            /* a sink's messages have ids */
    /* Checks the URL and options of a statement, on its thread, and touches no network. */
    bool (*check)(WeirLink *link);
    /* Each connects, and works until it fails or is to stop. `read` returns true if the source has ended. One of the
     * two may be NULL. */
    bool (*read)(WeirLink *link);
    bool (*write)(WeirLink *link);
} WeirConnector;

/* The connector is not copied, and must outlive the database. */
WEIR_API WeirStatus weir_register_connector(WeirConnection *connection, const WeirConnector *connector,
                                            WeirError *error);

typedef struct WeirLinkFacts {
    const char *url;
    const char *id; /* 16 hexadecimal digits; in a served database they outlast a restart */
    bool is_sink;
    bool is_served;
    bool has_key;           /* the option `key` is given, so a message with none has NULL in that column */
    const char *media_type; /* of a sink's messages */
    uint64_t last_position; /* a sink has delivered none after this one before, unless a copy of its database did */
    /* In a served database, for a stream with the option `group`: */
    const char *group;      /* is set if the link only takes part in the group, through weir_link_own */
    size_t partition_count; /* is set if the link works for one partition: it reads that alone, as partition 0 */
    size_t partition;
} WeirLinkFacts;

WEIR_API const WeirLinkFacts *weir_link_facts(const WeirLink *link);
/* The value of one of the connector's options, or `fallback`. A choice comes as it is spelt in `choices`. */
WEIR_API const char *weir_link_option(const WeirLink *link, const char *name, const char *fallback);
/* Look at this several times a second. */
WEIR_API bool weir_link_is_stopping(const WeirLink *link);
/* Whether it stops for good, so that the other side may forget it. */
WEIR_API bool weir_link_is_over(const WeirLink *link);

typedef enum WeirTrouble {
    WEIR_TROUBLE_PASSING, /* it is tried again, with growing pauses */
    WEIR_TROUBLE_REFUSAL, /* someone must act: a served database tries again, and any other stops at once */
    WEIR_TROUBLE_FINAL,   /* to go on would lose or repeat rows */
} WeirTrouble;

/* Says why the connector is about to return false, and returns false. `hint` may be NULL. */
WEIR_API bool weir_link_fail(WeirLink *link, WeirTrouble trouble, const char *hint, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
/* For a connector that tries again by itself after weir_link_fail: shows the trouble, and pauses. */
WEIR_API bool weir_link_retry(WeirLink *link, int64_t at_least_ms);
/* Says that the other side answers. */
WEIR_API void weir_link_ready(WeirLink *link);

typedef struct WeirMessage {
    const char *data; /* NULL for a tombstone */
    size_t size;
    const char *key; /* or NULL */
    size_t key_size;
    uint64_t id;       /* out; unique within a position, and the same after a crash */
    const char *topic; /* in */
    int64_t offset;    /* in; negative for none */
    int64_t time;      /* in; milliseconds since 1970, or negative for none */
    const char *fault; /* in; if not NULL, this stands for messages that cannot be had, and says why */
} WeirMessage;

#define WEIR_OFFSET_NONE (-1)
#define WEIR_OFFSET_END INT64_MAX

/* Where reading goes on. It is stored together with the rows before it. */
typedef struct WeirBookmark {
    int64_t offset; /* WEIR_OFFSET_NONE at first; WEIR_OFFSET_END ends the partition */
    uint64_t seal;  /* for the connector's own use */
} WeirBookmark;

typedef struct WeirArrival {
    size_t partition;
    const WeirMessage *messages; /* may be none */
    size_t count;
    WeirBookmark bookmark;
    bool is_caught_up; /* no more are waiting, so IDLE may move this partition */
    /* For a link of one partition: whether the text of a row's key belongs there. Any other row is a bad one. */
    bool (*is_own_key)(void *user, const char *key, size_t size);
    /* With has_keys: the value of a message's header of that name, in any letter case; or NULL. */
    const char *(*header)(void *user, size_t message, const char *name, size_t *size);
    void *user;
} WeirArrival;

/* Each partition has a watermark. There is one at first, and none is ever taken away. */
WEIR_API size_t weir_link_partitions(WeirLink *link);
WEIR_API bool weir_link_add_partitions(WeirLink *link, size_t total);
WEIR_API WeirBookmark weir_link_bookmark(WeirLink *link, size_t partition);
/* Whether to leave the partition's messages with the broker for now, since rows wait for others or for a reader. */
WEIR_API bool weir_link_is_ahead(WeirLink *link, size_t partition);
WEIR_API bool weir_link_push(WeirLink *link, const WeirArrival *arrival);
/* Waits until all that was pushed is on disk. */
WEIR_API bool weir_link_sync(WeirLink *link);

typedef struct WeirAssignment {
    const size_t *partitions;
    int64_t *offsets; /* receives how far the checkpoint of each has come, or WEIR_OFFSET_NONE */
    size_t count;
    size_t total; /* that the topic has */
} WeirAssignment;

/* Names the group's folder of checkpoints: the same on every server that shares it. */
WEIR_API bool weir_link_group_id(WeirLink *link, size_t total, char *id, size_t size);
/* Runs those partitions, and no others. Call it several times a second. They stop when `read` returns. */
WEIR_API bool weir_link_own(WeirLink *link, const WeirAssignment *assignment);

/* Some of the messages at one position. After a crash a position has the same rows, perhaps in another order. */
typedef struct WeirParcel {
    uint64_t position; /* never falls; 0 if no parcel came in time */
    bool is_last;      /* of its position; if not, the next is ready */
    const WeirMessage *messages;
    size_t count;
} WeirParcel;

/* The parcel is valid until the next call. It may return early with none. */
WEIR_API bool weir_link_next(WeirLink *link, int timeout_ms, WeirParcel *parcel);
/* Starts again at the first position that is not delivered, as each call of `write` does. */
WEIR_API void weir_link_rewind(WeirLink *link);
/* Lets go of the parcels up to `position`. */
WEIR_API bool weir_link_delivered(WeirLink *link, uint64_t position);
/* Treats a message that the other side will never take as a bad row. */
WEIR_API bool weir_link_reject(WeirLink *link, const WeirMessage *message, const char *reason);

/* ---- Drafts ----
 *
 * For an editor of a database's definitions. A draft is a script of at most 1 MiB that says what the database should
 * hold. It is tried out in a scratch database, with the same limits and confinement, where no sink or connector starts.
 * Each answer is the caller's, for weir_draft_free, and has *** in the place of secrets. docs/studio.md has the JSON.
 */

/* The definitions as a script. It keeps the comments and order of `earlier`, which may be empty, where that still
 * holds. */
WEIR_API WeirStatus weir_draft_script(WeirConnection *connection, const char *earlier, size_t length, char **script,
                                      WeirError *error);
/* Each statement's clauses, columns and error, with their places; and what applying the draft would change. */
WEIR_API WeirStatus weir_draft_outline(WeirConnection *connection, const char *sql, size_t length, char **json,
                                       WeirError *error);
/* The lifetimes of the rows that one statement, counted from 0, reads and gives. It runs on the database's latest rows,
 * those that applying would insert, and those of every INSERT from the statement `first_sample` on. */
WEIR_API WeirStatus weir_draft_preview(WeirConnection *connection, const char *sql, size_t length, size_t statement,
                                       size_t first_sample, char **json, WeirError *error);
/* Creates, replaces and drops until the database is as the draft says. A *** keeps the secret that it hides. It does
 * nothing if the draft has an error, or if `fingerprint` is neither NULL nor what the outline would give now. */
WEIR_API WeirStatus weir_draft_apply(WeirConnection *connection, const char *sql, size_t length,
                                     const char *fingerprint, char **shown, WeirError *error);
WEIR_API void weir_draft_free(char *answer);

#ifdef __cplusplus
}
#endif

#endif
