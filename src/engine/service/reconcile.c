/* Makes the duties match the catalog. A definition commits on its own, and nothing is logged from then until a
 * checkpoint has the new duties. So no log holds a change of names, and after a crash in between, the same is done
 * again from the same state. */
#include "engine/connector/connector.h"
#include "engine/service/group.h"
#include "engine/service/state.h"

static void unlist(Service *service, size_t index) {
    Duty **place = service->duties.items + index;
    memmove(place, place + 1, (--service->duties.count - index) * sizeof *place);
}

static bool reads_stale(const Service *service, size_t index) {
    const Duty *duty = service->duties.items[index];
    for (size_t i = 0; i < index; i++) {
        const Duty *other = service->duties.items[i];
        if (other->state == DUTY_STALE && duty_reads(duty, other->relation->name.text)) return true;
    }
    return false;
}

static void close_outdated(Service *service) {
    for (size_t i = 0; i < service->duties.count;) {
        Duty *duty = service->duties.items[i];
        Relation *relation = relation_find(service->connection, duty->relation->name.text);
        bool is_stream = duty->relation->object == AST_OBJECT_STREAM;
        if (!relation || relation->object != duty->relation->object || (is_stream && relation != duty->relation)) {
            /* Its readers start again, even on a stream of the same text. */
            FOR_EACH (reader, service->duties) (*reader)->meaning ^= duty_reads(*reader, duty->relation->name.text);
            duty_free(duty);
            unlist(service, i);
            continue;
        }
        if (relation != duty->relation || duty->meaning != duty_meaning(duty) || reads_stale(service, i)) {
            duty_close(duty, "been replaced, or reads something that has");
            relation_retain(relation);
            relation_release(duty->relation);
            duty->relation = relation;
        }
        i++;
    }
}

static bool has_reader(const Service *service, const Relation *stream) {
    FOR_EACH (other, service->connection->database->relations) {
        if (relation_has_duty(*other) && relation_reads(*other, stream->name.text)) return true;
    }
    return false;
}

/* Until a broker's stream has a view or sink, its rows are only looked at. So it starts over for the first. */
static bool rewind_streams(Context *cx, Service *service) {
    for (size_t i = service->duties.count; i-- > 0;) {
        Duty *duty = service->duties.items[i];
        Relation *stream = duty->relation;
        if (duty->has_had_reader || !stream_has_history(service->connection->database, stream) || group_of(stream) ||
            !has_reader(service, stream))
            continue;
        TRY(relation_go_live(cx, stream, &stream->intake));
        duty_close(duty, "started over for its first view or sink");
        duty_free(duty);
        unlist(service, i);
    }
    return true;
}

static bool start(Context *cx, Service *service, Relation *relation);

/* Only a lack of memory for the list itself is an error: what stops a duty fails that duty. */
static bool start_duty(Context *cx, Service *service, Duty *duty) {
    bool is_live = false, is_planned = duty_survey(cx, duty, &is_live);
    Error error = cx->error;
    duty->state = DUTY_FINITE;
    FOR_EACH (name, duty->reads) TRY(start(cx, service, relation_find(service->connection, *name)));
    size_t index = 0;
    while (service->duties.items[index] != duty) index++;
    unlist(service, index);
    service->duties.items[service->duties.count++] = duty;

    duty->rows = duty->rejects = 0;
    bool is_grouped = false;
    if (is_planned && !service->share && !group_check(cx, duty->connection, duty->relation->declaration, &is_grouped)) {
        duty_fail(duty, &cx->error);
        return true;
    }
    if (is_grouped) return duty_hand_over(cx, duty);
    if (is_planned && !is_live && duty->relation->object == AST_OBJECT_VIEW) return true;
    if (!is_planned || !duty_open(cx, duty, false)) duty_fail(duty, is_planned ? &cx->error : &error);
    duty_settle(duty);
    if (duty->state == DUTY_RUNNING && !is_live) {
        run_free(MOVE(duty->run));
        duty->state = DUTY_FINITE;
    }
    return true;
}

static bool start(Context *cx, Service *service, Relation *relation) {
    if (!relation_has_duty(relation)) return true;
    Duty *duty = service_duty(service, relation);
    if (!duty) {
        TRY(vec_reserve(cx, &service->duties, 1) && (duty = duty_new(cx, service, relation)));
        service->duties.items[service->duties.count++] = duty;
    }
    return duty->state != DUTY_STALE || start_duty(cx, service, duty);
}

static bool is_outdated(const Service *service) {
    size_t count = 0;
    FOR_EACH (relation, service->connection->database->relations) {
        if (!relation_has_duty(*relation)) continue;
        const Duty *duty = service_duty(service, *relation);
        if (!duty || duty->state == DUTY_STALE || duty->meaning != duty_meaning(duty)) return true;
        count++;
    }
    return count != service->duties.count;
}

static bool change_duties(Context *cx, Service *service) {
    USE_MEMORY(cx, service->memory);
    /* What a sink gives as it starts needs a position of its own. The checkpoint that follows takes the room back. */
    log_hold_room(service->log, 0);
    TRY(flow_settle(cx, service) && head_append(cx, service, &(LogRecord){.kind = RECORD_NOTHING}, 1));
    TRY(flow_settle(cx, service));
    LOCKED(&service->flow);
    close_outdated(service);
    TRY(rewind_streams(cx, service));
    FOR_EACH (relation, service->connection->database->relations) TRY(start(cx, service, *relation));
    FOR_EACH (duty, service->duties)
        (*duty)->has_had_reader |= (*duty)->relation->is_brokered && has_reader(service, (*duty)->relation);
    return true;
}

bool reconcile(Context *cx, Service *service) {
    bool was_outdated = is_outdated(service);
    service->is_unreconciled |= was_outdated;
    if (!service->is_unreconciled) return true;
    housekeeper_remind(service, clock_steady());
    TRY((!was_outdated || change_duties(cx, service)) && checkpoint_write(cx, service, false));
    if (service->thread_count && !service->is_stopping)
        TRY(links_follow_catalog(cx, service->connection, service->author));
    service->is_unreconciled = false;
    LOCKED(&service->flow);
    FOR_EACH (duty, service->duties) {
        if ((*duty)->outbox) (void)outbox_seal((*duty)->outbox);
    }
    return true;
}
