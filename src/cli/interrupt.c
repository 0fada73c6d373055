#include "cli/interrupt.h"

#include <signal.h>
#include <stdatomic.h>

#include "client/common.h"

/* A signal handler can reach nothing but globals. */
static _Atomic(WeirConnection *) watched;
static atomic_int pending;

static void on_signal(int number) {
    pending = number;
    WeirConnection *connection = watched;
    if (connection) weir_cancel(connection);
}

void interrupt_watch(WeirConnection *connection) {
    static const int SIGNALS[] = {SIGINT, SIGTERM, SIGHUP};
    watched = connection;
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++) {
        struct sigaction inherited;
        sigaction(SIGNALS[i], NULL, &inherited);
        /* Without SA_RESTART, so that a blocked read or write returns. What nohup has ignored stays ignored. */
        if (inherited.sa_handler == SIG_DFL) sigaction(SIGNALS[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
    }
    /* These become failed writes. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

int interrupt_pending(void) {
    return pending;
}

void interrupt_dismiss(void) {
    if (atomic_compare_exchange_strong(&pending, &(int){SIGINT}, 0)) weir_resume(watched);
}

void interrupt_obey(void) {
    if (!pending) return;
    signal(pending, SIG_DFL);
    raise(pending);
}
