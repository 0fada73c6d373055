/* Mutexes that are held to the end of a block, and waits that end on the steady clock. */
#pragma once

#include <pthread.h>
#include <time.h>

#include "base/context.h"
#include "base/tick.h"

static inline void locked_cleanup(pthread_mutex_t **mutex) {
    pthread_mutex_unlock(*mutex);
}
#define LOCKED(mutex)                                                                                                  \
    CLEANUP(locked_cleanup) __attribute__((unused)) pthread_mutex_t *locked_ = (mutex);                                \
    pthread_mutex_lock(locked_)

/* False once the deadline has passed. TICK_MAX is none. */
static inline bool wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, Tick deadline) {
    if (deadline == TICK_MAX) return pthread_cond_wait(condition, mutex) == 0;
    struct timespec end = {deadline / TICKS_PER_SECOND, deadline % TICKS_PER_SECOND};
    return pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &end) == 0;
}
