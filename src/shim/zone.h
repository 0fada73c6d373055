/* Time zones, from cctz. All times are in seconds since 1970. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct Zone Zone;

/* A local time as instants: by the offset before the nearest jump of the clock, and by the offset after it.
 * All three are equal unless the jump skips the local time (before > after) or repeats it (before < after). */
typedef struct ZoneInstants {
    int64_t before, jump, after;
} ZoneInstants;

/* NULL if there is no such zone. cctz keeps every zone until the process ends. */
const Zone *shim_zone_load(const char *name);
int64_t shim_zone_offset(const Zone *zone, int64_t utc);
/* The first change of its rules after `utc`, or INT64_MAX. */
int64_t shim_zone_next_jump(const Zone *zone, int64_t utc);
ZoneInstants shim_zone_instants(const Zone *zone, int64_t local);

#ifdef __cplusplus
}
#endif
