/* A plan: a graph of nodes, read-only once it is laid out.
 *
 * A column is named by an EXPR_COLUMN expression, and keeps that name through every node that passes it on.
 * A relation flows as changes and every other kind as events; a table's rows are events from TICK_MIN to TICK_MAX.
 * No change is transient: a row that comes is alive at that instant, and one that goes was alive just before. */
#pragma once

#include "column/compare.h"
#include "expr/aggregate.h"
#include "plan/grid.h"
#include "plan/planner.h"

typedef enum PlanOp {
    PLAN_SCAN,     /* creates the columns of `source` */
    PLAN_ONE_ROW,  /* a table of one row and no columns */
    PLAN_SHARE,    /* creates its operands under new names; only below it may a node have several readers */
    PLAN_UNION,    /* creates the operands of each input; the left input goes first within an instant */
    PLAN_FILTER,   /* condition */
    PLAN_COMPUTE,  /* creates `exprs` */
    PLAN_UNNEST,   /* creates each element of its operand, a JSON array; or of a BIGINT, each number from 0 up to it */
    PLAN_STAMPS,   /* creates valid_from, valid_to and diff */
    PLAN_HORIZON,  /* creates whether the row's time is after the horizon */
    PLAN_LIFETIME, /* `lifetime` says how it changes each row's */
    PLAN_EXPAND,   /* a row for each window of `grid` that it overlaps; creates window_start, window_end, duration */
    PLAN_ROWS,     /* `rows` says how long a row of each partition (keys) stays */
    PLAN_FIRST,    /* drops the events of a partition (keys) that follow one that passed by less than `amount` */
    PLAN_AFTER,    /* a netted relation, whose rows are told apart by keys, less the first `amount` of each interval */
    PLAN_CHANGES,  /* events as changes */
    PLAN_NET, /* cancels an instant's changes that are equal in keys; removals go first; keeps diff `amount`, or both if
                 0 */
    PLAN_INTERVALS, /* a netted relation as one point at the end of each interval; creates valid_from and valid_to */
    PLAN_SEQUENCE,  /* creates each row's number; a removal has the number of the oldest row that is equal in keys */
    PLAN_SORT,  /* orders each instant by keys, then operands; with a limit, keeps the top of each partition (keys) */
    PLAN_TOP,   /* the same limit on a relation */
    PLAN_LIMIT, /* counts rows as they come */
    PLAN_AGGREGATE, /* groups by keys; gives `aggregates` */
    PLAN_OVER,      /* partitions by keys; gives `aggregates` over `frame`; see Frame for its operands */
    PLAN_JOIN,      /* on equal keys and `condition`; JOIN_MARK creates whether the left row has a partner */
} PlanOp;

typedef enum Lifetime {
    LIFETIME_FIXED,   /* `duration` from its start; a change becomes an event too */
    LIFETIME_VARYING, /* the operand, an INTERVAL, from its start */
    LIFETIME_SHIFT,   /* moved by `amount` */
    LIFETIME_AFTER,   /* less its first `amount` */
    LIFETIME_WINDOWS, /* an event lives while any window of `grid` that it is in holds; creates window_start and
                         window_end */
    LIFETIME_ALWAYS,  /* becomes a row of a table */
} Lifetime;

typedef enum Grouping {
    GROUPING_INSTANT,  /* the rows of an instant share one lifetime, which is the result's */
    GROUPING_SNAPSHOT, /* over the rows alive at each instant */
    GROUPING_SESSION,  /* until a pause of `amount`; also creates window_start and window_end */
} Grouping;

typedef enum JoinType { JOIN_INNER, JOIN_LEFT, JOIN_MARK } JoinType;

/* A row stays until the count-th later row of its partition. */
typedef struct RowsRule {
    int64_t count;   /* 0 where there is no such window */
    bool keeps_ends; /* or until its own end, if that is sooner */
    bool has_clears; /* the operand marks rows that only end all those before them */
} RowsRule;

/* The rows of a partition less than `extent` before the current one, by count or by position.
 * Operands: for FRAME_BY_VALUE the position, sorted as `sort` says; for FRAME_BY_RANK the columns that peers share. */
typedef struct Frame {
    enum { FRAME_BY_ROWS, FRAME_BY_TIME, FRAME_BY_VALUE, FRAME_BY_RANK } unit;
    int64_t extent;      /* TICK_MAX for no bound */
    bool excludes_peers; /* and the current row; for a frame by position with no bound */
    bool within_instant; /* no partition outlasts its instant */
} Frame;

typedef struct Limit {
    int64_t count, offset; /* a count of INT64_MAX is no limit */
    size_t tie_keys;       /* WITH TIES: how many of the sort keys decide a tie; else 0 */
} Limit;

/* How the number of rows alive at once can grow for as long as the input goes on. */
typedef enum Growth { GROWTH_NONE, GROWTH_BY_KEY, GROWTH_BY_ROW } Growth;

typedef struct PlanAggregate {
    AggregateCall call;
    Expr *args[2];
    Expr *result;
} PlanAggregate;

typedef struct PlanInput {
    Plan *plan;
    Exprs keys, operands;
    bool is_unique; /* of a join: a relation with at most one row for each key */
    RowsRule rows;  /* of PLAN_ROWS, and of a join that has taken over such a window on its keys */

    /* The layout. A batch arrives as `reads`: the columns that are carried through, keys, operands, then the
     * arguments of each aggregate. */
    Exprs reads;
    size_t carried;
} PlanInput;

/* A part of the plan that can run once for each partition of a key. Its leaves are the nodes that feed it. */
typedef struct Region {
    Plan *root;
    Plan *leaves[2];
    size_t key_at[2]; /* among each leaf's columns */
    size_t leaf_count;
    bool is_light; /* while its state fits the cache, a row costs less than dealing it to a partition */
} Region;

struct Plan {
    PlanOp op;
    Span span;
    PlanInput inputs[2];
    size_t input_count;
    Exprs created;
    /* All that it could give, until the layout cuts it down to what it does give: the carried columns of each
     * input, the keys if it is PLAN_AGGREGATE, the results of `aggregates`, then those created. */
    Exprs columns;
    unsigned wanted; /* of a fixed list of created columns, a bit for each one that is still there */
    size_t index;    /* in job->plans */
    size_t depth;
    const Region *region; /* that it is part of, or NULL */
    /* Scratch space of the passes over the graph. */
    size_t readers;
    unsigned visit;
    Plan *replacement;
    Exprs needed;
    bool order_matters;
    bool is_ordered; /* an inner join whose inputs have their places */

    Kind kind;
    int64_t duration;    /* of every row, or 0 if they differ */
    int64_t longest;     /* no event lives longer; TICK_MAX where nothing bounds that */
    bool ends_in_order;  /* rows end in the order they start */
    bool has_open_start; /* some rows may have been there always */
    Grid grid;           /* of KIND_WINDOWS too */
    Growth growth;

    Source *source;
    size_t scan;         /* in job->scans */
    const AstFrom *from; /* that names the source, and the cubes that may stand in for it; or NULL */
    const char *note;    /* lines for EXPLAIN, or NULL */
    Plan *followed;      /* of a scan that gives the changes of this part of job->tables */
    const Plan *pace;    /* whose watermark gives them their time */
    Expr *condition;
    Exprs exprs;
    Lifetime lifetime;
    int64_t amount;
    bool keeps_empty;     /* LIFETIME_VARYING leaves rows that live for no time, for a ROWS window to count */
    bool samples;         /* PLAN_EXPAND is RSTREAM: a point at each window's start, within the horizon */
    bool is_held;         /* PLAN_EXPAND gets rows that already live for just the time that their windows hold */
    bool orders_rows;     /* PLAN_SORT or PLAN_NET only settles the order of equal times, and goes if nothing depends on
                             that */
    bool cancels_nothing; /* PLAN_NET gets no equal changes in one instant, and only puts the removals first */
    SortKey *sort;        /* one for each operand; `column` is its place among them */
    Limit limit;
    Grouping grouping;
    List(PlanAggregate) aggregates;
    Exprs constants;      /* GROUPING_INSTANT carries these, which are the same throughout an instant */
    bool has_empty_group; /* GROUPING_INSTANT gives a row for no input */
    bool gives_intervals; /* GROUPING_SNAPSHOT has taken over a PLAN_INTERVALS, and creates its two columns too */
    Frame frame;
    JoinType join;
    List(bool) null_matches; /* for each key of a join */
    bool probes;             /* the left rows only look at the right ones, and keep their lifetimes */
    bool only_inserts;       /* it leaves out the pairs that end, as nothing reads those */
    bool keeps_latest;       /* it keeps one row for each key and side, ends no pair, and has no condition */
    bool follows_trails;     /* the rows that it keeps end in the order they came, and it has no condition */
};

/* What operators are called in EXPLAIN and in errors. */
const char *plan_name(const Plan *plan);
/* Sets each node's `growth`, once the graph is final. */
void plan_measure_growth(const Job *job);
/* What bounds its state, for people; NULL if it has none. */
const char *plan_state_bound(const Plan *plan);

static inline bool plan_is_series(const Plan *plan) {
    return plan->op == PLAN_UNNEST && plan->inputs[0].operands.items[0]->type.id == TYPE_BIGINT;
}

/* How many of `reads` come before the operands, and before the arguments of the aggregates. */
static inline size_t operands_at(const PlanInput *input) {
    return input->carried + input->keys.count;
}

static inline size_t arguments_at(const PlanInput *input) {
    return operands_at(input) + input->operands.count;
}

static inline size_t plan_argument_count(const PlanAggregate *aggregate) {
    return (aggregate->args[0] != NULL) + (size_t)(aggregate->args[1] != NULL);
}
