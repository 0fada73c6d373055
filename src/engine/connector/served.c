/* The links of a served database, which follow its catalog. */
#include "engine/connector/link.h"
#include "engine/service/group.h"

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

/* A definition that no longer works, as when a secret or a certificate is gone, stops only its own link. */
static bool start_served(Context *cx, WeirConnection *connection, Relation *relation, uint64_t id,
                         const WeirConnection *author) {
    const Service *service = connection->database->service;
    WeirConnection *own = connection_clone(cx, connection);
    TRY(own);
    own->defers_sync = true;
    WeirLink *link = link_new(cx, own, id);
    connection_drop(own);
    TRY(link);
    link->relation = relation_retain(relation);
    link->held_by = relation->is_brokered ? author : NULL;
    Context *inner = &link->cx;
    link->endpoint.facts.last_position = service_position(service);
    link->endpoint.label = relation->name.text;
    link->has_given_up = !endpoint_read(inner, connection, relation->declaration, link) ||
                         (!relation->is_brokered && !link_prepare_sink(inner, link, service_outbox(service, relation)));
    return link_launch(cx, link);
}

bool links_follow_catalog(Context *cx, WeirConnection *connection, const WeirConnection *author) {
    Database *database = connection->database;
    Links *links = database->links;
    if (!links) return true;
    for (size_t i = links->running.count; i-- > 0;) {
        WeirLink *link = links->running.items[i];
        if (!link->relation) continue;
        const Relation *current = relation_find(connection, link->relation->name.text);
        bool is_over = served_id(database->service, current) != link->id;
        if (is_over || current != link->relation || !is_linked(database, current)) link_stop(link, is_over);
    }
    FOR_EACH (each, database->relations) {
        const AstStatement *declaration = (*each)->declaration;
        if (!declaration || !path_is_url(declaration->path.text) || has_link(links, *each)) continue;
        uint64_t id = served_id(database->service, *each);
        if (id && is_linked(database, *each)) TRY(start_served(cx, connection, *each, id, author));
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
