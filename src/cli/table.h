/* Results as aligned text on standard output. */
#pragma once

#include "cli/progress.h"

/* Shows the rows of a live result as they come. */
WeirStatus print_table(WeirResult *result, bool is_live, Progress *progress, uint64_t *row_count, WeirError *error);
/* For EXPLAIN, whose rows are lines. */
WeirStatus print_lines(WeirResult *result, Progress *progress, WeirError *error);
