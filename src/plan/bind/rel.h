/* A query's result while it is being bound: a plan, the names of its columns, and the hidden columns that ride
 * along with them. GROUP APPLY and correlated subqueries have no operators of their own. Their keys are hidden
 * columns, which every join, aggregate, partition and top-k that is built over a Rel takes into account. */
#pragma once

#include "plan/build.h"

enum { RANK_PSEUDO = -1, RANK_PLAIN, RANK_SHADOWING, RANK_JOINED };

typedef struct Name {
    const char *qualifier, *text;
    Expr *column;
    int rank;        /* of several that match, the highest is meant */
    bool is_hidden;  /* left out of `*` */
    bool is_merged;  /* by USING: only its qualifier still reaches it */
    bool is_literal; /* a quoted select item, which takes the type of the other side of a UNION */
} Name;

typedef List(Name) Names;

/* One key of a GROUP APPLY or of a correlation, whichever column holds it at the moment. */
typedef struct KeyRole {
    const char *name;      /* by which a branch may read it, or NULL */
    struct Shared *domain; /* all its values, where rows that lack the key may be paired with each; or NULL */
    bool is_correlation;
} KeyRole;

typedef struct Key {
    const KeyRole *role;
    Expr *column;
} Key;

typedef List(Key) Keys;

/* A SESSION window that waits for its aggregate. */
typedef struct Session {
    int64_t gap; /* 0 if there is none */
    Span span;
    const char *qualifier;
} Session;

typedef struct Rel {
    Plan *plan;
    Names names;
    Keys keys;    /* a role may have several columns, which are then equal */
    Expr *order;  /* ascends with the events' own times; NULL after a join, union or aggregate */
    Exprs clocks; /* columns that follow the rows' starts */
    Exprs bounds; /* window_start, window_end, then those of windows joined to them; or none */
    Expr *duration;
    Session session;
    bool has_window, has_passed_now, is_untimed, is_live;
    bool is_timeless; /* a subquery's rows, which stay the same for as long as an outer row has their keys */
} Rel;

/* A result that is computed once, however often it is read. */
typedef struct Shared {
    Rel rel;
    bool has_reader;
    bool keeps_all; /* of the plan's columns, and not only those that the Rel leads to */
} Shared;

/* The same column as another place calls it. */
Expr *column_as(Context *cx, const Expr *column, const char *name, Span span);

Shared *shared_new(Builder *b, const Rel *rel);
/* The first reader keeps the columns as they are, and each later one gets them under new numbers. */
bool shared_read(Builder *b, Shared *shared, Rel *rel);
/* Makes *rel the first reader of itself, and *copy the second. */
bool rel_fork(Builder *b, Rel *rel, Rel *copy);
/* What a column of the shared result is called in a Rel that shared_read has just made. */
Expr *rel_translate(Builder *b, const Rel *reader, Expr *expr);

bool rel_add_name(Builder *b, Rel *rel, const char *qualifier, const char *text, Expr *column, int rank);
/* The columns that `*` gives. */
bool rel_visible(Builder *b, const Rel *rel, Exprs *columns);
/* Adds the column of each key. */
bool rel_key_columns(Builder *b, const Rel *rel, Exprs *columns);
/* Both of those: what makes one row differ from another. */
bool rel_identity(Builder *b, const Rel *rel, Exprs *columns);
Expr *rel_key(const Rel *rel, const KeyRole *role);
bool rel_is_correlated(const Rel *rel);
/* Gives the rows each key of `other` that they lack, or says that they must stem from the branch's input. */
bool rel_require_keys(Builder *b, Rel *rel, Keys keys, Span span);
/* After an operator that keeps only some columns, or gives rows new times. */
bool rel_forget_lost(Builder *b, Rel *rel);

/* Settles the order of equal times, and sets `order`. */
bool rel_order(Builder *b, Rel *rel, Span span);
/* Numbers the rows as they stand. */
Expr *rel_number(Builder *b, Rel *rel, Exprs identity, Span span);
/* Points that have not passed a NOW stay for good. */
bool rel_accumulate(Builder *b, Rel *rel, Span span);
/* Makes it a relation with netted changes; `diff` keeps those of one sign, or all if it is 0. */
bool rel_net(Builder *b, Rel *rel, int64_t diff, Span span);
/* Groups by the columns, the keys and the window. Add aggregates to rel->plan, then refresh it. */
bool rel_group(Builder *b, Rel *rel, Exprs columns, Span span);
bool rel_distinct(Builder *b, Rel *rel, Span span);
/* Drops the rows whose time is after the horizon. */
bool rel_stop_at_horizon(Builder *b, Rel *rel, Span span);

/* Joins `right` to `left` on the condition, which may be NULL, and on their common keys. Leaves the names alone. */
bool rel_join(Builder *b, Rel *left, const Rel *right, JoinType type, Expr *condition, Span span);
/* The error for two point streams that could only meet by chance. */
bool rel_check_meeting(Builder *b, const Rel *left, const Rel *right, Span span);
/* Makes `left` the union of both, which have as many names of the same types. */
bool rel_union(Builder *b, Rel *left, Rel *right, Span span);
