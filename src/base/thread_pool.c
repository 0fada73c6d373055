#include "base/thread_pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "base/memory.h"

struct ThreadPool {
    pthread_mutex_t lock;
    pthread_cond_t has_work, has_finished;
    Task *first, *last;
    size_t unfinished; /* tasks queued or running */
    size_t size, started;
    bool is_closing;
    pthread_t workers[];
};

size_t core_count(void) {
#ifdef CPU_COUNT
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0) return (size_t)CPU_COUNT(&cores);
#endif
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (size_t)online : 1;
}

ThreadPool *thread_pool_new(Context *cx, size_t threads) {
    ThreadPool *pool = mem_zalloc(cx, sizeof *pool + threads * sizeof(pthread_t));
    TRY(pool);
    pool->size = MAX(threads, 1);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->has_work, NULL);
    pthread_cond_init(&pool->has_finished, NULL);
    return pool;
}

void thread_pool_free(ThreadPool *pool) {
    if (!pool) return;
    pthread_mutex_lock(&pool->lock);
    pool->is_closing = true;
    pthread_cond_broadcast(&pool->has_work);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->started; i++) pthread_join(pool->workers[i], NULL);
    pthread_cond_destroy(&pool->has_finished);
    pthread_cond_destroy(&pool->has_work);
    pthread_mutex_destroy(&pool->lock);
    mem_free(pool);
}

size_t thread_pool_size(const ThreadPool *pool) {
    return pool ? pool->size : 1;
}

/* Called with the lock held, which it gives up while it runs a task or sleeps on `idle`. */
static void run_or_sleep(ThreadPool *pool, pthread_cond_t *idle) {
    Task *task = pool->first;
    if (!task) {
        pthread_cond_wait(idle, &pool->lock);
        return;
    }
    pool->first = task->next;
    pthread_mutex_unlock(&pool->lock);
    task->run(task);
    pthread_mutex_lock(&pool->lock);
    task->is_busy = false;
    pool->unfinished--;
    pthread_cond_broadcast(&pool->has_finished);
}

static void *work(void *argument) {
    ThreadPool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->is_closing) run_or_sleep(pool, &pool->has_work);
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool has_started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return has_started;
}

/* If none can start, waiters do the work. */
static void start_worker(ThreadPool *pool) {
    pool->started += thread_start(&pool->workers[pool->started], work, pool);
}

void thread_pool_submit(ThreadPool *pool, Task *task) {
    if (!pool) {
        task->run(task);
        return;
    }
    pthread_mutex_lock(&pool->lock);
    task->next = NULL;
    task->is_busy = true;
    *(pool->first ? &pool->last->next : &pool->first) = task;
    pool->last = task;
    pool->unfinished++;
    if (pool->started + 1 < MIN(pool->size, pool->unfinished)) start_worker(pool);
    pthread_cond_signal(&pool->has_work);
    pthread_mutex_unlock(&pool->lock);
}

void thread_pool_wait(ThreadPool *pool, Task *task) {
    if (!pool) return;
    pthread_mutex_lock(&pool->lock);
    while (task->is_busy) run_or_sleep(pool, &pool->has_finished);
    pthread_mutex_unlock(&pool->lock);
}
