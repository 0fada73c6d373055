/* Blocks of a finite input on their way to a query: each is counted, and stamped if it has not been. */
#pragma once

#include <stdatomic.h>

#include "engine/input/intake.h"
#include "io/order_blocks.h"

/* How far a job is through its finite inputs. */
typedef struct Meter {
    _Atomic uint64_t done; /* threads that share the work read some rows twice */
    uint64_t total;
} Meter;

/* Both take over `inner`, which may be NULL after a failure, and accept NULL for the meter. */
Blocks *relay_counting(Context *cx, Blocks *inner, Meter *meter);
/* For rows that intake_probe has found clean, from the input's row `first_row` on. Any thread may call it. */
Blocks *relay_stamping(Context *cx, Blocks *inner, Meter *meter, const Intake *intake, uint64_t first_row);
