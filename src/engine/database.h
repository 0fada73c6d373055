/* What the connections to one database share. All of the engine runs under its lock, so the reference counts of
 * relations and documents are plain numbers. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "engine/document.h"
#include "store/store.h"

typedef struct Confinement Confinement;
typedef struct Relation Relation;
typedef struct Standing Standing;
typedef struct Service Service;
typedef struct Links Links;
typedef Vec(Relation *) Relations;

typedef struct Database {
    WeirConnection *first; /* owns the database; each of the others keeps it alive */
    pthread_mutex_t lock;
    _Atomic(struct Handle *) abandoned; /* freed by callers that could not take the lock */
    Document *dead;                     /* freed once the call's error, which may point into them, is rendered */
    struct Bell *waiters;
    Confinement *confinement; /* or NULL */
    Memory *exports;          /* has no budget: what it pays for belongs to the caller */

    Store *store;
    bool has_current_names; /* `relations` match the store */
    Relations relations;    /* in the order they were made */
    Relations bare_pipes;
    bool has_read_stdin;
    Vec(Standing *) standing;
    struct TableChange *changes; /* of a served one: those under way, each of which has its table to itself */
    Service *service;            /* NULL unless it is served */
    Links *links;                /* NULL until a connector is registered */
} Database;

/* `directory` is NULL for a database in memory. It takes over cx->memory as its account for exports. */
Database *database_open(Context *cx, WeirConnection *first, const char *directory);
void database_close(Database *database);

static inline bool database_is_stored(const Database *database) {
    return store_folder(database->store) != NULL;
}

/* Frees the documents that nothing refers to any more. */
void database_bury(Database *database);
