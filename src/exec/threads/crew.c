#include "exec/threads/crew.h"

#include <time.h>

#include "base/thread_pool.h"

void crew_init(Crew *crew, Operator *op, bool (*take_turn)(Operator *op, Context *cx, size_t worker)) {
    *crew = (Crew){.op = op,
                   .take_turn = take_turn,
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .has_work = PTHREAD_COND_INITIALIZER,
                   .has_progress = PTHREAD_COND_INITIALIZER,
                   .horizon = *op->horizon};
    op->horizon = &crew->horizon;
}

static void *work(void *argument) {
    Worker *worker = argument;
    Crew *crew = worker->crew;
    pthread_mutex_lock(&crew->lock);
    while (!crew->is_closing) {
        if (crew->take_turn(crew->op, &worker->cx, worker->number)) {
            pthread_cond_signal(&crew->has_progress);
        } else {
            pthread_cond_wait(&crew->has_work, &crew->lock);
        }
    }
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

bool crew_start(Context *cx, Crew *crew, size_t count) {
    TRY(crew->workers = mem_alloc(cx, count * sizeof *crew->workers));
    pthread_mutex_lock(&crew->lock);
    for (; crew->count < count; crew->count++) {
        Worker *worker = &crew->workers[crew->count];
        *worker = (Worker){.crew = crew, .cx.memory = memory_new_local(cx->memory), .number = crew->count + 1};
        if (worker->cx.memory && thread_start(&worker->thread, work, worker)) continue;
        memory_release(worker->cx.memory);
        break;
    }
    pthread_mutex_unlock(&crew->lock);
    return true;
}

void crew_free(Crew *crew) {
    pthread_mutex_lock(&crew->lock);
    crew->is_closing = true;
    pthread_cond_broadcast(&crew->has_work);
    pthread_mutex_unlock(&crew->lock);
    for (size_t i = 0; i < crew->count; i++) {
        pthread_join(crew->workers[i].thread, NULL);
        memory_release(crew->workers[i].cx.memory);
    }
    mem_free(crew->workers);
    pthread_cond_destroy(&crew->has_work);
    pthread_cond_destroy(&crew->has_progress);
    pthread_mutex_destroy(&crew->lock);
}

/* The application's pulse is only ever called on its own thread. */
static bool pulse(void *owner, Context *cx) {
    const Crew *crew = owner;
    const PipelineOptions *options = crew->op->options;
    if (crew->is_closing) FAIL(cx, WEIR_ERROR_CANCELLED, "the query was cancelled");
    for (size_t i = 0; i < crew->count; i++) {
        if (cx == &crew->workers[i].cx) return true;
    }
    return !options->pulse || options->pulse(options->owner, cx);
}

PipelineOptions crew_options(Crew *crew) {
    const Operator *op = crew->op;
    return (PipelineOptions){
        .batch_rows = op->batch_rows, .cancel = op->options->cancel, .pulse = pulse, .owner = crew};
}

bool crew_await(Context *cx, Crew *crew) {
    enum { PATIENCE = 50000000 };
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += (deadline.tv_nsec + PATIENCE) / TICKS_PER_SECOND;
    deadline.tv_nsec = (deadline.tv_nsec + PATIENCE) % TICKS_PER_SECOND;
    return pthread_cond_timedwait(&crew->has_progress, &crew->lock, &deadline) == 0 || pulse(crew, cx);
}
