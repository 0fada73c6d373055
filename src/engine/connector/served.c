/* The links of a served database, which follow its catalog. */
#include "engine/connector/link.h"
#include "engine/service/group.h"

/* Clients such as psql send a script one statement at a time. A pause this long after a definition ends it. */
#define LULL (2 * TICKS_PER_SECOND)

static bool has_link(const Links *links, const Relation *relation) {
    FOR_EACH (link, links->running) {
        if ((*link)->relation == relation) return true;
    }
    return false;
}

/* 0 if the relation needs no link. */
static uint64_t served_id(const Service *service, const Relation *relation) {
    if (!relation || relation->is_brokered) return relation ? service_id(service, relation) : 0;
    Outbox *outbox = relation->object == AST_OBJECT_SINK ? service_outbox(service, relation) : NULL;
    uint64_t id = outbox ? outbox_id(outbox) : 0;
    outbox_release(outbox);
    return id;
}

static bool is_linked(const Database *database, const Relation *relation) {
    return !group_of(relation) || service_share(database->service) || group_is_led_by(database, relation);
}

/* A server's script runs after it has started, and may have more views for a stream that has yet to begin. */
static bool awaits_script(const Database *database, const Relation *relation) {
    return stream_has_history(database, relation) && !group_of(relation) &&
           !live_partition(relation->live, 0).bookmark.is_set;
}

/* A definition that no longer works, as when a secret or a certificate is gone, stops only its own link. */
static bool start_served(Context *cx, WeirConnection *connection, Relation *relation, uint64_t id,
                         const WeirConnection *author, bool awaits_lull) {
    const Service *service = connection->database->service;
    WeirConnection *own = connection_clone(cx, connection);
    TRY(own);
    own->defers_sync = true;
    WeirLink *link = link_new(cx, own, id);
    connection_drop(own);
    TRY(link);
    link->relation = relation_retain(relation);
    link->held_by = relation->is_brokered ? author : NULL;
    link->held_until = awaits_lull ? clock_steady() + LULL : 0;
    Context *inner = &link->cx;
    link->endpoint.facts.last_position = service_position(service);
    link->endpoint.label = relation->name.text;
    link->has_given_up = !endpoint_read(inner, connection, relation->declaration, link) ||
                         (!relation->is_brokered && !link_prepare_sink(inner, link, service_outbox(service, relation)));
    return link_launch(cx, link);
}

static bool follow_relation(Context *cx, WeirConnection *connection, WeirLink *link, const WeirConnection *author) {
    const Database *database = connection->database;
    Relation *current = relation_find(connection, link->relation->name.text);
    uint64_t id = served_id(database->service, current);
    if (id == link->id && current == link->relation && is_linked(database, current)) {
        /* A group must not publish its version with half of its definitions changed. */
        bool pauses = link->endpoint.facts.group && author && !link->held_by;
        if (pauses) link->held_by = author;
        if (pauses || link->held_until > clock_steady()) link->held_until = clock_steady() + LULL;
        return true;
    }
    /* Its first reader has come in a later script than the stream, so others may follow in the same way. */
    bool has_started_over = id && id != link->id && current == link->relation && current->is_brokered && !link->held_by;
    link_stop(link, id != link->id);
    return !has_started_over || start_served(cx, connection, current, id, author, true);
}

bool links_follow_catalog(Context *cx, WeirConnection *connection, const WeirConnection *author) {
    Database *database = connection->database;
    Links *links = database->links;
    if (!links) return true;
    for (size_t i = links->running.count; i-- > 0;) {
        if (links->running.items[i]->relation) TRY(follow_relation(cx, connection, links->running.items[i], author));
    }
    FOR_EACH (each, database->relations) {
        const AstStatement *declaration = (*each)->declaration;
        if (!declaration || !path_is_url(declaration->path.text) || has_link(links, *each)) continue;
        uint64_t id = served_id(database->service, *each);
        if (id && is_linked(database, *each))
            TRY(start_served(cx, connection, *each, id, author, !author && awaits_script(database, *each)));
    }
    return true;
}

void links_release(const WeirConnection *author) {
    const Links *links = author->database->links;
    for (size_t i = 0; links && i < links->running.count; i++) {
        WeirLink *link = links->running.items[i];
        if (link->held_by != author) continue;
        link->held_by = NULL;
        bell_ring(&link->bell);
    }
}

void links_stop_served(Database *database) {
    Links *links = database->links;
    for (size_t i = links ? links->running.count : 0; i-- > 0;) {
        if (links->running.items[i]->endpoint.facts.is_served) link_stop(links->running.items[i], false);
    }
}
