/* The words that a shell offers. */
#include <strings.h>

#include "engine/input/binding.h"
#include "expr/aggregate.h"
#include "sql/parser.h"

typedef struct Completion {
    const char *prefix;
    WeirWordCallback *callback;
    void *user;
} Completion;

static void offer(const Completion *completion, const char *word, WeirWord kind) {
    if (strncasecmp(word, completion->prefix, strlen(completion->prefix)) == 0)
        completion->callback(completion->user, word, kind);
}

static void offer_columns(const Completion *completion, Schema schema) {
    for (size_t i = 0; i < schema.count; i++) offer(completion, schema.fields[i].name, WEIR_WORD_COLUMN);
}

static bool offer_all(const WeirConnection *connection, const Completion *completion) {
    for (size_t i = 0; sql_keyword_at(i); i++) offer(completion, sql_keyword_at(i), WEIR_WORD_KEYWORD);
    for (size_t i = 0; setting_name_at(i); i++) offer(completion, setting_name_at(i), WEIR_WORD_KEYWORD);
    for (size_t i = 0; function_name_at(i); i++) offer(completion, function_name_at(i), WEIR_WORD_FUNCTION);
    for (size_t i = 0; aggregate_name_at(i); i++) offer(completion, aggregate_name_at(i), WEIR_WORD_FUNCTION);
    FOR_EACH (each, connection->database->relations) {
        const Relation *relation = *each;
        offer(completion, relation->name.text, WEIR_WORD_RELATION);
        offer_columns(completion, relation->frame ? arrow_frame_schema(relation->frame) : relation->schema);
        FOR_EACH (column, relation->seen_columns) offer(completion, *column, WEIR_WORD_COLUMN);
    }
    return true;
}

void weir_complete(WeirConnection *connection, const char *prefix, WeirWordCallback *callback, void *user) {
    (void)CALL(connection, NULL, offer_all(connection, &(Completion){prefix, callback, user}));
}
