/* A duty in a checkpoint: its name and what it reads, and then a section for each of its stream, its outbox and its
 * run. Each can be skipped, since a definition may have changed while no server ran. */
#include <xxhash.h>

#include "engine/service/state.h"
#include "plan/plan.h"

enum { ID, OBJECT, STATE, MEANING, BEGAN, ROWS, REJECTS, HAS_HAD_READER, READ_COUNT, HEAD_COUNT };

/* What the layout of the saved state depends on. */
static int64_t fingerprint(const Job *job) {
    uint64_t hash = 0;
    FOR_EACH (node, job->plans) {
        const Plan *plan = *node;
        int64_t facts[] = {plan->op,
                           plan->kind,
                           plan->grouping,
                           plan->join,
                           plan->probes,
                           plan->follows_trails,
                           (int64_t)plan->aggregates.count,
                           plan->duration};
        hash = XXH3_64bits_withSeed(facts, sizeof facts, hash);
        FOR_EACH (column, plan->columns) {
            int64_t type[] = {(*column)->type.id, (*column)->type.precision, (*column)->type.scale};
            hash = XXH3_64bits_withSeed(type, sizeof type, hash);
        }
    }
    return (int64_t)hash;
}

/* ---- Saving ---- */

static bool save_stream(Context *cx, Duty *duty, Image *image) {
    const Live *live = duty->relation->live;
    if (!live) return true;
    TRY(IMAGE_PUT(cx, image, (int64_t)live_partition_count(live)));
    for (size_t i = 0; i < live_partition_count(live); i++) {
        int64_t numbers[PARTITION_NUMBERS];
        Partition partition = live_partition(live, i);
        partition_to_numbers(&partition, numbers);
        TRY(image_put_numbers(cx, image, numbers, PARTITION_NUMBERS));
    }
    AUTO_BATCH Batch *waiting = NULL;
    TRY(live_waiting(cx, live, &waiting) && image_put_all(cx, image, &waiting, waiting != NULL));
    return push_keys_save(cx, &duty->keys, image);
}

static bool save_outbox(Context *cx, Duty *duty, Image *image) {
    if (!duty->outbox) return true;
    return IMAGE_PUT(cx, image, (int64_t)duty->target, (int64_t)duty->file.inode, (int64_t)duty->file.length,
                     (int64_t)duty->rejected) &&
           outbox_save(cx, duty->outbox, image);
}

static bool save_run(Context *cx, Duty *duty, const Saved *operators, Image *image) {
    if (duty->state == DUTY_FAILED)
        return image_put_text(cx, image, duty->failure.message) && image_put_text(cx, image, duty->failure.hint);
    if (duty->state != DUTY_RUNNING) return true;
    const Run *run = duty->run;
    TRY(IMAGE_PUT(cx, image, fingerprint(run->job), run->horizon.first));
    if (duty->channel) TRY(channel_save(cx, duty->channel, image));
    const Input *input;
    for (size_t i = 0; (input = duty_input(duty, i)); i++) TRY(tap_save(cx, input->tap, image));
    FOR_EACH (follower, run->following.followers) TRY(follower_save(cx, *follower, image));
    return image_put_all(cx, image, operators->parts.items, operators->parts.count);
}

/* The copy of the state does not count against the duty, but its new operators do. */
static void save_operators(const Context *outer, Duty *duty, Saved *operators) {
    if (duty->state != DUTY_RUNNING) return;
    Context cx = {.memory = duty->connection->memory};
    if (!pipeline_save(&cx, duty->run->pipeline, operators, outer->memory)) duty_fail(duty, &cx.error);
}

bool duty_save(Context *cx, Duty *duty, Image *image) {
    CLEANUP(saved_free) Saved operators = {0};
    save_operators(cx, duty, &operators);
    int64_t head[HEAD_COUNT] = {
        [ID] = (int64_t)duty->id,
        [OBJECT] = duty->relation->object,
        [STATE] = duty->state,
        [MEANING] = (int64_t)duty->meaning,
        [BEGAN] = duty->began,
        [ROWS] = (int64_t)duty->rows,
        [REJECTS] = (int64_t)duty->rejects,
        [HAS_HAD_READER] = duty->has_had_reader,
        [READ_COUNT] = (int64_t)duty->reads.count,
    };
    TRY(image_put_text(cx, image, duty->relation->name.text) && image_put_numbers(cx, image, head, HEAD_COUNT));
    FOR_EACH (read, duty->reads) TRY(image_put_text(cx, image, *read));
    AUTO_IMAGE Image section = {0};
    return save_stream(cx, duty, &section) && image_put_section(cx, image, &section) &&
           save_outbox(cx, duty, &section) && image_put_section(cx, image, &section) &&
           save_run(cx, duty, &operators, &section) && image_put_section(cx, image, &section);
}

/* ---- Restoring ---- */

static bool restore_stream(Context *cx, Duty *duty, ImageReader *reader) {
    Live *live = duty->relation->live;
    int64_t count, numbers[PARTITION_NUMBERS];
    TRY(image_take_numbers(cx, reader, &count, 1));
    AUTO_FREE Partition *partitions = mem_alloc(cx, (size_t)count * sizeof *partitions);
    TRY(partitions);
    /* The head never moves back, so each partition is there before any may move it. */
    for (size_t i = 0; i < (size_t)count; i++) {
        Partition start = live_partition(live, i);
        TRY(image_take_numbers(cx, reader, numbers, PARTITION_NUMBERS) && live_reserve(cx, live, i));
        partitions[i] = partition_of_numbers(numbers);
        live_note(live, i, &start);
    }
    for (size_t i = 0; i < (size_t)count; i++) live_note(live, i, &partitions[i]);
    CLEANUP(batches_free) Batches waiting = {0};
    TRY(image_take_all(cx, reader, &waiting));
    TRY(live_accept(cx, live, waiting.count ? waiting.items[0] : NULL, live_head(live), false));
    duty->waiting = live_status(live).waiting;
    return push_keys_restore(cx, &duty->keys, reader);
}

static bool restore_outbox(Context *cx, Duty *duty, ImageReader *reader) {
    int64_t numbers[4];
    TRY(image_take_numbers(cx, reader, numbers, COUNT_OF(numbers)));
    duty->target = (uint64_t)numbers[0];
    duty->file = (FileMark){(uint64_t)numbers[1], (uint64_t)numbers[2]};
    duty->rejected = (uint64_t)numbers[3];
    return (duty->outbox = outbox_restore(cx, reader, duty->service->folder.items)) && sink_resume(cx, duty);
}

static bool restore_failure(Context *cx, Duty *duty, ImageReader *reader) {
    const char *message = image_take_text(cx, reader), *hint = message ? image_take_text(cx, reader) : NULL;
    TRY(hint);
    Context failed;
    error_set(&failed, WEIR_ERROR_DATA, (Span){0}, hint, "%s", message);
    duty_fail(duty, &failed.error);
    return true;
}

static bool restore_state(Context *cx, Duty *duty, ImageReader *reader) {
    Run *run = duty->run;
    CLEANUP(saved_free) Saved operators = {0};
    {
        USE_MEMORY(cx, duty->connection->memory);
        if (duty->channel) TRY(channel_restore(cx, duty->channel, reader));
        const Input *input;
        for (size_t i = 0; (input = duty_input(duty, i)); i++) TRY(tap_restore(cx, input->tap, reader));
        FOR_EACH (follower, run->following.followers) TRY(follower_restore(cx, *follower, reader));
    }
    TRY(image_take_all(cx, reader, &operators.parts));
    USE_MEMORY(cx, duty->connection->memory);
    return pipeline_restore(cx, run->pipeline, &operators);
}

/* It ran with these definitions, so what stops it now may pass, and must not cost it its state. */
static bool restore_run(Context *cx, Duty *duty, ImageReader *reader) {
    int64_t numbers[2];
    TRY(image_take_numbers(cx, reader, numbers, 2));
    if (!duty_open(cx, duty, true)) {
        if (cx->error.status != WEIR_ERROR_MEMORY)
            error_hint(cx, "give it what it needs, or drop it with weir run --db");
        return false;
    }
    if (numbers[0] != fingerprint(duty->run->job)) {
        error_set(cx, WEIR_ERROR_QUERY, (Span){0}, NULL, "its plan has changed, so its saved state does not fit");
        duty_fail(duty, &cx->error);
        return true;
    }
    duty->run->finite.first = MIN(duty->run->finite.first, numbers[1]);
    TRY(restore_state(cx, duty, reader));
    duty_drain(duty);
    return true;
}

static bool restore_sections(Context *cx, Duty *duty, DutyState state, ImageReader *reader) {
    bool is_current = duty && duty->meaning == duty_meaning(duty);
    size_t end;
    TRY(image_enter_section(cx, reader, &end));
    if (is_current && reader->taken < end) TRY(restore_stream(cx, duty, reader));
    TRY(image_leave_section(cx, reader, end) && image_enter_section(cx, reader, &end));
    if (duty && reader->taken < end) TRY(restore_outbox(cx, duty, reader));
    TRY(image_leave_section(cx, reader, end) && image_enter_section(cx, reader, &end));
    if (is_current && state == DUTY_FINITE) duty->state = state;
    if (is_current && state == DUTY_FAILED) TRY(restore_failure(cx, duty, reader));
    if (is_current && state == DUTY_RUNNING) TRY(restore_run(cx, duty, reader));
    /* The records of the stream that it was must not reach the one that it is. */
    if (duty && !is_current) duty->id = random_id();
    return image_leave_section(cx, reader, end);
}

bool duty_restore(Context *cx, Service *service, ImageReader *reader, Duty **out) {
    CLEANUP(arena_free) Arena scratch = {0};
    USE_ARENA(cx, &scratch);
    int64_t head[HEAD_COUNT];
    const char *name = image_take_text(cx, reader);
    TRY(name && image_take_numbers(cx, reader, head, HEAD_COUNT));
    Relation *relation = relation_find(service->connection, name);
    Duty *duty = *out = NULL;
    if (relation && relation->object == head[OBJECT] && relation_has_duty(relation)) {
        TRY(duty = *out = duty_new(cx, service, relation));
        duty->id = (uint64_t)head[ID];
        duty->meaning = (uint64_t)head[MEANING];
        duty->began = head[BEGAN];
        duty->rows = (uint64_t)head[ROWS];
        duty->rejects = (uint64_t)head[REJECTS];
        duty->has_had_reader = head[HAS_HAD_READER];
    }
    for (int64_t i = 0; i < head[READ_COUNT]; i++) {
        USE_ARENA(cx, duty ? &duty->arena : &scratch);
        const char *read = image_take_text(cx, reader);
        TRY(read && (!duty || list_push(cx, &duty->reads, read)));
    }
    if (restore_sections(cx, duty, (DutyState)head[STATE], reader)) return true;
    error_append(cx, ", while restoring \"%s\"", name);
    return false;
}
