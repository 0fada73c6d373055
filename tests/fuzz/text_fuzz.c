/* Any bytes, as pushed text or as a broker's message, are either refused with a message or give rows; and as SQL, their
 * secrets lie in order within them. The first byte picks the form. */
#include <stdlib.h>

#include "engine/secret.h"
#include "io/text_read.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition) {
    if (!condition) abort();
}

static bool blame_the_middle(void *state, Context *cx, size_t index, const RowPlace *row, const char *reason) {
    (void)state, (void)cx;
    require(index == 1 && row->line >= 1 && *reason);
    return true;
}

/* Whatever a message holds, those on either side of it keep their one row. */
static void check_messages(Context *cx, const TextSpec *spec, Message message) {
    const char *good = spec->options.format == FILE_FORMAT_CSV ? "1,\"a\"" : "{\"n\": 1}";
    Message messages[] = {{good, strlen(good)}, message, {good, strlen(good)}};
    AUTO_VEC MessageIndexes origins = {0};
    AUTO_BATCH Batch *batch = messages_read(cx, spec, messages, COUNT_OF(messages), blame_the_middle, NULL, &origins);
    require(batch && batch->count == origins.count && origins.count >= 2);
    for (size_t i = 0; i < origins.count; i++) require(origins.items[i] == (i > 0) + (size_t)(i + 1 == origins.count));
}

static void check_secrets(Message sql) {
    SecretScan scan = {.text = sql.bytes, .length = sql.length};
    size_t end = 0;
    for (Secret secret; secret_next(&scan, &secret); end = secret.end) {
        require(end <= secret.start && secret.start < secret.end && secret.end <= sql.length);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static Field fields[] = {{.name = "n", .type.id = TYPE_INTEGER}, {.name = "t", .type.id = TYPE_TEXT}};
    if (!size) return 0;
    Message text = {(const char *)data + 1, size - 1};
    Context cx = {.memory = memory_new(64 << 20)};
    TextSpec spec = {.name = "text", .schema = {fields, COUNT_OF(fields)}};
    spec.options.format = *data & 4 ? FILE_FORMAT_CSV : FILE_FORMAT_AUTO;
    if ((*data & 3) == 3) {
        check_messages(&cx, &spec, text);
    } else {
        spec.dialect = *data & 3;
        AUTO_BATCH Batch *batch = text_read(&cx, &spec, text.bytes, text.length);
        require(batch || cx.error.status == WEIR_ERROR_DATA || cx.error.status == WEIR_ERROR_MEMORY);
    }
    check_secrets(text);
    memory_release(cx.memory);
    return 0;
}
