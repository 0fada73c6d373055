#include "cli/progress.h"

#include <inttypes.h>

#include "cli/terminal.h"
#include "client/common.h"

enum { QUIET_MS = 500 };

bool progress_draw(void *user, const WeirProgress *state) {
    static const char BAR[] = "==============================";
    Progress *progress = user;
    if (state->fraction < 0) progress_hide(progress);
    if (steady_ms() < progress->show_after) return true;

    int cells = sizeof BAR - 1;
    char line[128];
    snprintf(line, sizeof line, "%s %3.0f%% [%-*.*s] %" PRIu64 " rows", state->stage, state->fraction * 100, cells,
             (int)(state->fraction * cells), BAR, state->rows);
    fprintf(stderr, "\r%.*s\033[K", (int)terminal_width(stderr) - 1, line);
    fflush(stderr);
    progress->is_shown = true;
    return true;
}

void progress_hide(Progress *progress) {
    if (progress->is_shown) {
        fputs("\r\033[K", stderr);
        fflush(stderr);
    }
    *progress = (Progress){.show_after = steady_ms() + QUIET_MS};
}
