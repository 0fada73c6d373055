/* The calls for running a query on several machines: how it splits, and one task of one of its stages. */
#include "engine/result/result.h"
#include "engine/run/shuffle.h"
#include "plan/exprs.h"

enum { MOST_PARTS = 1 << 20 };

_Static_assert((int)WEIR_SPLIT_BROADCAST == (int)SPLIT_BROADCAST && (int)WEIR_SPLIT_BY_KEY == (int)SPLIT_BY_KEY,
               "WeirSplitRole mirrors SplitRole");

static Run *open_run(Context *cx, const WeirQuery *query) {
    if (query->statement->kind != AST_QUERY) FAIL(cx, WEIR_ERROR_USAGE, "only a query can be split");
    AUTO_RUN Run *run = run_new(cx, query->handle.connection, query->document);
    TRY(run && run_add(cx, run, (Target){.request.query = query->statement->query}));
    run->binding.reading = READING_DEFINITIONS;
    return MOVE(run);
}

/* ---- Describing ---- */

static const char *copy(Context *cx, const char *text) {
    return arena_string(cx, text, strlen(text));
}

static const char *describe_text(Context *cx, const Split *split) {
    AUTO_VEC Bytes text = {0};
    return split_print(cx, split, &text) ? arena_string(cx, text.items, text.count) : NULL;
}

static bool describe_input(Context *cx, const SplitInput *input, WeirSplitInput *out) {
    const char **keys = NEW_ARRAY(cx, const char *, input->keys.count);
    TRY(keys);
    for (size_t k = 0; k < input->keys.count; k++)
        TRY(keys[k] = copy(cx, input->source->schema.fields[input->keys.items[k]].name));
    *out = (WeirSplitInput){copy(cx, input->source->name), (WeirSplitRole)input->role, keys};
    return out->name != NULL;
}

static bool describe_source(Context *cx, const Job *job, const Stage *stage, WeirStage *out) {
    const Input *input = (Input *)stage->scan->source;
    const Scan *scan = &job->scans.items[stage->scan->scan];
    bool *reads = NEW_ARRAY(cx, bool, input->source.schema.count);
    Exprs timing = {0};
    TRY(reads && (!input->timing.start || expr_list_columns(cx, (Expr *)input->timing.start, &timing)) &&
        (!input->timing.end || expr_list_columns(cx, (Expr *)input->timing.end, &timing)));
    FOR_EACH (column, timing) reads[(*column)->column - 1] = true;
    for (size_t i = 0; (stage->gives_rows || !stage->gives_horizon) && i < scan->column_count; i++)
        reads[scan->columns[i]] = true;
    out->reads = reads;
    out->column_count = input->source.schema.count;
    return (out->source = copy(cx, input->source.name)) != NULL;
}

static bool describe_stage(Context *cx, const Job *job, const Stage *stage, WeirStage *out) {
    const Split *split = &stage->split;
    *out = (WeirStage){.reader = stage->reader, .is_single = split->reason != NULL};
    out->is_broadcast = stage->gives_rows && stage->role == SPLIT_BROADCAST;
    if (stage->scan)
        return describe_source(cx, job, stage, out) && (out->text = arena_printf(cx, "reads %s", out->source));
    const char *text = split->reason ? split->reason : describe_text(cx, split);
    return text && (out->text = arena_printf(cx, "%s %s", split->reason ? "runs on one worker, as" : "splits", text));
}

static bool describe_stages(Context *cx, const Job *job, Stages stages, WeirSplit *out) {
    WeirStage *described = NEW_ARRAY(cx, WeirStage, stages.count);
    TRY(described);
    for (size_t i = 0; i < stages.count; i++) TRY(describe_stage(cx, job, &stages.items[i], &described[i]));
    out->stages = described;
    out->stage_count = stages.count;
    return true;
}

static bool describe(Context *cx, WeirQuery *query, const WeirSplit **described) {
    AUTO_RUN Run *run = open_run(cx, query);
    TRY(run);
    Split split;
    Stages stages = {0};
    cx->now = clock_now();
    USE_ARENA(cx, &run->binding.arena);
    TRY(run_plan(cx, run) && plan_split(cx, run->job, &split));
    if (!binding_is_live(&run->binding)) TRY(plan_stages(cx, run->job, &stages));

    cx->arena = &query->arena;
    WeirSplit *out = NEW(cx, WeirSplit);
    WeirSplitInput *inputs = NEW_ARRAY(cx, WeirSplitInput, split.inputs.count);
    TRY(out && inputs);
    *out = (WeirSplit){
        .inputs = inputs, .key_count = split.key_count, .reads_horizon = split.reads_horizon, .now = cx->now};
    TRY((out->text = describe_text(cx, &split)) && (!split.reason || (out->reason = copy(cx, split.reason))));
    for (; !split.reason && out->input_count < split.inputs.count; out->input_count++)
        TRY(describe_input(cx, &split.inputs.items[out->input_count], &inputs[out->input_count]));
    TRY(describe_stages(cx, run->job, stages, out));
    *described = out;
    return true;
}

WeirStatus weir_query_split(WeirQuery *query, const WeirSplit **split, WeirError *error) {
    *split = NULL;
    return CALL(query->handle.connection, error, describe(cx, query, split));
}

static bool set_horizon(WeirQuery *query, Horizon horizon) {
    query->told = horizon;
    return true;
}

WeirStatus weir_query_set_horizon(WeirQuery *query, int64_t first, int64_t last, WeirError *error) {
    return CALL(query->handle.connection, error, set_horizon(query, (Horizon){first, last, true}));
}

/* ---- Tasks ---- */

struct WeirTask {
    Handle handle;
    WeirTaskSpec spec;
    Run *run; /* NULL once it has failed, or has become a result */
    bool has_started, has_finished;
};

static void task_destroy(Handle *handle) {
    run_free(((WeirTask *)handle)->run);
}

static bool task_open(Context *cx, const WeirQuery *query, const WeirTaskSpec *spec, WeirTask **out) {
    WeirConnection *connection = query->handle.connection;
    if (spec->parts < 1 || spec->parts > MOST_PARTS)
        FAIL(cx, WEIR_ERROR_USAGE, "a task deals its rows to between 1 and %d parts", MOST_PARTS);
    AUTO_RUN Run *run = open_run(cx, query);
    TRY(run && (run->shuffle = shuffle_new(cx, spec, &connection->cancelled)));
    USE_ARENA(cx, &run->binding.arena);
    cx->now = spec->now;
    TRY(run_plan(cx, run));
    if (binding_is_live(&run->binding)) FAIL(cx, WEIR_ERROR_USAGE, "only a query over finite inputs runs in stages");
    TRY(*out = handle_new(cx, connection, sizeof **out, task_destroy));
    (*out)->spec = *spec;
    (*out)->run = MOVE(run);
    return true;
}

WeirStatus weir_task_new(WeirQuery *query, const WeirTaskSpec *spec, WeirTask **task, WeirError *error) {
    *task = NULL;
    return CALL(query->handle.connection, error, task_open(cx, query, spec, task));
}

void weir_task_free(WeirTask *task) {
    handle_dispose((Handle *)task, true);
}

/* A task that has lost a block must not go on to give the rest. */
static bool settle(WeirTask *task, bool has_succeeded) {
    if (!has_succeeded) run_free(MOVE(task->run));
    return has_succeeded;
}

static bool check_open(Context *cx, const WeirTask *task) {
    if (!task->run) FAIL(cx, WEIR_ERROR_USAGE, "the task has failed, or has given its result");
    return true;
}

static bool add(Context *cx, WeirTask *task, const void *bytes, size_t size) {
    TRY(check_open(cx, task));
    if (task->has_started) FAIL(cx, WEIR_ERROR_USAGE, "a task takes no block once it has given one");
    return shuffle_receive(cx, task->run->shuffle, bytes, size, &task->run->told);
}

WeirStatus weir_task_add(WeirTask *task, const void *bytes, size_t size, WeirError *error) {
    return CALL(task->handle.connection, error, settle(task, add(cx, task, bytes, size)));
}

static bool start(Context *cx, WeirTask *task, bool gives_result) {
    TRY(check_open(cx, task));
    if (gives_result != (task->spec.stage == 0))
        FAIL(cx, WEIR_ERROR_USAGE, "stage 0 gives the result, and every other stage gives blocks");
    cx->now = task->spec.now;
    return task->has_started || (task->has_started = run_start(cx, task->run));
}

static bool next_block(Context *cx, WeirTask *task, WeirBlock *block) {
    TRY(start(cx, task, false));
    Run *run = task->run;
    for (;;) {
        TRY(shuffle_take(cx, run->shuffle, block));
        if (block->bytes || task->has_finished) return true;
        AUTO_BATCH Batch *batch = NULL;
        if (shuffle_stage(run->shuffle)->gives_rows) TRY(run_next(cx, run, &batch));
        task->has_finished = !batch;
        TRY(batch ? shuffle_send(cx, run->shuffle, batch) : shuffle_finish(cx, run->shuffle, run->finite));
    }
}

WeirStatus weir_task_next(WeirTask *task, WeirBlock *block, WeirError *error) {
    *block = (WeirBlock){0};
    return CALL(task->handle.connection, error, settle(task, next_block(cx, task, block)));
}

WeirStatus weir_task_result(WeirTask *task, WeirResult **result, WeirError *error) {
    *result = NULL;
    return CALL(task->handle.connection, error,
                settle(task, start(cx, task, true) && (*result = result_of_run(cx, MOVE(task->run)))));
}
