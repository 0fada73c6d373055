/* The members of a server's groups. The link of a group's first stream hears from the broker which partitions are
 * this server's, and starts and stops them on its own thread. */
#include "engine/service/group.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/disk.h"
#include "engine/confinement.h"
#include "engine/connector/link.h"
#include "engine/service/state.h"
#include "engine/statement/restore.h"

enum { HANDOVER_MS = 2000, LOOK_MS = 10 };

struct GroupMember {
    GroupMember *next_leaver;
    const WeirLink *link;
    Arena arena;
    Share share;
    uint64_t meaning;
    WeirConnection *connection;
    WeirLogCallback *on_log;
    void *log_user;
};

static void member_free(GroupMember *member) {
    if (!member) return;
    weir_disconnect(member->connection);
    arena_free(&member->arena);
    mem_free(member);
}

static void member_cleanup(GroupMember **member) {
    member_free(*member);
}

/* ---- What a member holds ---- */

static bool belongs(const Duty *duty, const char *group) {
    if (duty->state != DUTY_GROUPED) return false;
    FOR_EACH (name, duty->reads) {
        const char *other = group_of(relation_find(duty->connection, *name));
        if (other && strcmp(other, group) == 0) return true;
    }
    return false;
}

static bool is_needed(const Service *service, const char *group, const Relation *relation) {
    FOR_EACH (duty, service->duties) {
        if (belongs(*duty, group) && ((*duty)->relation == relation || duty_reads(*duty, relation->name.text)))
            return true;
    }
    return false;
}

/* Changes with the group's definitions, and with the rows of its tables. */
static uint64_t meaning_of(const Service *service, const char *group) {
    uint64_t meaning = 0;
    FOR_EACH (duty, service->duties) {
        if (!belongs(*duty, group)) continue;
        meaning += (*duty)->meaning;
        FOR_EACH (name, (*duty)->reads) {
            const Table *table = relation_find(service->connection, *name)->table;
            meaning += table ? table->version->number : 0;
        }
    }
    return meaning;
}

static bool furnish(Context *cx, WeirConnection *own, const Service *service, const char *group) {
    const Database *database = service->connection->database;
    own->settings = service->connection->settings;
    TRY(connection_set_budget(cx, own, own->settings.memory));
    cx->memory = own->memory;
    TRY(restore_names(cx, own) && confinement_copy(cx, own->database, database) &&
        connectors_copy(cx, own->database, database));
    FOR_EACH (relation, database->relations) {
        if (is_needed(service, group, *relation)) TRY(restore_copy(cx, own, *relation));
    }
    return true;
}

static bool adopt_error(Context *cx, WeirStatus status, const WeirError *error) {
    if (status) FAIL_HINT(cx, status, (Span){0}, error->hint, "%s", error->message);
    return true;
}

/* Leaves the member with no connection while a script is changing the definitions. */
static bool copy_catalog(Context *outer, const Service *service, const char *group, GroupMember *member) {
    if (link_is_held(member->link)) return true;
    WeirError error;
    TRY(service_is_running(outer, service) &&
        adopt_error(outer, weir_connect(NULL, &member->connection, &error), &error));
    member->meaning = meaning_of(service, group);
    FOR_EACH (duty, service->duties) {
        const AstOption *version =
            belongs(*duty, group) ? statement_option((*duty)->relation->declaration, "group_version") : NULL;
        if (version) member->share.version = MAX(member->share.version, strtoll(version->value.text, NULL, 10));
    }
    member->on_log = service->on_log;
    member->log_user = service->log_user;
    WeirStatus status = CALL(member->connection, &error, furnish(cx, member->connection, service, group));
    return adopt_error(outer, status, &error);
}

/* ---- Starting and stopping ---- */

static void log_for_member(void *user, const char *line) {
    const GroupMember *member = user;
    char text[1200];
    (void)snprintf(text, sizeof text, "partition %zu: %s", member->share.partition, line);
    if (member->on_log) member->on_log(member->log_user, text);
}

static Service *service_of_link(const WeirLink *link) {
    return link->handle.connection->database->service;
}

static const char *group_folder(Context *cx, const WeirLink *link) {
    const AstName folder = statement_option(link->relation->declaration, "checkpoints")->value;
    const char *path = arena_printf(cx, "%s/%s", folder.text, link->endpoint.facts.group);
    TRY(path && confine_path(cx, link->handle.connection->database, (AstName){path, folder.span}));
    return make_folder(cx, folder.text) ? path : NULL;
}

static bool serve_member(Context *outer, GroupMember *member) {
    WeirError error;
    WeirStatus status =
        CALL(member->connection, &error, service_start(cx, member->connection, log_for_member, member, &member->share));
    return adopt_error(outer, status, &error);
}

static bool start_member(WeirLink *link, size_t partition, size_t count) {
    Service *service = service_of_link(link);
    Context *own = &link->cx;
    CLEANUP(member_cleanup) GroupMember *member = mem_zalloc(own, sizeof *member);
    TRY(member || link_trip(link, own));
    USE_ARENA(own, &member->arena);
    member->link = link;
    member->share = (Share){.spill_folder = service->folder.items,
                            .partition = partition,
                            .partition_count = count,
                            .version = 1,
                            .offset = -1};
    const char *folder = group_folder(own, link);
    if (!folder || !(member->share.folder = share_folder(own, folder, partition))) return link_trip(link, own);
    TRY(LINK_CALL(link, copy_catalog(cx, service, link->endpoint.facts.group, member)));
    if (!member->connection) return true;
    /* If the last owner has just published, the next turn starts from there. */
    if (!serve_member(own, member)) return member->share.is_fenced || link_trip(link, own);
    service_log(service, "group \"%s\" runs partition %zu here", link->endpoint.facts.group, partition);
    bool is_listed = false;
    bool goes_on = LINK_CALL(link, is_listed = vec_push(cx, &service->members, member));
    if (is_listed) member = NULL;
    return goes_on;
}

static bool is_among(size_t partition, const WeirAssignment *assignment) {
    for (size_t i = 0; i < assignment->count; i++) {
        if (assignment->partitions[i] == partition) return true;
    }
    return false;
}

/* Takes those that are to stop off the list. They publish no more. */
static bool take_leavers(const WeirLink *link, const WeirAssignment *assignment, GroupMember **leavers) {
    Service *service = service_of_link(link);
    uint64_t meaning = assignment->count && service->connection ? meaning_of(service, link->endpoint.facts.group) : 0;
    for (size_t i = service->members.count; i-- > 0;) {
        GroupMember *member = service->members.items[i];
        bool stays = is_among(member->share.partition, assignment) && !member->share.is_fenced &&
                     !member->share.has_faltered && member->meaning == meaning;
        if (member->link != link || stays) continue;
        member->share.is_leaving = true;
        member->next_leaver = *leavers;
        *leavers = member;
        service->members.items[i] = service->members.items[--service->members.count];
    }
    return true;
}

/* Whether its sinks have delivered all that it has published. If so, the folder learns of it. */
static bool note_deliveries(GroupMember *member) {
    bool is_publishing = member->share.is_publishing;
    uint64_t owed = member->share.owed;
    FOR_EACH (duty, member->connection->database->service->duties)
        TRY(!(*duty)->outbox || outbox_is_drained((*duty)->outbox));
    share_note_delivered(&member->share, owed);
    return !is_publishing;
}

/* They get a moment to deliver, since the next owner may have other sinks, or ones that cannot tell a repeat. */
static void stop_leavers(WeirLink *link, const WeirAssignment *assignment) {
    GroupMember *leavers = NULL;
    (void)CALL(link->handle.connection, NULL, take_leavers(link, assignment, &leavers));
    Tick deadline = deadline_after(HANDOVER_MS);
    while (leavers) {
        CLEANUP(member_cleanup) GroupMember *leaver = leavers;
        leavers = leaver->next_leaver;
        while (!note_deliveries(leaver) && !leaver->share.is_fenced && clock_steady() < deadline)
            poll(NULL, 0, LOOK_MS);
        service_log(service_of_link(link), "group \"%s\" stops partition %zu here", link->endpoint.facts.group,
                    leaver->share.partition);
    }
}

void group_leave(WeirLink *link) {
    if (link->endpoint.facts.group) stop_leavers(link, &(WeirAssignment){0});
}

static bool find_member(const WeirLink *link, size_t partition, GroupMember **found) {
    FOR_EACH (member, service_of_link(link)->members) {
        if ((*member)->link == link && (*member)->share.partition == partition) *found = *member;
    }
    return true;
}

/* With no sink, members would only read past the rows that a later one is meant to get. */
static bool find_sink(const WeirLink *link, bool *has_sink) {
    FOR_EACH (duty, service_of_link(link)->duties)
        *has_sink |= (*duty)->relation->object == AST_OBJECT_SINK && belongs(*duty, link->endpoint.facts.group);
    return true;
}

bool weir_link_own(WeirLink *link, const WeirAssignment *assignment) {
    bool has_sink = false;
    stop_leavers(link, assignment);
    TRY(LINK_CALL(link, find_sink(link, &has_sink)));
    for (size_t i = 0; has_sink && i < assignment->count; i++) {
        GroupMember *member = NULL;
        TRY(LINK_CALL(link, find_member(link, assignment->partitions[i], &member)));
        assignment->offsets[i] = member ? member->share.offset : WEIR_OFFSET_NONE;
        if (member) (void)note_deliveries(member);
        if (!member) TRY(start_member(link, assignment->partitions[i], assignment->total));
    }
    return true;
}

bool weir_link_group_id(WeirLink *link, size_t total, char *id, size_t size) {
    CLEANUP(arena_free) Arena scratch = {0};
    Context *cx = &link->cx;
    USE_ARENA(cx, &scratch);
    const char *folder = group_folder(cx, link), *found = folder ? share_folder_id(cx, folder, total) : NULL;
    if (!found) return link_trip(link, cx);
    (void)snprintf(id, size, "%s", found);
    return true;
}

/* ---- What the server shows of them. A member's names and duties never change, so its lock is not needed. ---- */

void group_add_figures(const Service *service, const Relation *relation, Figures *figures) {
    FOR_EACH (member, service->members) {
        const WeirConnection *own = (*member)->connection;
        const Relation *copy = relation_find(own, relation->name.text);
        const Duty *duty = copy ? service_duty(own->database->service, copy) : NULL;
        if (!duty) continue;
        figures->partitions++;
        duty_add_figures(duty, figures);
    }
}

const char *group_link_status(Context *cx, const Service *service, const Relation *relation) {
    FOR_EACH (member, service->members) {
        const WeirConnection *own = (*member)->connection;
        const Relation *copy = relation_find(own, relation->name.text);
        const char *status = copy ? link_status(cx, own->database, copy) : "";
        if (!status || (*status && strcmp(status, "connecting") != 0)) return status;
    }
    return "";
}

bool group_add_rejects(Context *cx, const Service *service, Cursor *tap) {
    FOR_EACH (member, service->members) TRY(tap_append(cx, tap, (*member)->connection->database->service->rejects));
    return true;
}
