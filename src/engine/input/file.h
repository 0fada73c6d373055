/* Opening the file, the files or the pipe that a relation reads. */
#pragma once

#include "engine/relation.h"

/* Whether the path is something that can be read only once. */
bool path_is_pipe(const char *path);
/* Whether both name one regular file. */
bool paths_meet(const char *a, const char *b);
/* Refuses a URL. */
bool path_check(Context *cx, AstName path);
/* A pipe's reader stays with the relation; a file's goes to `own`. */
Reader *relation_open(Context *cx, WeirConnection *connection, Relation *relation, OpenReader *own);
void close_reader(OpenReader *input);
