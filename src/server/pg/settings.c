#include "server/pg/settings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define YES "on|true|yes|1"

enum { REPORTED = 1, KEPT = 2 }; /* one that is not kept takes only other spellings of its default */

static const struct Setting {
    const char *name, *usual;
    const char *accepted; /* a pattern; NULL if it cannot be set */
    unsigned flags;
} SETTINGS[] = {
    {"application_name", "", "*", REPORTED | KEPT},
    {"bytea_output", "hex", "@(hex|escape)", KEPT},
    {"client_encoding", "UTF8", "?(')@(UTF8|UTF-8|UNICODE|SQL_ASCII)?(')", REPORTED},
    {"client_min_messages", "notice", "*", KEPT},
    {"DateStyle", "ISO, MDY", "ISO*", REPORTED},
    {"default_transaction_isolation", "read committed", "read committed", 0},
    {"default_transaction_read_only", "off", "@(" YES "|off|false|no|0)", REPORTED | KEPT},
    {"extra_float_digits", "1", "[0123]", KEPT},
    {"idle_in_transaction_session_timeout", "0", "*", KEPT},
    {"in_hot_standby", "off", NULL, REPORTED},
    {"integer_datetimes", "on", NULL, REPORTED},
    {"IntervalStyle", "postgres", "postgres", REPORTED},
    {"is_superuser", "off", NULL, REPORTED},
    {"lock_timeout", "0", "*", KEPT},
    {"max_identifier_length", "255", NULL, 0},
    {"max_index_keys", "32", NULL, 0},
    {"search_path", "\"$user\", public", "*public*", KEPT},
    {"server_encoding", "UTF8", NULL, REPORTED},
    {"server_version", POSTGRES_VERSION " (Weir " WEIR_VERSION ")", NULL, REPORTED},
    {"server_version_num", "150000", NULL, 0},
    {"standard_conforming_strings", "on", "@(" YES ")", REPORTED},
    {"statement_timeout", "0", "+([0-9])?(.+([0-9]))?(?( )@(ms|s|min|h|d))", KEPT},
    {"TimeZone", "UTC", "@(?(Etc/)@(UTC|GMT)|Z|local|?([+-])+(0)?(:00))", REPORTED},
    {"transaction_isolation", "read committed", "read committed", 0},
};
_Static_assert(COUNT_OF(SETTINGS) == SETTING_COUNT, "a session has a value for each");

static const struct Setting *find(const char *name) {
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        if (strcasecmp(SETTINGS[i].name, name) == 0) return &SETTINGS[i];
    }
    return NULL;
}

static const char *value_of(const Session *session, const struct Setting *setting) {
    for (size_t scope = SCOPE_COUNT; scope-- > 0;) {
        if (session->settings[scope][setting - SETTINGS]) return session->settings[scope][setting - SETTINGS];
    }
    return setting->usual;
}

const char *pg_setting_name(size_t index) {
    return index < SETTING_COUNT ? SETTINGS[index].name : NULL;
}

const char *pg_setting_get(const Session *session, const char *name) {
    if (strcasecmp(name, "transaction_read_only") == 0) {
        if (session->block.is_open) return session->block.is_read_only ? "on" : "off";
        name = "default_transaction_read_only";
    }
    const struct Setting *setting = find(name);
    return setting ? value_of(session, setting) : NULL;
}

static void report(Session *session, const struct Setting *setting) {
    if (!(setting->flags & REPORTED) || !session->connection) return;
    Buffer *out = &session->wire.out;
    size_t start = begin_message(out, 'S');
    put_string(out, setting->name);
    put_string(out, value_of(session, setting));
    end_message(out, start);
}

static bool accepts(const struct Setting *setting, const char *value) {
    return setting->accepted && strlen(value) < NAME_SIZE && matches(value, setting->accepted);
}

static bool is_in_time(void *user, const WeirProgress *progress) {
    (void)progress;
    return steady_ms() < ((const Session *)user)->deadline;
}

static void apply_timeout(Session *session) {
    static const struct {
        const char *unit;
        int64_t milliseconds;
    } UNITS[] = {{"s", 1000}, {"min", 60000}, {"h", 3600000}, {"d", 86400000}};
    char *unit;
    double amount = strtod(pg_setting_get(session, "statement_timeout"), &unit);
    for (size_t i = 0; i < COUNT_OF(UNITS); i++) {
        if (strcasecmp(unit + (*unit == ' '), UNITS[i].unit) == 0) amount *= (double)UNITS[i].milliseconds;
    }
    session->timeout_ms = amount < INT32_MAX ? (int64_t)ceil(amount) : INT32_MAX;
    session_start_timeout(session);
    if (session->connection) weir_on_progress(session->connection, session->timeout_ms ? is_in_time : NULL, session);
}

bool pg_setting_set(Session *session, Scope scope, const char *name, const char *value) {
    const struct Setting *setting = find(name);
    if (!setting || !setting->accepted) FAIL(session, "55P02", NULL, "the setting \"%s\" cannot be changed", name);
    if (value && !accepts(setting, value)) {
        FAIL(session, "22023", NULL, "Weir cannot honour '%s' for %s, which stays '%s'", value, setting->name,
             value_of(session, setting));
    }
    if (!(setting->flags & KEPT)) return true;
    if (value && strcmp(setting->usual, "off") == 0) value = matches(value, "@(" YES ")") ? "on" : "off";
    char *copy = NULL;
    if (value) TRY_MEMORY(session, copy = strdup(value));
    for (size_t each = scope; each < SCOPE_COUNT; each++) {
        free(session->settings[each][setting - SETTINGS]);
        session->settings[each][setting - SETTINGS] = each == scope ? copy : NULL;
    }
    report(session, setting);
    apply_timeout(session);
    return true;
}

/* The next word of PGOPTIONS, in which a backslash escapes a space. */
static const char *take_option_word(const char *at, Buffer *word) {
    word->length = 0;
    for (at += strspn(at, " "); *at && *at != ' '; at++) {
        at += at[0] == '\\' && at[1];
        put_int(word, *at, 1);
    }
    put_int(word, 0, 1);
    return at + strspn(at, " ");
}

/* Each is -c name=value, or --name=value. */
static bool offer_options(Session *session, const char *options) {
    AUTO_BUFFER Buffer word = {0};
    while (*options) {
        options = take_option_word(options, &word);
        TRY_MEMORY(session, !word.has_failed);
        char *name = word.bytes + (matches(word.bytes, "-[c-]*") ? 2 : 0), *equals = strchr(name, '=');
        if (!*name) continue;
        if (!equals) FAIL(session, "42601", NULL, "an option is written -c name=value");
        *equals = '\0';
        if (!find(name))
            FAIL(session, "42704", "change Weir's own settings with SET", "\"%s\" cannot be set at the start", name);
        TRY(pg_setting_set(session, SCOPE_START, name, equals + 1));
    }
    return true;
}

bool pg_setting_offer(Session *session, const char *name, const char *value) {
    if (strcmp(name, "options") == 0) return offer_options(session, value);
    const struct Setting *setting = find(name);
    /* Drivers offer their machine's time zone and date style, and heed the answer. Not so with the encoding. */
    bool is_answered = setting && setting->flags == REPORTED && strcmp(setting->name, "client_encoding") != 0;
    return !setting || is_answered || pg_setting_set(session, SCOPE_START, name, value);
}

void pg_settings_report(Session *session) {
    for (size_t i = 0; i < SETTING_COUNT; i++) report(session, &SETTINGS[i]);
    apply_timeout(session);
}

bool pg_settings_forget(Session *session, Scope from) {
    bool had_any = false;
    for (size_t scope = from; scope < SCOPE_COUNT; scope++) {
        for (char **value = session->settings[scope]; value < session->settings[scope] + SETTING_COUNT; value++) {
            had_any |= *value != NULL;
            free(*value);
            *value = NULL;
        }
    }
    return had_any;
}
