/* The catalog as one statement sees it: each name and file that the planner asks for becomes an input. */
#pragma once

#include "engine/input/file.h"
#include "engine/service/channel.h"
#include "plan/planner.h"

typedef struct Input {
    Source source;
    Relation *relation; /* what the query names */
    Relation *holder;   /* what has the rows: the same, the table that it replays, or a copy of its file */
    const char *scope;  /* in which it was looked up */
    Version *version;   /* of HOME_STORED: pinned when the input is made */
    Reader *reader;     /* of HOME_FILE */
    Channel *channel;   /* if set, it is what a stream or view that runs elsewhere gives */
    bool is_shadowed;   /* by such an input, so it is only there to be described */
    OpenReader own;
    Timing timing;
    const char *time_name; /* of timing.column */
    bool is_described;     /* for the schema as it is now */

    /* While it is read: */
    Intake intake;
    Rejects rejects;
    Spool *rows;      /* a table that was decoded */
    Blocks *ordered;  /* a finite stream */
    Spool *sorted;    /* what that reads, if it is not merging */
    bool is_in_place; /* a finite stream that is read from its frame or its table, and not sorted */
    Live *live;
    Cursor *tap;
    WeirLink *link;  /* reads its broker */
    bool is_drained; /* a pipe has no row ready */
    bool has_ended;
} Input;

/* What the name of a stream or view stands for. Only a served database has the last two. */
typedef enum Reading {
    READING_DEFINITIONS, /* its definition, which the reader computes */
    READING_PRESENT,     /* the rows that it has now */
    READING_LIVE,        /* those that it gives from now on */
} Reading;

typedef struct Binding {
    Catalog catalog;
    WeirConnection *connection;
    Document *document;
    Arena arena; /* holds the inputs and the plans */
    List(Input *) inputs;
    Relations named;  /* all that was looked up, views too */
    Relations hidden; /* their cubes and copies */
    /* These may be set before planning: */
    Reading reading;
    const char *scope;         /* of the copies that stand for its files; or NULL */
    const Relation *producing; /* is computed, though it runs */
    Relation *draft;           /* is found by its name, though it is not in the catalog */
    const char *forbidden;     /* the view that is being made */
} Binding;

void binding_init(Binding *binding, WeirConnection *connection, Document *document);
void binding_free(Binding *binding);
#define AUTO_BINDING CLEANUP(binding_free)

/* Plans for the schemas as they are now, and may be called again after one has widened. */
Job *binding_plan(Context *cx, Binding *binding, const Request *requests, size_t count);
/* Infers the schemas of its files from all their rows. */
bool binding_survey(Context *cx, Binding *binding, bool *changed);

/* The input that reads the cells of a cube. */
Input *binding_add_cube(Context *cx, Binding *binding, Relation *cube);

bool binding_is_live(const Binding *binding);
/* Or a broker, whose rows come just as unasked. */
bool binding_reads_pipe(const Binding *binding);

/* Lets go of what reading gave an input. */
void input_unload(Input *input);
