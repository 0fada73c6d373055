#include "server/http/workers.h"

static Job *await_job(Workers *workers) {
    pthread_mutex_lock(&workers->lock);
    while (STAILQ_EMPTY(&workers->jobs) && !workers->is_closing) pthread_cond_wait(&workers->has_work, &workers->lock);
    Job *job = STAILQ_FIRST(&workers->jobs);
    if (job) STAILQ_REMOVE_HEAD(&workers->jobs, link);
    pthread_mutex_unlock(&workers->lock);
    return job;
}

static void *work(void *workers) {
    for (Job *job; (job = await_job(workers));) job->run(job->argument);
    return NULL;
}

bool workers_open(Workers *workers, size_t most) {
    *workers = (Workers){.threads = calloc(most, sizeof(pthread_t)),
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .has_work = PTHREAD_COND_INITIALIZER};
    STAILQ_INIT(&workers->jobs);
    return workers->threads != NULL;
}

bool workers_start(Workers *workers, Job *job, size_t under_way) {
    if (workers->count < under_way) {
        if (server_thread(&workers->threads[workers->count], work, workers) != 0) return false;
        workers->count++;
    }
    pthread_mutex_lock(&workers->lock);
    STAILQ_INSERT_TAIL(&workers->jobs, job, link);
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_signal(&workers->has_work);
    return true;
}

void workers_close(Workers *workers) {
    pthread_mutex_lock(&workers->lock);
    workers->is_closing = true;
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_broadcast(&workers->has_work);
    for (size_t i = 0; i < workers->count; i++) pthread_join(workers->threads[i], NULL);
    free(workers->threads);
}
