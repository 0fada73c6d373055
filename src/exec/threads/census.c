#include "exec/threads/census.h"

#include "column/compare.h"

bool census_add(Context *cx, Census *census, Column *const *keys, size_t width, size_t count) {
    AUTO_FREE uint64_t *hashes = mem_alloc(cx, count * sizeof *hashes);
    TRY(hashes);
    rows_hash(keys, width, count, 0, hashes);
    for (size_t i = 0; i < count; i++) census->seen[(hashes[i] >> 32) % sizeof census->seen] = 1;
    return true;
}

bool census_has_many(const Census *census) {
    size_t distinct = 0;
    for (size_t i = 0; i < sizeof census->seen; i++) distinct += census->seen[i];
    return distinct > sizeof census->seen / 4;
}
