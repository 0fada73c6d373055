/* A head is a Preamble, an Entry for each column, and the bounds that are text. All numbers are little-endian. */
#include "column/segment.h"

#include <xxhash.h>

#include "column/encoding.h"

typedef struct Preamble {
    uint64_t checksum; /* of the rest of the head */
    uint32_t head_size, rows, width, has_stamps;
    int64_t duration;
    uint64_t size;
} Preamble;

/* The two words of a bound of text are its offset in the head and its length. */
typedef struct Entry {
    uint8_t type, precision, scale, flags;
    uint32_t null_count;
    uint64_t offset, size, checksum;
    uint64_t bounds[2][2];
} Entry;

_Static_assert(sizeof(Preamble) == 40 && sizeof(Entry) == 64, "the stored layout has no padding");

enum { IS_PRESENT = 1, HAS_BOUNDS = 2 };
enum { LONGEST_BOUND = 64 };

static size_t entry_offset(size_t index) {
    return sizeof(Preamble) + index * sizeof(Entry);
}

static uint64_t head_checksum(const char *head, size_t size) {
    return XXH3_64bits(head + sizeof(uint64_t), size - sizeof(uint64_t));
}

/* ---- Encoding ---- */

/* A greatest text that is cut short has its last byte raised, which a text of only 0xFF bytes does not allow. */
static bool put_text_bounds(Context *cx, const SegmentColumn *about, Entry *entry, Bytes *head) {
    const Text *texts[] = {&about->min.text, &about->max.text};
    for (size_t side = 0; side < 2; side++) {
        const char *bytes = text_bytes(texts[side]);
        size_t length = MIN(texts[side]->length, LONGEST_BOUND);
        bool is_raised = side == 1 && length < texts[side]->length;
        while (is_raised && length && bytes[length - 1] == '\xFF') length--;
        entry->bounds[side][0] = head->count;
        entry->bounds[side][1] = length;
        TRY(bytes_append(cx, head, bytes, length));
        if (is_raised && length) ((uint8_t *)head->items)[head->count - 1]++;
        if (is_raised && !length) entry->flags &= (uint8_t)~HAS_BOUNDS;
    }
    return true;
}

/* The entry's offset counts from the end of the head, whose size is not known yet. */
static bool put_column(Context *cx, const Column *column, size_t count, SegmentMode mode, Bytes *head, Bytes *body,
                       Entry *entry) {
    SegmentColumn about = {0};
    size_t start = body->count;
    TRY(column_encode(cx, column, count, mode, &about, body));
    *entry = (Entry){.type = column->type.id,
                     .precision = column->type.precision,
                     .scale = column->type.scale,
                     .flags = IS_PRESENT | (about.has_bounds ? HAS_BOUNDS : 0),
                     .null_count = (uint32_t)about.null_count,
                     .offset = start,
                     .size = body->count - start,
                     .checksum = XXH3_64bits(body->items + start, body->count - start)};
    if (!about.has_bounds) return true;
    if (type_storage(column->type) == STORAGE_TEXT) return put_text_bounds(cx, &about, entry, head);
    memcpy(entry->bounds[0], &about.min, type_width(column->type));
    memcpy(entry->bounds[1], &about.max, type_width(column->type));
    return true;
}

bool segment_encode(Context *cx, const Batch *batch, SegmentMode mode, Bytes *out) {
    bool has_stamps = batch->time || batch->end || batch->diff;
    size_t entries = batch->width + (has_stamps ? BATCH_STAMPS : 0);
    AUTO_VEC Bytes head = {0};
    AUTO_VEC Bytes body = {0};
    head.count = head.capacity = entry_offset(entries);
    TRY((head.items = mem_alloc(cx, head.count)) && vec_reserve(cx, &body, 1));
    for (size_t i = 0; i < entries; i++) {
        const Column *column = i < batch->width ? batch->columns[i] : batch->stamps[i - batch->width];
        Entry entry = {0};
        if (column) TRY(put_column(cx, column, batch->count, mode, &head, &body, &entry));
        memcpy(head.items + entry_offset(i), &entry, sizeof entry);
    }
    Preamble preamble = {.head_size = (uint32_t)head.count,
                         .rows = (uint32_t)batch->count,
                         .width = (uint32_t)batch->width,
                         .has_stamps = has_stamps,
                         .duration = batch->duration,
                         .size = head.count + body.count};
    memcpy(head.items, &preamble, sizeof preamble);
    memcpy(head.items, &(uint64_t){head_checksum(head.items, head.count)}, sizeof(uint64_t));
    return vec_reserve(cx, out, preamble.size) && bytes_append(cx, out, head.items, head.count) &&
           bytes_append(cx, out, body.items, body.count);
}

/* ---- Decoding ---- */

static Entry entry_at(const SegmentHead *head, size_t index) {
    Entry entry;
    memcpy(&entry, head->bytes + entry_offset(index), sizeof entry);
    return entry;
}

static bool lies_within(uint64_t offset, uint64_t size, uint64_t limit) {
    return offset <= limit && size <= limit - offset;
}

static bool entry_is_sound(const SegmentHead *head, size_t index) {
    Entry entry = entry_at(head, index);
    TRY(entry.type <= TYPE_JSON && entry.precision <= DECIMAL_DIGITS && entry.scale <= DECIMAL_DIGITS);
    TRY(entry.null_count <= head->rows && lies_within(entry.offset, entry.size, head->size - head->head_size));
    if (type_storage((Type){.id = entry.type}) != STORAGE_TEXT) return true;
    return index < head->width && lies_within(entry.bounds[0][0], entry.bounds[0][1], head->head_size) &&
           lies_within(entry.bounds[1][0], entry.bounds[1][1], head->head_size);
}

bool segment_read_head(Context *cx, const void *bytes, size_t size, SegmentHead *head) {
    Preamble preamble;
    if (size < sizeof preamble) return segment_is_damaged(cx, "it is cut short");
    memcpy(&preamble, bytes, sizeof preamble);
    if (preamble.head_size < sizeof preamble || preamble.head_size > size ||
        preamble.checksum != head_checksum(bytes, preamble.head_size)) {
        return segment_is_damaged(cx, "its head does not match its checksum");
    }
    *head = (SegmentHead){bytes,          preamble.head_size, preamble.size,           preamble.rows,
                          preamble.width, preamble.duration,  preamble.has_stamps != 0};
    size_t entries = head->width + (head->has_stamps ? BATCH_STAMPS : 0);
    bool is_sound = entry_offset(entries) <= head->head_size && head->head_size <= head->size;
    for (size_t i = 0; is_sound && i < entries; i++) is_sound = entry_is_sound(head, i);
    return is_sound || segment_is_damaged(cx, "its head is not sound");
}

SegmentColumn segment_column(const SegmentHead *head, size_t index) {
    Entry entry = entry_at(head, index);
    SegmentColumn about = {.is_present = entry.flags & IS_PRESENT,
                           .type = {entry.type, entry.precision, entry.scale},
                           .null_count = entry.null_count,
                           .has_bounds = entry.flags & HAS_BOUNDS,
                           .offset = head->head_size + entry.offset,
                           .size = entry.size,
                           .checksum = entry.checksum};
    Value *bounds[] = {&about.min, &about.max};
    for (size_t side = 0; side < 2; side++) {
        if (type_storage(about.type) == STORAGE_TEXT) {
            bounds[side]->text = text_view(head->bytes + entry.bounds[side][0], entry.bounds[side][1]);
        } else {
            memcpy(bounds[side], entry.bounds[side], sizeof(Value));
        }
    }
    return about;
}

Column *segment_decode_column(Context *cx, const SegmentHead *head, size_t index, const void *bytes) {
    SegmentColumn about = segment_column(head, index);
    TRY(XXH3_64bits(bytes, about.size) == about.checksum ||
        segment_is_damaged(cx, "a column does not match its checksum"));
    return column_decode(cx, &about, head->rows, bytes);
}

Batch *segment_decode(Context *cx, const void *bytes, size_t size, size_t *used) {
    SegmentHead head = {0};
    TRY(segment_read_head(cx, bytes, size, &head) && (head.size <= size || segment_is_damaged(cx, "it is cut short")));
    AUTO_BATCH Batch *batch = batch_new(cx, head.width, head.rows);
    TRY(batch);
    batch->duration = head.duration;
    for (size_t i = 0; i < head.width + (head.has_stamps ? BATCH_STAMPS : 0); i++) {
        SegmentColumn about = segment_column(&head, i);
        Column **column = i < head.width ? &batch->columns[i] : &batch->stamps[i - head.width];
        if (about.is_present) TRY(*column = segment_decode_column(cx, &head, i, head.bytes + about.offset));
    }
    if (used) *used = head.size;
    return MOVE(batch);
}
