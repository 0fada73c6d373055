/* `weir shell`: reads statements one at a time, and goes on after an error. */
#pragma once

#include "cli/session.h"

/* Returns the exit status. */
int shell_run(Session *session);
