#include "engine/database.h"

#include "engine/confinement.h"
#include "engine/connector/connector.h"
#include "engine/service/service.h"
#include "engine/statement/restore.h"

Database *database_open(Context *cx, WeirConnection *first, const char *directory) {
    AUTO_FREE Database *database = mem_zalloc(cx, sizeof *database);
    TRY(database && (database->store = store_open(cx, directory)));
    database->first = first;
    first->database = database;
    if (!restore_names(cx, first)) {
        cx->error.span = (Span){0};
        database_bury(database);
        store_close(database->store);
        return NULL;
    }
    database->exports = cx->memory;
    /* This kind tells a thread that it holds the lock already, as it does in a callback. */
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_init(&database->lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
    return MOVE(database);
}

void database_bury(Database *database) {
    while (database->dead) {
        Document *document = database->dead;
        database->dead = document->next_dead;
        document_free(document);
    }
}

void database_close(Database *database) {
    links_free(database);
    service_free(database->service);
    vec_free(&database->standing);
    relations_free(&database->relations);
    relations_free(&database->bare_pipes);
    database_bury(database);
    store_close(database->store);
    pthread_mutex_destroy(&database->lock);
    memory_release(database->exports);
    confinement_free(database->confinement);
    mem_free(database);
}
