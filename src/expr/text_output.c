#include "expr/text_output.h"

void call_text_too_long(Call *call, size_t row) {
    call_fail(call, row, NULL, "the result is longer than 1 GiB");
}

bool call_make_room(Call *call, size_t size) {
    TextOutput *text = call->text;
    return vec_grow(call->cx, &text->bytes, &text->capacity, text->size + size + TEXT_SLACK, 1);
}

/* text_view for short text with slack after it. Masks take the place of branches on the length. */
static inline Text short_text(const char *bytes, size_t length) {
    static const char ones_then_zeros[2 * TEXT_INLINE] = "\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF";
    const char *mask = ones_then_zeros + TEXT_INLINE - length;
    return (Text){.head = (word_load(bytes) & word_load(mask)) << 32 | length,
                  .tail = word_load(bytes + 4) & word_load(mask + 4)};
}

bool call_flush(Call *call) {
    TextOutput *output = call->text;
    size_t count = output->count;
    if (!count) return true;
    /* Only the last row can be long. */
    output->count--;
    Row last = output->waiting[count - 1].row;
    if (call_is_too_long(call)) call_text_too_long(call, last);
    if (column_is_null(call->out, last)) output->size = --count ? output->waiting[count - 1].end : 0;
    TRY(call_room(call, 0));
    const char *bytes = output->bytes;
    char *copy = NULL;
    Text *texts = call->out->texts;
    for (size_t i = 0, start = 0; i < count; start = output->waiting[i++].end) {
        size_t length = output->waiting[i].end - start;
        Text *text = &texts[output->waiting[i].row];
        if (length <= TEXT_INLINE) {
            *text = short_text(bytes + start, length);
            continue;
        }
        if (!copy) {
            TRY(copy = arena_bytes(call->cx, &call->out->heap, output->size));
            memcpy(copy, bytes, output->size);
        }
        *text = (Text){.head = word_load(bytes + start) << 32 | length, .pointer = copy + start};
    }
    output->size = output->count = 0;
    return true;
}
