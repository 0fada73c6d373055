#include "engine/service/follow.h"

#include "engine/run/run.h"
#include "plan/plan.h"

static void versions_free(Versions *versions) {
    FOR_EACH (table, versions->tables) version_release(table->version);
    vec_free(&versions->tables);
    arena_free(&versions->names);
    *versions = (Versions){0};
}

void following_forget(Following *following) {
    versions_free(&following->seen);
}

void following_free(Following *following) {
    FOR_EACH (each, following->followers) {
        Follower *follower = *each;
        bag_free(&follower->held);
        bag_free(&follower->unsent);
        bag_free(&follower->difference);
        batches_free(&follower->sending);
        mem_free(follower);
    }
    vec_free(&following->followers);
    following_forget(following);
}

/* ---- Followers ---- */

static bool follower_next(Cursor *cursor, Context *cx, size_t most, Batch **changes, Tick *watermark) {
    Follower *follower = (Follower *)cursor;
    (void)most;
    *watermark = TICK_MIN;
    if (follower->sent == follower->sending.count && follower->unsent.counts) {
        batches_free(&follower->sending);
        follower->sent = 0;
        TRY(bag_list(cx, &follower->unsent, &follower->sending));
        bag_clear(&follower->unsent);
    }
    *changes = NULL;
    if (follower->sent < follower->sending.count) *changes = MOVE(follower->sending.items[follower->sent]);
    follower->sent += *changes != NULL;
    return true;
}

static void leave_open(Cursor *cursor) {
    (void)cursor;
}

Cursor *following_open(Context *cx, Following *following, const Job *tables) {
    Exprs columns = tables->outputs.items[following->followers.count].columns;
    Schema schema = {NEW_ARRAY(cx, Field, columns.count), columns.count};
    TRY(schema.fields && vec_reserve(cx, &following->followers, 1));
    for (size_t i = 0; i < columns.count; i++) schema.fields[i].type = columns.items[i]->type;
    Follower *follower = mem_alloc(cx, sizeof *follower);
    TRY(follower);
    *follower = (Follower){.cursor = {follower_next, leave_open}, .schema = schema};
    following->followers.items[following->followers.count++] = follower;
    return bag_init(cx, &follower->held, schema) && bag_init(cx, &follower->unsent, schema) ? &follower->cursor : NULL;
}

bool follower_apply(Context *cx, Follower *follower, const Batch *changes) {
    return bag_add(cx, &follower->held, changes, 1) && bag_add(cx, &follower->unsent, changes, 1);
}

bool follower_save(Context *cx, const Follower *follower, Image *image) {
    return bag_save(cx, &follower->held, image) && bag_save(cx, &follower->unsent, image);
}

bool follower_restore(Context *cx, Follower *follower, ImageReader *reader) {
    return bag_restore(cx, &follower->held, reader) && bag_restore(cx, &follower->unsent, reader);
}

/* ---- Running the tables' part again ---- */

typedef struct Tally {
    Outlet outlet;
    Bag *bag;
    int sign;
} Tally;

static bool tally_write(Outlet *outlet, Context *cx, const Batch *batch) {
    const Tally *tally = (Tally *)outlet;
    return bag_add(cx, tally->bag, batch, tally->sign);
}

/* Plans the same query anew, which pins its tables as they are now. */
static Run *plan_again(Context *cx, const Run *run) {
    AUTO_RUN Run *again = run_new(cx, run->binding.connection, run->binding.document);
    TRY(again);
    again->binding.reading = READING_LIVE;
    again->binding.producing = run->binding.producing;
    again->binding.scope = run->binding.scope;
    again->rejects.is_kept = run->rejects.is_kept;
    again->name = run->name;
    again->reads_only_tables = true;
    cx->now = run->began;
    TRY(run_add(cx, again, (Target){.request = run->targets.items[0].request}) && run_plan(cx, again));
    if (again->job->outputs.count != run->following.followers.count)
        FAIL(cx, WEIR_ERROR_QUERY, "a table that the query reads has been replaced");
    for (size_t i = 0; i < again->job->outputs.count; i++) {
        Exprs columns = again->job->outputs.items[i].columns;
        Schema known = run->following.followers.items[i]->schema;
        bool is_same = columns.count == known.count;
        for (size_t c = 0; is_same && c < known.count; c++)
            is_same = type_equal(columns.items[c]->type, known.fields[c].type);
        if (!is_same) FAIL(cx, WEIR_ERROR_QUERY, "a table that the query reads has other columns now");
    }
    return MOVE(again);
}

static bool tally(Context *cx, Run *run, Run *again, int sign) {
    USE_ARENA(cx, &again->binding.arena);
    Target target = again->targets.items[0];
    again->targets.count = 0;
    FOR_EACH (follower, run->following.followers) {
        Tally *counter = NEW(cx, Tally);
        TRY(counter);
        *counter = (Tally){{.write = tally_write}, &(*follower)->difference, sign};
        target.outlet = &counter->outlet;
        TRY(run_add(cx, again, target));
    }
    TRY(run_whole(cx, again));
    if (sign > 0 && !run->rejects.rows) run->rejects.rows = MOVE(again->rejects.rows);
    return true;
}

/* Whether each row of the result stems from one row of a stored table, so that only changed segments need be read. */
static bool is_linear(const Job *job) {
    FOR_EACH (node, job->plans) {
        PlanOp op = (*node)->op;
        if (op == PLAN_SCAN ? !((Input *)(*node)->source)->version
                            : op != PLAN_FILTER && op != PLAN_COMPUTE && op != PLAN_SHARE && op != PLAN_UNION &&
                                  op != PLAN_UNNEST) {
            return false;
        }
    }
    return true;
}

static Version *version_named(const Following *following, const char *name) {
    FOR_EACH (table, following->seen.tables) {
        if (strcmp(table->name, name) == 0) return table->version;
    }
    return NULL;
}

/* Leaves the run the segments that have come, or with a negative sign, those that have gone. */
static bool narrow(Context *cx, Run *again, const Following *before, int sign) {
    FOR_EACH (each, again->binding.inputs) {
        Input *input = *each;
        Version *old = input->relation->table ? version_named(before, input->relation->name.text) : NULL;
        if (!old) continue;
        AUTO_VERSION Version *present = MOVE(input->version);
        TRY(input->version = sign > 0 ? version_except(cx, present, old) : version_except(cx, old, present));
    }
    return true;
}

static bool note_tables(Context *cx, const Run *again, Versions *noted) {
    USE_ARENA(cx, &noted->names);
    FOR_EACH (each, again->binding.inputs) {
        const Input *input = *each;
        if (!input->relation->table || input->relation->object != AST_OBJECT_TABLE) continue;
        const char *name = arena_printf(cx, "%s", input->relation->name.text);
        TRY(name && vec_push(cx, &noted->tables, (Followed){name, input->version}));
        version_retain(input->version);
    }
    return true;
}

static bool subtract_held(Context *cx, Follower *follower) {
    CLEANUP(batches_free) Batches held = {0};
    TRY(bag_list(cx, &follower->held, &held));
    FOR_EACH (rows, held) TRY(bag_add(cx, &follower->difference, *rows, -1));
    return true;
}

bool following_compare(Context *cx, Run *run) {
    Following *following = &run->following;
    FOR_EACH (follower, following->followers) {
        bag_free(&(*follower)->difference);
        TRY(bag_init(cx, &(*follower)->difference, (*follower)->schema));
    }
    CLEANUP(versions_free) Versions noted = {.is_known = true};
    AUTO_RUN Run *again = plan_again(cx, run);
    TRY(again && note_tables(cx, again, &noted));
    if (following->seen.is_known && is_linear(again->job)) {
        AUTO_RUN Run *gone = plan_again(cx, run);
        TRY(gone && narrow(cx, gone, following, -1) && tally(cx, run, gone, -1) && narrow(cx, again, following, 1));
    } else {
        FOR_EACH (follower, following->followers) TRY(subtract_held(cx, *follower));
    }
    TRY(tally(cx, run, again, 1));
    following_forget(following);
    following->seen = noted;
    noted = (Versions){0};
    return true;
}

bool following_is_stale(const Run *run) {
    const Following *following = &run->following;
    if (!following->seen.is_known) return following->followers.count;
    FOR_EACH (table, following->seen.tables) {
        const Relation *relation = relation_find(run->binding.connection, table->name);
        if (!relation || !relation->table || relation->table->version != table->version) return true;
    }
    return false;
}

bool following_refresh(Context *cx, Run *run) {
    if (!following_is_stale(run)) return true;
    TRY(following_compare(cx, run));
    FOR_EACH (follower, run->following.followers) {
        CLEANUP(batches_free) Batches changes = {0};
        TRY(bag_list(cx, &(*follower)->difference, &changes));
        bag_free(&(*follower)->difference);
        FOR_EACH (rows, changes) TRY(follower_apply(cx, *follower, *rows));
    }
    return true;
}
