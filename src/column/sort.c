/* Stable sorting of row numbers, one key at a time: a key's values become unsigned words in the same order,
 * the words are sorted by radix, and each run of equal words goes on to the next eight bytes or the next key. */
#include <math.h>

#include "base/thread_pool.h"
#include "column/compare.h"
#include "column/radix_sort.h"

enum { DEPTH_LIMIT = 64, MOST_PARTS = 16, SAMPLES = 1024, SHORTEST_PART = 1 << 15 };

typedef struct Sorter {
    Column *const *columns;
    const SortKey *keys, *keys_end;
} Sorter;

/* Seven bytes from `offset` on, then how many there are, which is 8 if more follow. */
static uint64_t text_word(const Text *text, size_t offset) {
    size_t rest = text->length > offset ? text->length - offset : 0;
    uint64_t word = 0;
    if (rest) memcpy(&word, text_bytes(text) + offset, MIN(rest, 7));
    return __builtin_bswap64(word) | MIN(rest, 8);
}

ALWAYS_INLINE uint64_t value_word(Storage storage, const Column *column, Row row, size_t piece) {
    if (storage == STORAGE_INT) return (uint64_t)column->ints[row] ^ SIGN_BIT;
    if (storage == STORAGE_TEXT) return text_word(&column->texts[row], piece * 7);
    if (storage == STORAGE_DOUBLE) {
        if (isnan(column->doubles[row])) return UINT64_MAX;
        uint64_t bits = (uint64_t)(Value){.real = column->doubles[row] + 0.0}.integer;
        return bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
    }
    Int128 wide = storage == STORAGE_DECIMAL ? column->decimals[row] : interval_length(column->intervals[row]);
    return piece == 0 ? (uint64_t)(wide >> 64) ^ SIGN_BIT : (uint64_t)wide;
}

ALWAYS_INLINE void read_words_of(Storage storage, const Column *column, size_t piece, uint64_t flip,
                                 SortEntry *restrict items, size_t count) {
    for (size_t i = 0; i < count; i++) items[i].key = value_word(storage, column, items[i].row, piece) ^ flip;
}

static void read_words(const Column *column, const SortKey *key, size_t piece, SortEntry *items, size_t count) {
    FOR_STORAGE(column->type, read_words_of, column, piece, key->descending ? UINT64_MAX : 0, items, count);
}

uint64_t row_leading_word(const Column *column, const SortKey *key, Row row) {
    if (column_is_null(column, row)) return key->nulls_first ? 0 : UINT64_MAX;
    return value_word(type_storage(column->type), column, row, 0) ^ (key->descending ? UINT64_MAX : 0);
}

/* For few rows, and for those that stay equal so long that recursion would go too deep. */
static void merge_sort(const Sorter *sorter, const SortKey *key, SortEntry *items, SortEntry *spare, size_t count) {
    if (count < 2) return;
    size_t half = count / 2, left = 0, right = half, key_count = (size_t)(sorter->keys_end - key);
    merge_sort(sorter, key, items, spare, half);
    merge_sort(sorter, key, items + half, spare, count - half);
    memcpy(spare, items, half * sizeof *items);
    for (SortEntry *out = items; left < half; out++) {
        bool right_first =
            right < count && rows_compare(sorter->columns, key, key_count, items[right].row, spare[left].row) < 0;
        *out = right_first ? items[right++] : spare[left++];
    }
}

/* Moves the NULL rows to their side, and returns how many there are. */
static size_t split_nulls(const Column *column, bool nulls_first, SortEntry *items, SortEntry *spare, size_t count) {
    size_t front = 0, back = 0;
    for (size_t i = 0; i < count; i++) {
        if (column->nulls[items[i].row] == nulls_first) {
            items[front++] = items[i];
        } else {
            spare[back++] = items[i];
        }
    }
    memcpy(items + front, spare, back * sizeof *items);
    return nulls_first ? front : back;
}

static void sort_from(const Sorter *sorter, const SortKey *key, size_t piece, size_t depth, SortEntry *items,
                      SortEntry *spare, size_t count) {
    if (count < 2 || key == sorter->keys_end) return;
    if (count < 4 || depth == DEPTH_LIMIT) {
        merge_sort(sorter, key, items, spare, count);
        return;
    }
    const Column *column = sorter->columns[key->column];
    if (column->nulls && piece == 0) {
        size_t nulls = split_nulls(column, key->nulls_first, items, spare, count);
        count -= nulls;
        sort_from(sorter, key + 1, 0, depth + 1, key->nulls_first ? items : items + count, spare, nulls);
        if (key->nulls_first) items += nulls;
    }
    uint64_t flip = key->descending ? UINT64_MAX : 0;
    read_words(column, key, piece, items, count);
    radix_sort(items, spare, count);
    bool is_text = type_storage(column->type) == STORAGE_TEXT;
    if (key + 1 == sorter->keys_end && type_width(column->type) == 8) return;
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint64_t word = items[first].key;
        while (end < count && items[end].key == word) end++;
        bool goes_on = is_text ? ((word ^ flip) & 255) == 8 : type_width(column->type) == 16 && piece == 0;
        sort_from(sorter, goes_on ? key : key + 1, goes_on ? piece + 1 : 0, depth + 1, items + first, spare,
                  end - first);
    }
}

/* The sort is stable, so it can do without a last key of integers that the rows already follow, such as a number. */
static size_t keys_needed(Column *const *columns, const SortKey *keys, size_t key_count, const Row *rows,
                          size_t count) {
    const Column *last = key_count ? columns[keys[key_count - 1].column] : NULL;
    if (!last || type_storage(last->type) != STORAGE_INT || last->nulls || keys[key_count - 1].descending)
        return key_count;
    for (size_t i = 1; i < count; i++) {
        if (last->ints[rows[i]] < last->ints[rows[i - 1]]) return key_count;
    }
    return key_count - 1;
}

bool rows_sort(Context *cx, Column *const *columns, const SortKey *keys, size_t key_count, Row *rows, size_t count) {
    if (count < 2 || key_count == 0) return true;
    SortEntry few[2 * INSERTION_LIMIT];
    AUTO_FREE SortEntry *many = NULL;
    if (count > INSERTION_LIMIT) TRY(many = mem_alloc(cx, 2 * count * sizeof *many));
    SortEntry *items = many ? many : few;
    for (size_t i = 0; i < count; i++) items[i] = (SortEntry){.row = rows[i]};
    sort_from(&(Sorter){columns, keys, keys + key_count}, keys, 0, 0, items, items + count, count);
    for (size_t i = 0; i < count; i++) rows[i] = items[i].row;
    return true;
}

/* One thread's share: the rows whose leading words lie from `least` to `most`. */
typedef struct Part {
    Task task;
    const Sorter *sorter;
    const Row *given;
    size_t total;
    uint64_t least, most;
    SortEntry *items; /* as many spare ones follow, and one more */
    Row *sorted;
    size_t count;
} Part;

static void read_leading_words(const Sorter *sorter, const Row *rows, size_t stride, SortEntry *items, size_t count) {
    const SortKey *key = sorter->keys;
    const Column *column = sorter->columns[key->column];
    for (size_t i = 0; i < count; i++) items[i].row = rows[i * stride];
    read_words(column, key, 0, items, count);
    for (size_t i = 0; column->nulls && i < count; i++) {
        if (column->nulls[items[i].row]) items[i].key = row_leading_word(column, key, items[i].row);
    }
}

/* Counts the part's rows, and lists them once it has room. Each part reads all rows, so none waits for another. */
static void find_rows(Task *task) {
    Part *part = (Part *)task;
    SortEntry chunk[SAMPLES], *restrict items = part->items;
    size_t count = 0;
    for (size_t first = 0; first < part->total; first += SAMPLES) {
        size_t length = MIN(SAMPLES, part->total - first);
        read_leading_words(part->sorter, part->given + first, 1, chunk, length);
        for (size_t i = 0, width = part->most - part->least, least = part->least; i < length; i++) {
            if (items) items[count].row = chunk[i].row;
            count += chunk[i].key - least <= width;
        }
    }
    part->count = count;
}

static void sort_part(Task *task) {
    const Part *part = (const Part *)task;
    sort_from(part->sorter, part->sorter->keys, 0, 0, part->items, part->items + part->count, part->count);
    for (size_t i = 0; i < part->count; i++) part->sorted[i] = part->items[i].row;
}

/* Ranges of leading words that a sample shows to be about equally full. Returns how many there are. */
static size_t choose_parts(const Part *whole, Part *parts, size_t most) {
    SortEntry samples[2 * SAMPLES];
    read_leading_words(whole->sorter, whole->given, whole->total / SAMPLES, samples, SAMPLES);
    radix_sort(samples, samples + SAMPLES, SAMPLES);
    size_t count = 1;
    parts[0] = *whole;
    for (size_t p = 1; p < most; p++) {
        uint64_t bound = samples[p * SAMPLES / most].key;
        if (bound == parts[count - 1].least) continue;
        parts[count - 1].most = bound - 1;
        parts[count] = *whole;
        parts[count++].least = bound;
    }
    return count;
}

static void run_parts(ThreadPool *pool, Part *parts, size_t count, void (*run)(Task *task)) {
    for (size_t p = 0; p < count; p++) {
        parts[p].task = (Task){.run = run};
        thread_pool_submit(pool, &parts[p].task);
    }
    for (size_t p = 0; p < count; p++) thread_pool_wait(pool, &parts[p].task);
}

bool rows_sort_on_threads(Context *cx, size_t threads, Column *const *columns, const SortKey *keys, size_t key_count,
                          Row *rows, size_t count) {
    key_count = keys_needed(columns, keys, key_count, rows, count);
    size_t part_count = MIN(threads, MIN(count / SHORTEST_PART, MOST_PARTS));
    if (part_count < 2 || key_count == 0) return rows_sort(cx, columns, keys, key_count, rows, count);
    AUTO_FREE SortEntry *items = mem_alloc(cx, (2 * count + part_count) * sizeof *items);
    ThreadPool *pool = items ? thread_pool_new(cx, part_count) : NULL;
    TRY(pool);
    Sorter sorter = {columns, keys, keys + key_count};
    Part parts[MOST_PARTS], whole = {.sorter = &sorter, .given = rows, .total = count, .most = UINT64_MAX};
    part_count = choose_parts(&whole, parts, part_count);
    run_parts(pool, parts, part_count, find_rows);
    for (size_t p = 0, first = 0; p < part_count; first += parts[p++].count) {
        parts[p].items = items + 2 * first + p;
        parts[p].sorted = rows + first;
    }
    run_parts(pool, parts, part_count, find_rows);
    run_parts(pool, parts, part_count, sort_part);
    thread_pool_free(pool);
    return true;
}
