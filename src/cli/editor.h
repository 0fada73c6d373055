/* Line editing, history and completion, through libedit. */
#pragma once

#include <stdio.h>

#include "weir.h"

typedef struct Editor Editor;

/* Where the prompt shows: standard error, if the results are redirected. */
FILE *editor_screen(void);

Editor *editor_new(WeirConnection *connection);
void editor_free(Editor *editor);

/* Gives a line with its end, valid until the next call; NULL after Ctrl-D or a signal. A statement recalled from
 * the history comes back with all its lines. */
const char *editor_read(Editor *editor, const char *prompt);
void editor_remember(Editor *editor, const char *statement);
