/* A progress bar on standard error, for work that has a known end and has already taken a while. */
#pragma once

#include "weir.h"

typedef struct Progress {
    int64_t show_after; /* by steady_ms */
    bool is_shown;
} Progress;

/* A WeirProgressCallback, whose user is a Progress. */
bool progress_draw(void *user, const WeirProgress *state);
/* Erases the bar, so that something else may be printed, and keeps it away for a while. */
void progress_hide(Progress *progress);
