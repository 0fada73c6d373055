#include "shim/zone.h"

#include <cctz/time_zone.h>
#include <cstring>
#include <exception>
#include <type_traits>

// A cctz::time_zone is one pointer to data that is never freed, so it travels as that pointer.
static_assert(sizeof(cctz::time_zone) == sizeof(void *) && std::is_trivially_copyable_v<cctz::time_zone>);

static cctz::time_zone unwrap(const Zone *zone) {
    cctz::time_zone result;
    std::memcpy(static_cast<void *>(&result), &zone, sizeof result);
    return result;
}

const Zone *shim_zone_load(const char *name) {
    try {
        cctz::time_zone zone;
        if (!cctz::load_time_zone(name, &zone)) return nullptr;
        const Zone *result;
        std::memcpy(&result, &zone, sizeof zone);
        return result;
    } catch (const std::exception &) {
        return nullptr;
    }
}

int64_t shim_zone_offset(const Zone *zone, int64_t utc) {
    return unwrap(zone).lookup(cctz::time_point<cctz::seconds>(cctz::seconds(utc))).offset;
}

int64_t shim_zone_next_jump(const Zone *zone, int64_t utc) {
    cctz::time_zone::civil_transition jump;
    if (!unwrap(zone).next_transition(cctz::time_point<cctz::seconds>(cctz::seconds(utc)), &jump)) return INT64_MAX;
    return jump.from - cctz::civil_second() - shim_zone_offset(zone, utc);
}

ZoneInstants shim_zone_instants(const Zone *zone, int64_t local) {
    auto found = unwrap(zone).lookup(cctz::civil_second() + local);
    return {found.pre.time_since_epoch().count(), found.trans.time_since_epoch().count(),
            found.post.time_since_epoch().count()};
}
