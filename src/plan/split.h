/* How a job splits: which rows of its inputs may go to separate runs, such that the rows of all those runs together are
 * the job's own. Each run must get its rows in their source's order, and the whole job's horizon if it reads that. */
#pragma once

#include "plan/plan.h"

typedef enum SplitRole {
    SPLIT_BROADCAST, /* every run gets all the rows; never a stream */
    SPLIT_ANYHOW,    /* each row goes to any one run */
    SPLIT_BY_KEY,    /* rows with equal keys go to the same run, from whichever input */
} SplitRole;

enum { SPLIT_MOST_KEYS = 64 };

typedef struct SplitInput {
    const Source *source; /* NULL for a node that is cut off */
    const Plan *plan;     /* that node, or the first scan of the source */
    SplitRole role;
    List(size_t) keys; /* its column in each key, as an index into the source's schema or the node's columns */
} SplitInput;

/* Each key names one column of every input that splits by key. Any one key will do, and so will any several together.
 * Equal means equal to GROUP BY: NULL to NULL, NaN to NaN, -0.0 to 0.0, and integers whatever their widths. */
typedef struct Split {
    List(SplitInput) inputs;
    size_t key_count;
    bool reads_horizon;
    const char *reason; /* why it does not split, as a clause; or NULL. The roles then mean nothing. */
    Span span;          /* of what stands in the way */
} Split;

/* Builds in cx->arena. Only an optimized job shows the keys of its joins. */
bool plan_split(Context *cx, const Job *job, Split *split);
/* The same for what lies from `root` down to the nodes that `is_cut` marks, by index. `effort` is the number of steps
 * that it may take, and is counted down. */
bool plan_split_part(Context *cx, const Job *job, const Plan *root, const bool *is_cut, size_t *effort, Split *split);
#define SPLIT_EFFORT ((size_t)4 << 20)

/* The input that a scan or a cut node belongs to, or NULL. */
const SplitInput *split_input_of(const Split *split, const Plan *leaf, bool is_cut);
/* Where that input's column of the key-th key stands among the leaf's columns, or -1. */
ptrdiff_t split_key_at(const SplitInput *input, const Plan *leaf, size_t key);
/* Appends one line with no end, such as "by meter of readings". */
bool split_print(Context *cx, const Split *split, Bytes *out);

/* Whether what it gives for a row depends on no other row. */
bool plan_takes_rows_singly(const Plan *plan);
/* The highest number that any of its columns has. */
ColumnId job_last_column(const Job *job);

/* Whether its rows end in order only as long as those of one instant stay as they came, which no merge by time keeps.
 */
static inline bool plan_orders_ends(const Plan *plan) {
    return plan->ends_in_order && !plan->duration && plan->kind != KIND_WINDOWS;
}

static inline bool sort_has_limit(const Plan *sort) {
    return sort->limit.count != INT64_MAX || sort->limit.offset;
}
