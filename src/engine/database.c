#include "engine/database.h"

#include "engine/confinement.h"
#include "engine/connector.h"

Database *database_open(Context *cx, WeirConnection *first, const char *directory) {
    if (directory) {
        FAIL_HINT(cx, WEIR_ERROR_USAGE, (Span){0}, "leave out the directory; COPY … TO 'file' keeps rows between runs",
                  "stored databases are not available in this version");
    }
    Database *database = mem_zalloc(cx, sizeof *database);
    TRY(database);
    database->first = first;
    database->exports = cx->memory;
    /* This kind tells a thread that it holds the lock already, as it does in a callback. */
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_init(&database->lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
    return database;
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
    vec_free(&database->standing);
    relations_free(&database->relations);
    relations_free(&database->bare_pipes);
    database_bury(database);
    pthread_mutex_destroy(&database->lock);
    memory_release(database->exports);
    confinement_free(database->confinement);
    mem_free(database);
}
