/* One stray word makes a file's column of numbers TEXT, in which 10 comes before 9. A query that depends on the order
 * of such a column is refused. */
#pragma once

#include "plan/build.h"

/* The job has been laid out, and not yet rewritten. */
bool refuse_order_of_strays(const Builder *b, const Job *job);
