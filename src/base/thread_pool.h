/* Runs tasks side by side. Threads start only as tasks queue up, and whoever waits for a task runs queued ones
 * meanwhile, so a single task starts no thread. Any thread may call these. A NULL pool runs each task at once. */
#pragma once

#include <pthread.h>

#include "base/context.h"

typedef struct ThreadPool ThreadPool;

/* Make it the first member of the task's own state. A task needs a Context of its own, and never blocks. */
typedef struct Task Task;
struct Task {
    void (*run)(Task *task);
    Task *next;   /* the pool's */
    bool is_busy; /* the pool's; false at first */
};

/* How many cores this process may use. */
size_t core_count(void);

/* Starts a thread that takes no signals, which are the application's. False if the system has none to give. */
bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* `threads` counts the caller. */
ThreadPool *thread_pool_new(Context *cx, size_t threads);
/* Every task must have been waited for. Accepts NULL. */
void thread_pool_free(ThreadPool *pool);
size_t thread_pool_size(const ThreadPool *pool);

/* Tasks begin in the order they were submitted. */
void thread_pool_submit(ThreadPool *pool, Task *task);
/* Returns once `task` has run, or at once if it was never submitted. */
void thread_pool_wait(ThreadPool *pool, Task *task);
