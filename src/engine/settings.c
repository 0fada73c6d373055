#include "engine/settings.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/name.h"
#include "column/format.h"
#include "column/parse.h"
#include "engine/confinement.h"
#include "engine/output_file.h"
#include "sql/parser.h"

enum { MOST_THREADS = 1024, MOST_BATCH_ROWS = 1 << 20, LEAST_MEMORY = 1 << 20 };

/* ---- What the machine allows ---- */

static size_t limit_in(const char *folder, const char *group, const char *name) {
    char path[PATH_MAX + 64], text[32];
    (void)snprintf(path, sizeof path, "%s%s/%s", folder, group, name);
    FILE *file = fopen(path, "re");
    if (!file) return SIZE_MAX;
    size_t limit = fgets(text, sizeof text, file) ? strtoull(text, NULL, 10) : 0;
    (void)fclose(file);
    return limit ? limit : SIZE_MAX;
}

/* Each enclosing group may have a lower limit. */
static size_t group_limit(const char *folder, char *group, const char *name) {
    size_t limit = SIZE_MAX;
    for (char *end = group + strcspn(group, "\n"); end; end = strrchr(group, '/')) {
        *end = '\0';
        size_t own = limit_in(folder, group, name);
        limit = MIN(limit, own);
    }
    return limit;
}

static size_t available_memory(void) {
    size_t limit = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups) return limit;
    for (char line[PATH_MAX]; fgets(line, sizeof line, groups);) {
        char *version_one = strstr(line, ":memory:");
        size_t own = SIZE_MAX;
        if (strncmp(line, "0::", 3) == 0) {
            own = group_limit("/sys/fs/cgroup", line + 3, "memory.max");
        } else if (version_one) {
            own = group_limit("/sys/fs/cgroup/memory", version_one + strlen(":memory:"), "memory.limit_in_bytes");
        }
        limit = MIN(limit, own);
    }
    (void)fclose(groups);
    return limit;
}

Settings settings_default(void) {
    return (Settings){.memory = available_memory() / 2,
                      .threads = core_count(),
                      .batch_size = BATCH_ROWS,
                      .max_future = TICKS_PER_HOUR,
                      .max_stall = 30 * TICKS_PER_SECOND,
                      .optimizer = true};
}

void settings_free(Settings *settings) {
    mem_free(MOVE(settings->rejects));
}

/* ---- Reading values ---- */

typedef struct Change {
    WeirConnection *connection;
    const char *name, *value;
    Span span;
} Change;

static bool parse_count(Context *cx, const Change *change, int64_t most, size_t *count) {
    Value value;
    if (!value_parse(TYPE(BIGINT), change->value, strlen(change->value), &value) || value.integer < 1 ||
        value.integer > most) {
        FAIL_AT(cx, WEIR_ERROR_USAGE, change->span, "%s is a whole number from 1 to %lld, not '%s'", change->name,
                (long long)most, change->value);
    }
    *count = (size_t)value.integer;
    return true;
}

static bool parse_switch(Context *cx, const Change *change, bool *flag) {
    bool is_on = name_equal(change->value, "on") || name_equal(change->value, "true");
    if (!is_on && !name_equal(change->value, "off") && !name_equal(change->value, "false")) {
        FAIL_AT(cx, WEIR_ERROR_USAGE, change->span, "%s is on or off, not '%s'", change->name, change->value);
    }
    *flag = is_on;
    return true;
}

double setting_size(const char *text) {
    static const char *const units[][3] = {
        {"", "B", "bytes"}, {"K", "KB", "KiB"}, {"M", "MB", "MiB"}, {"G", "GB", "GiB"}, {"T", "TB", "TiB"},
    };
    size_t digits = strspn(text, "0123456789.");
    const char *unit = text + digits + strspn(text + digits, " ");
    Value number;
    if (!value_parse(TYPE(DOUBLE), text, digits, &number)) return 0;
    for (size_t power = 0; power < COUNT_OF(units); power++) {
        for (size_t i = 0; i < COUNT_OF(units[0]); i++) {
            if (strcasecmp(unit, units[power][i]) == 0) return number.real * (double)(UINT64_C(1) << (10 * power));
        }
    }
    return 0;
}

bool setting_duration(Context *cx, const char *text, Span span, int64_t *ticks) {
    CLEANUP(arena_free) Arena scratch = {0};
    USE_ARENA(cx, &scratch);
    const AstExpr *expr = sql_parse_expr(cx, &(Script){.text = text, .length = strlen(text)});
    if (!expr && cx->error.status == WEIR_ERROR_MEMORY) return false;
    if (!expr || expr->kind != AST_DURATION || expr->interval.months || expr->interval.ticks < 0) {
        FAIL_HINT(cx, WEIR_ERROR_USAGE, span, "write it like 10 MINUTES", "'%s' is not a fixed length of time", text);
    }
    *ticks = expr->interval.ticks;
    return true;
}

/* ---- The settings ---- */

/* What is held already stays on the old account. */
static bool set_memory(Context *cx, const Change *change, Settings *settings) {
    double size = setting_size(change->value);
    if (size < LEAST_MEMORY || size > 1e18) {
        FAIL_HINT(cx, WEIR_ERROR_USAGE, change->span, "write it like 256MB or 4GB",
                  "memory is a size of at least 1MB, not '%s'", change->value);
    }
    TRY(confine_memory(cx, change->connection->database, (size_t)size, change->span));
    TRY(connection_set_budget(cx, change->connection, (size_t)size));
    cx->memory = change->connection->memory;
    settings->memory = (size_t)size;
    return true;
}

static bool set_rejects(Context *cx, const Change *change, Settings *settings) {
    size_t size = strlen(change->value) + 1;
    if (settings->rejects && strcmp(settings->rejects, change->value) == 0) return true;
    char *path = NULL;
    if (size > 1) {
        TRY(confine_path(cx, change->connection->database, (AstName){change->value, change->span}));
        TRY(path = mem_alloc(cx, size));
        memcpy(path, change->value, size);
    }
    close_writer(&change->connection->rejects);
    mem_free(settings->rejects);
    settings->rejects = path;
    return true;
}

static bool set_threads(Context *cx, const Change *change, Settings *settings) {
    size_t threads;
    TRY(parse_count(cx, change, MOST_THREADS, &threads));
    TRY(confine_threads(cx, change->connection->database, threads, change->span));
    settings->threads = threads;
    return true;
}

static bool set_batch_size(Context *cx, const Change *change, Settings *settings) {
    return parse_count(cx, change, MOST_BATCH_ROWS, &settings->batch_size);
}

static bool set_max_future(Context *cx, const Change *change, Settings *settings) {
    return setting_duration(cx, change->value, change->span, &settings->max_future);
}

static bool set_max_stall(Context *cx, const Change *change, Settings *settings) {
    if (change->connection->database->service)
        FAIL_HINT(cx, WEIR_ERROR_USAGE, change->span, "give weir serve --set max_stall=…",
                  "max_stall is fixed once the database is served");
    return setting_duration(cx, change->value, change->span, &settings->max_stall);
}

static bool set_optimizer(Context *cx, const Change *change, Settings *settings) {
    return parse_switch(cx, change, &settings->optimizer);
}

static bool set_always_slice(Context *cx, const Change *change, Settings *settings) {
    return parse_switch(cx, change, &settings->always_slice);
}

static bool set_restore(Context *cx, const Change *change, Settings *settings) {
    return parse_switch(cx, change, &settings->restore_each_batch);
}

static const char *show_size(Context *cx, const void *value) {
    return arena_printf(cx, "%zuMB", *(const size_t *)value >> 20);
}

static const char *show_count(Context *cx, const void *value) {
    return arena_printf(cx, "%zu", *(const size_t *)value);
}

static const char *show_switch(Context *cx, const void *value) {
    return arena_printf(cx, "%s", *(const bool *)value ? "on" : "off");
}

static const char *show_path(Context *cx, const void *value) {
    const char *path = *(char *const *)value;
    return arena_printf(cx, "%s", path ? path : "");
}

static const char *show_duration(Context *cx, const void *value) {
    char text[FORMAT_ROOM];
    char *end = value_format(TYPE(INTERVAL), &(Value){.interval.ticks = *(const int64_t *)value}, text);
    return arena_string(cx, text, (size_t)(end - text));
}

static const struct {
    const char *name;
    bool (*set)(Context *cx, const Change *change, Settings *settings);
    const char *(*show)(Context *cx, const void *value);
    size_t offset;
} table[] = {
    {"memory", set_memory, show_size, offsetof(Settings, memory)},
    {"threads", set_threads, show_count, offsetof(Settings, threads)},
    {"rejects", set_rejects, show_path, offsetof(Settings, rejects)},
    {"max_future", set_max_future, show_duration, offsetof(Settings, max_future)},
    {"max_stall", set_max_stall, show_duration, offsetof(Settings, max_stall)},
    {"batch_size", set_batch_size, show_count, offsetof(Settings, batch_size)},
    {"optimizer", set_optimizer, show_switch, offsetof(Settings, optimizer)},
    {"restore_each_batch", set_restore, show_switch, offsetof(Settings, restore_each_batch)},
    {"always_slice", set_always_slice, show_switch, offsetof(Settings, always_slice)},
};

bool setting_set(Context *cx, WeirConnection *connection, const char *name, const char *value, Span span) {
    Suggestion suggestion = {.wanted = name};
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        if (name_equal(name, table[i].name)) {
            return table[i].set(cx, &(Change){connection, table[i].name, value, span}, &connection->settings);
        }
        suggestion_offer(&suggestion, table[i].name);
    }
    error_set(cx, WEIR_ERROR_USAGE, span, "SHOW SETTINGS lists them", "there is no setting \"%s\"", name);
    suggestion_hint(cx, &suggestion);
    return false;
}

const char *setting_name_at(size_t index) {
    return index < COUNT_OF(table) ? table[index].name : NULL;
}

const char *setting_text_at(Context *cx, const Settings *settings, size_t index) {
    return table[index].show(cx, (const char *)settings + table[index].offset);
}

WeirStatus weir_set(WeirConnection *connection, const char *name, const char *value, WeirError *error) {
    return CALL(connection, error, setting_set(cx, connection, name, value, (Span){0}));
}
