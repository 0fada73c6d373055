#include "server/pg/commands.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "server/pg/settings.h"

static const char READ_ONLY[] = "default_transaction_read_only";

typedef struct Savepoint {
    char name[NAME_SIZE];
    uint64_t changes;
} Savepoint;

enum { MOST_SAVEPOINTS = 10000 };

/* ---- Parsing: each starts after the verb, and returns false if the statement is not as it should be ---- */

static bool parse_modes(Words *words, Command *command) {
    for (;; words_take(words, ",")) {
        if (words_take(words, "READ ONLY")) {
            command->access = ACCESS_READ_ONLY;
        } else if (words_take(words, "READ WRITE")) {
            command->access = ACCESS_READ_WRITE;
        } else if (words_take(words, "ISOLATION LEVEL")) {
            command->asks_isolation = words_take(words, "SERIALIZABLE") || words_take(words, "REPEATABLE READ");
            TRY(command->asks_isolation || words_take(words, "READ COMMITTED") ||
                words_take(words, "READ UNCOMMITTED"));
        } else if (!words_take(words, "DEFERRABLE") && !words_take(words, "NOT DEFERRABLE")) {
            return true;
        }
    }
}

static bool parse_savepoint(Words *words, Command *command) {
    words_take(words, "SAVEPOINT");
    return words_take_name(words, command->name);
}

static bool parse_name_or_all(Words *words, Command *command) {
    words_take(words, "PREPARE");
    return words_take(words, "ALL") || words_take_name(words, command->name);
}

static bool parse_setting(Words *words, Command *command) {
    static const char *const PHRASES[][2] = {{"TIME ZONE", "TimeZone"},
                                             {"TRANSACTION ISOLATION LEVEL", "transaction_isolation"},
                                             {"NAMES", "client_encoding"},
                                             {"SCHEMA", "search_path"}};
    for (size_t i = 0; i < COUNT_OF(PHRASES); i++) {
        if (words_take(words, PHRASES[i][0])) return snprintf(command->name, NAME_SIZE, "%s", PHRASES[i][1]) > 0;
    }
    return words_take_name(words, command->name);
}

static bool parse_reset(Words *words, Command *command) {
    return words_take(words, "ALL") || parse_setting(words, command);
}

static bool parse_set(Words *words, Command *command) {
    command->is_local = !words_take(words, "SESSION") && words_take(words, "LOCAL");
    TRY(parse_setting(words, command));
    if (!words_take(words, "=")) words_take(words, "TO");
    command->has_value = !words_take(words, "DEFAULT");
    for (size_t length = 0; command->has_value;) {
        char item[NAME_SIZE];
        const char *sign = words_take(words, "-") ? "-" : "";
        TRY(words_take_name(words, item));
        length +=
            (size_t)snprintf(command->value + length, NAME_SIZE - length, "%s%s%s", length ? ", " : "", sign, item);
        TRY(length < NAME_SIZE);
        if (!words_take(words, ",")) break;
    }
    return true;
}

static bool parse_fetch(Words *words, Command *command) {
    if (!words_take(words, "NEXT")) words_take(words, "FORWARD");
    command->count = !words_take(words, "ALL");
    if (words->next.kind == WEIR_TOKEN_NUMBER) {
        char *end = NULL;
        TRY(words_take_name(words, command->value) && (command->count = strtoull(command->value, &end, 10)) && !*end);
    }
    if (!words_take(words, "FROM")) words_take(words, "IN");
    return words_take_name(words, command->name);
}

/* ---- Transaction blocks ---- */

bool block_allows(Session *session, const char *change) {
    if (strcmp(pg_setting_get(session, "transaction_read_only"), "on") != 0) return true;
    FAIL(session, "25006", NULL, "cannot run %s in a read-only transaction", change);
}

static bool check_isolation(Session *session, const Command *command) {
    if (!command->asks_isolation) return true;
    FAIL(session, "0A000", "each statement sees what holds when it starts, as in READ COMMITTED",
         "Weir has no isolation that spans statements");
}

static bool set_transaction(Session *session, const Command *command) {
    TRY(check_isolation(session, command));
    if (command->access) session->block.is_read_only = command->access == ACCESS_READ_ONLY;
    return true;
}

static bool set_characteristics(Session *session, const Command *command) {
    return check_isolation(session, command) &&
           (!command->access ||
            pg_setting_set(session, SCOPE_SESSION, READ_ONLY, command->access == ACCESS_READ_ONLY ? "on" : "off"));
}

static bool begin(Session *session, const Command *command) {
    Block *block = &session->block;
    TRY(check_isolation(session, command));
    if (!block->is_open)
        *block = (Block){.is_open = true, .is_read_only = strcmp(pg_setting_get(session, READ_ONLY), "on") == 0};
    return set_transaction(session, command);
}

static bool commit(Session *session, const Command *command) {
    (void)command;
    buffer_free(&session->block.savepoints);
    session->block = (Block){0};
    if (pg_settings_forget(session, SCOPE_BLOCK)) pg_settings_report(session);
    portals_close(session, false);
    return true;
}

static bool check_unchanged(Session *session, uint64_t changes) {
    if (changes == 0) return true;
    FAIL(session, "0A000",
         "Weir applies each statement at once, whole or not at all; one INSERT or COPY can hold many rows",
         "cannot roll back: %" PRIu64 " statement%s already taken effect", changes, changes == 1 ? " has" : "s have");
}

static bool roll_back(Session *session, const Command *command) {
    uint64_t changes = session->block.is_open ? session->block.changes : 0;
    return commit(session, command) && check_unchanged(session, changes);
}

static bool save(Session *session, const Command *command) {
    Block *block = &session->block;
    if (!block->is_open) FAIL(session, "25P01", NULL, "a savepoint needs a transaction block");
    if (block->savepoints.length == MOST_SAVEPOINTS * sizeof(Savepoint))
        FAIL(session, "54000", NULL, "a block may hold %d savepoints", MOST_SAVEPOINTS);
    Savepoint savepoint = {.changes = block->changes};
    memcpy(savepoint.name, command->name, NAME_SIZE);
    put_bytes(&block->savepoints, &savepoint, sizeof savepoint);
    TRY_MEMORY(session, !block->savepoints.has_failed);
    return true;
}

/* Forgets the savepoints after the one named, and gives the changes since it. */
static bool return_to(Session *session, const char *name, uint64_t *changes) {
    Buffer *savepoints = &session->block.savepoints;
    for (size_t end = savepoints->length; end; end -= sizeof(Savepoint)) {
        const Savepoint *savepoint = (const Savepoint *)(void *)(savepoints->bytes + end) - 1;
        if (strcmp(savepoint->name, name) != 0) continue;
        savepoints->length = end;
        *changes = session->block.changes - savepoint->changes;
        return true;
    }
    FAIL(session, "3B001", NULL, "savepoint \"%s\" does not exist", name);
}

static bool release(Session *session, const Command *command) {
    uint64_t changes;
    TRY(return_to(session, command->name, &changes));
    session->block.savepoints.length -= sizeof(Savepoint);
    return true;
}

static bool roll_back_to(Session *session, const Command *command) {
    uint64_t changes;
    return return_to(session, command->name, &changes) && check_unchanged(session, changes);
}

/* ---- Settings, statements and cursors ---- */

static bool set(Session *session, const Command *command) {
    if (command->is_local && !session->block.is_open)
        FAIL(session, "25P01", NULL, "SET LOCAL needs a transaction block");
    Scope scope = command->is_local ? SCOPE_BLOCK : SCOPE_SESSION;
    if (command->name[0])
        return pg_setting_set(session, scope, command->name, command->has_value ? command->value : NULL);
    if (pg_settings_forget(session, scope)) pg_settings_report(session);
    return true;
}

static bool deallocate(Session *session, const Command *command) {
    if (!command->name[0]) {
        statements_close(session);
        return true;
    }
    TRY(statement_get(session, command->name));
    statement_close(session, command->name);
    return true;
}

static bool close_cursor(Session *session, const Command *command) {
    if (!command->name[0]) {
        portals_close(session, true);
        return true;
    }
    TRY(portal_get(session, command->name));
    portal_close(session, command->name);
    return true;
}

static bool discard(Session *session, const Command *command) {
    return close_cursor(session, command) && deallocate(session, command) && set(session, command);
}

/* ---- The verbs ---- */

typedef enum Outcome { GIVES_TAG, SHOWS, FETCHES, MOVES } Outcome;

/* A phrase comes before any that it starts with. WORK or TRANSACTION may follow the first word of a block's verbs. */
static const struct Verb {
    const char *phrase, *tag;
    bool (*parse)(Words *words, Command *command);
    bool (*run)(Session *session, const Command *command);
    Outcome outcome;
} VERBS[] = {
    {"BEGIN", "BEGIN", parse_modes, begin, GIVES_TAG},
    {"START TRANSACTION", "START TRANSACTION", parse_modes, begin, GIVES_TAG},
    {"COMMIT", "COMMIT", NULL, commit, GIVES_TAG},
    {"END", "COMMIT", NULL, commit, GIVES_TAG},
    {"ROLLBACK TO", "ROLLBACK", parse_savepoint, roll_back_to, GIVES_TAG},
    {"ROLLBACK WORK TO", "ROLLBACK", parse_savepoint, roll_back_to, GIVES_TAG},
    {"ROLLBACK TRANSACTION TO", "ROLLBACK", parse_savepoint, roll_back_to, GIVES_TAG},
    {"ROLLBACK", "ROLLBACK", NULL, roll_back, GIVES_TAG},
    {"ABORT", "ROLLBACK", NULL, roll_back, GIVES_TAG},
    {"SAVEPOINT", "SAVEPOINT", parse_savepoint, save, GIVES_TAG},
    {"RELEASE", "RELEASE", parse_savepoint, release, GIVES_TAG},
    {"SET TRANSACTION", "SET", parse_modes, set_transaction, GIVES_TAG},
    {"SET SESSION CHARACTERISTICS AS TRANSACTION", "SET", parse_modes, set_characteristics, GIVES_TAG},
    {"SET SESSION AUTHORIZATION DEFAULT", "SET", NULL, NULL, GIVES_TAG},
    {"SET", "SET", parse_set, set, GIVES_TAG},
    {"RESET", "RESET", parse_reset, set, GIVES_TAG},
    {"SHOW", "SHOW", parse_setting, NULL, SHOWS},
    {"DEALLOCATE ALL", "DEALLOCATE ALL", NULL, deallocate, GIVES_TAG},
    {"DEALLOCATE", "DEALLOCATE", parse_name_or_all, deallocate, GIVES_TAG},
    {"DISCARD ALL", "DISCARD ALL", NULL, discard, GIVES_TAG},
    {"DISCARD PLANS", "DISCARD PLANS", NULL, NULL, GIVES_TAG},
    {"DISCARD SEQUENCES", "DISCARD SEQUENCES", NULL, NULL, GIVES_TAG},
    {"DISCARD TEMP", "DISCARD TEMP", NULL, NULL, GIVES_TAG},
    {"UNLISTEN *", "UNLISTEN", NULL, NULL, GIVES_TAG},
    {"CLOSE", "CLOSE CURSOR", parse_name_or_all, close_cursor, GIVES_TAG},
    {"FETCH", "FETCH", parse_fetch, NULL, FETCHES},
    {"MOVE", "MOVE", parse_fetch, NULL, MOVES},
};

bool command_parse(Session *session, Words words, Command **command) {
    const struct Verb *verb = VERBS;
    while (verb < VERBS + COUNT_OF(VERBS) && !words_take(&words, verb->phrase)) verb++;
    if (verb == VERBS + COUNT_OF(VERBS)) return true;
    bool is_of_block = verb->run == begin || verb->run == commit || verb->run == roll_back;
    if (is_of_block && words_among(&words, "WORK TRANSACTION")) words_skip(&words);
    Command parsed = {.verb = verb};
    bool is_parsed = !verb->parse || verb->parse(&words, &parsed);
    while (words_take(&words, ";")) continue;
    bool may_be_the_engines = verb->parse == parse_set || verb->outcome == SHOWS;
    if (may_be_the_engines && !pg_setting_get(session, parsed.name)) return true;
    if (!is_parsed || !words_ended(&words)) {
        session->problem.position = count_characters(words.sql, words.next.offset) + 1;
        FAIL(session, "42601",
             verb->parse == parse_fetch ? "the form is FETCH [count | ALL] FROM cursor; it moves only forward" : NULL,
             "Weir has no such form of %s", verb->phrase);
    }
    TRY_MEMORY(session, *command = malloc(sizeof parsed));
    **command = parsed;
    return true;
}

bool command_is_show(const Command *command) {
    return command->verb->outcome == SHOWS;
}

bool command_gives_rows(const Command *command) {
    return command_is_show(command) || command->verb->outcome == FETCHES;
}

static Portal *cursor_of(Session *session, const Command *command) {
    Portal *cursor = portal_get(session, command->name);
    if (!cursor || (cursor->is_started && cursor->prepared->route != ROUTE_COMMAND)) return cursor;
    problem_set(session, "55000", NULL, "\"%s\" is not the cursor of a query", command->name);
    return NULL;
}

bool command_start(Session *session, const Command *command, Columns *columns, Sheet *sheet) {
    if (command->verb->outcome == FETCHES) {
        const Portal *cursor = cursor_of(session, command);
        TRY(cursor);
        TRY_MEMORY(session, pg_columns_copy(columns, &cursor->columns));
    } else if (command_is_show(command)) {
        if (sheet) sheet_add(sheet, pg_setting_get(session, command->name));
        TRY_MEMORY(session, pg_columns_add(columns, command->name, type_for(WEIR_TYPE_TEXT), -1) &&
                                !(sheet && sheet->cells.has_failed));
    }
    return true;
}

/* Fewer rows than were asked for mean the end, so only FETCH ALL settles for what a live query has ready. */
static bool fetch(Session *session, const Command *command, const Buffer *formats) {
    Portal *cursor = cursor_of(session, command);
    Delivery delivery = {.layout = command->verb->outcome == MOVES ? LAYOUT_NONE : LAYOUT_ROWS,
                         .formats = formats,
                         .limit = command->count,
                         .may_pause = command->count == 0};
    TRY(cursor && rows_send(session, cursor, &delivery));
    put_completion(session, command->verb->tag, (int64_t)delivery.count);
    return true;
}

bool command_run(Session *session, Command command, const Buffer *formats) {
    if (command.verb->parse == parse_fetch) return fetch(session, &command, formats);
    TRY(!command.verb->run || command.verb->run(session, &command));
    put_completion(session, command.verb->tag, -1);
    return true;
}
