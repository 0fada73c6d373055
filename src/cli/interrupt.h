/* Signals that ask the command to stop. They cancel the work in progress, so that it cleans up after itself. */
#pragma once

#include "weir.h"

/* NULL stops the cancelling, before the connection is closed. */
void interrupt_watch(WeirConnection *connection);
/* The signal that has come, or 0. */
int interrupt_pending(void);
/* Forgets a Ctrl-C, so that work may go on. Other signals stay pending. */
void interrupt_dismiss(void);
/* If a signal has come, dies of it, which tells the parent why the command ended. */
void interrupt_obey(void);
