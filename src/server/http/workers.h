/* Threads for handlers. A job never waits for another to end: when none is free, there is one more thread. */
#pragma once

#include <sys/queue.h>

#include "server/server.h"

typedef struct Job {
    void (*run)(void *argument);
    void *argument;
    STAILQ_ENTRY(Job) link;
} Job;

typedef struct Workers {
    pthread_t *threads;
    size_t count;

    pthread_mutex_t lock;
    pthread_cond_t has_work;
    STAILQ_HEAD(, Job) jobs;
    bool is_closing;
} Workers;

/* They are to be closed either way. */
bool workers_open(Workers *workers, size_t most);
/* `under_way` counts the jobs that may still be at work, this one too, and is at most `most`. */
bool workers_start(Workers *workers, Job *job, size_t under_way);
/* Waits for all jobs. */
void workers_close(Workers *workers);
