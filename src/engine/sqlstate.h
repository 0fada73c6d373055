/* The codes by which SQL clients tell errors apart. */
#pragma once

#include "base/context.h"

/* Five characters, as PostgreSQL would give them. */
const char *error_sqlstate(const Error *error);
