/* The threads of one operator. They and its caller take short turns at its pipelines, and one lock guards all that
 * they share. Whoever takes a turn holds the lock, and gives it up for the work itself. */
#pragma once

#include <pthread.h>

#include "exec/operator.h"

typedef struct Crew Crew;

typedef struct Worker {
    Crew *crew;
    pthread_t thread;
    Context cx;
    size_t number; /* from 1; the caller is 0 */
} Worker;

struct Crew {
    Operator *op;
    bool (*take_turn)(Operator *op, Context *cx, size_t worker); /* false if there is nothing to do */
    Horizon horizon; /* their own copy; the input is finite, so it never changes */
    Worker *workers;
    size_t count;
    pthread_mutex_t lock;
    pthread_cond_t has_work, has_progress;
    _Atomic bool is_closing;
};

void crew_init(Crew *crew, Operator *op, bool (*take_turn)(Operator *op, Context *cx, size_t worker));
/* Starts as many workers as the system will give, up to `count`. */
bool crew_start(Context *cx, Crew *crew, size_t count);
void crew_free(Crew *crew);

/* Those of a pipeline that it runs. */
PipelineOptions crew_options(Crew *crew);
/* The caller waits, with the lock held, until a worker has had a turn or it is time for a pulse. */
bool crew_await(Context *cx, Crew *crew);
