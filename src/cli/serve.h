/* weir serve. */
#pragma once

#include "cli/options.h"

/* Returns the exit status. */
int serve(const Options *options);
