/* A transaction while it is open. commit.c ends it. */
#include "store/transaction.h"

#include "io/order_spool.h"
#include "store/contents.h"

enum {
    /* Small segments go in the catalog, so that a small change needs one sync and no file. */
    LARGEST_HELD = 16 << 10,
    MOST_HELD = 256 << 10,
    /* This bounds what reclaiming the room of one pack costs. */
    PACK_BYTES = 32 << 20,
};

Transaction *transaction_begin(Context *cx, Store *store) {
    Transaction *transaction = mem_zalloc(cx, sizeof *transaction);
    TRY(transaction);
    transaction->store = store;
    store->transactions++;
    return transaction;
}

void transaction_free(Transaction *transaction) {
    if (!transaction) return;
    FOR_EACH (each, transaction->drafts) {
        Draft *draft = *each;
        version_release(draft->base);
        version_release(draft->version);
        files_free(&draft->packs);
        table_release(draft->table);
    }
    FOR_EACH (naming, transaction->namings) store_file_release(naming->file);
    transaction->store->transactions--;
    arena_free(&transaction->arena);
    mem_free(transaction);
}

/* ---- Drafts ---- */

Draft *draft_of(Context *cx, Transaction *transaction, Table *table) {
    FOR_EACH (draft, transaction->drafts) {
        if ((*draft)->table == table) return *draft;
    }
    USE_ARENA(cx, &transaction->arena);
    Draft *draft = NEW(cx, Draft);
    TRY(draft && list_push(cx, &transaction->drafts, draft));
    *draft = (Draft){.transaction = transaction, .table = table_retain(table)};
    return draft;
}

static Version *draft_take(Draft *draft) {
    if (!draft->base) {
        draft->base = table_pin(draft->table);
        draft->version = version_retain(draft->base);
    }
    return draft->version;
}

Version *draft_open(Context *cx, Draft *draft) {
    if (draft_take(draft)->references == 1) return draft->version;
    Version *copy = version_copy(cx, draft->version);
    TRY(copy);
    version_release(draft->version);
    return draft->version = copy;
}

static bool may_hold(const Context *cx, const Transaction *transaction, size_t size) {
    const Store *store = transaction->store;
    uint64_t held = transaction->held + size;
    if (store->folder) return size <= LARGEST_HELD && held <= MOST_HELD;
    FOR_EACH (table, store->contents.tables) held += (*table)->version->bytes;
    return !should_spill(cx->memory, held);
}

static StoreFile *file_with_room(Context *cx, Draft *draft) {
    Store *store = draft->transaction->store;
    if (!store->folder) return store->overflow ? store->overflow : (store->overflow = file_temporary(cx));
    StoreFiles *packs = &draft->packs;
    StoreFile *last = packs->count ? packs->items[packs->count - 1] : NULL;
    if (last && !last->is_synced && last->size < PACK_BYTES) return last;
    TRY((!last || store_file_sync(cx, last)) && vec_reserve(cx, packs, 1));
    TRY(packs->items[packs->count] = store_file_new(cx, store));
    return packs->items[packs->count++];
}

Segment *draft_write(Context *cx, Draft *draft, const Bytes *bytes, uint64_t partition) {
    SegmentHead head;
    TRY(segment_read_head(cx, bytes->items, bytes->count, &head));
    bool is_held = may_hold(cx, draft->transaction, bytes->count);
    AUTO_SEGMENT Segment *segment = segment_new(cx, bytes->items, is_held ? bytes->count : head.head_size);
    TRY(segment);
    segment->partition = partition;
    if (is_held) {
        draft->transaction->held += bytes->count;
    } else {
        StoreFile *file = file_with_room(cx, draft);
        TRY(file);
        segment->offset = file->size;
        TRY(store_file_append(cx, file, bytes->items, bytes->count));
        segment->file = file_retain(file);
    }
    return MOVE(segment);
}

bool draft_rewrite(Context *cx, Draft *draft, size_t index, const Bytes *bytes) {
    Version *version = draft_open(cx, draft);
    TRY(version);
    const Segment *old = version->segments.items[index];
    Segment *segment = draft_write(cx, draft, bytes, old->partition);
    TRY(segment);
    segment->position = old->position;
    return version_put(cx, version, index, segment);
}

/* ---- Tables ---- */

static Version *open_table(Context *cx, Transaction *transaction, Table *table) {
    Draft *draft = draft_of(cx, transaction, table);
    return draft ? draft_open(cx, draft) : NULL;
}

Table *transaction_create_table(Context *cx, Transaction *transaction, const char *name, const TableLayout *layout) {
    Table *old = store_table(transaction->store, name);
    if (old) TRY(transaction_drop_table(cx, transaction, old));
    FOR_EACH (draft, transaction->drafts) (*draft)->is_dropped |= strcmp((*draft)->table->name, name) == 0;
    AUTO_TABLE Table *table = table_new(cx, name, layout);
    TRY(table);
    table->id = ++transaction->store->contents.last_table;
    Draft *draft = draft_of(cx, transaction, table);
    TRY(draft && draft_open(cx, draft));
    draft->is_created = true;
    return MOVE(table);
}

bool transaction_drop_table(Context *cx, Transaction *transaction, Table *table) {
    Draft *draft = draft_of(cx, transaction, table);
    TRY(draft);
    draft->is_dropped = true;
    return true;
}

Version *transaction_pin(Context *cx, Transaction *transaction, Table *table) {
    Draft *draft = draft_of(cx, transaction, table);
    return draft ? version_retain(draft_take(draft)) : NULL;
}

bool transaction_set_notes(Context *cx, Transaction *transaction, Table *table, int64_t note, uint64_t zone_rules) {
    Version *version = open_table(cx, transaction, table);
    TRY(version);
    version->note = note;
    version->zone_rules = zone_rules;
    return true;
}

bool transaction_truncate(Context *cx, Transaction *transaction, Table *table) {
    Version *version = open_table(cx, transaction, table);
    TRY(version);
    while (version->segments.count) TRY(version_put(cx, version, version->segments.count - 1, NULL));
    return true;
}

bool transaction_append(Context *cx, Transaction *transaction, Table *table, const Batch *rows) {
    TableWriter *writer = table_writer_new(cx, transaction, table, 1);
    bool is_appended = writer && table_writer_add(cx, writer, rows) && table_writer_finish(cx, writer);
    table_writer_free(writer);
    return is_appended;
}

/* ---- Names ---- */

static bool add_naming(Context *cx, Transaction *transaction, CatalogQuery query, const Datum *arguments,
                       StoreFile *file) {
    if (!transaction->store->folder) FAIL(cx, WEIR_ERROR_INTERNAL, "a database in memory keeps only tables");
    USE_ARENA(cx, &transaction->arena);
    Naming naming = {.query = query, .file = file};
    for (size_t i = 0; arguments[i].kind != DATUM_END; i++) {
        Datum *datum = &naming.arguments[i];
        *datum = arguments[i];
        if (!datum->bytes) continue;
        TRY(datum->bytes =
                arena_string(cx, datum->bytes, datum->kind == DATUM_TEXT ? strlen(datum->bytes) : datum->size));
    }
    TRY(list_push(cx, &transaction->namings, naming));
    file_retain(file);
    return true;
}

bool transaction_put_definition(Context *cx, Transaction *transaction, const Definition *definition) {
    AUTO_VEC Bytes reads = {0};
    for (size_t i = 0; i < definition->read_count; i++)
        TRY(bytes_append(cx, &reads, definition->reads[i], strlen(definition->reads[i]) + 1));
    return add_naming(cx, transaction, CATALOG_PUT_DEFINITION,
                      DATA(TEXT_DATUM(definition->name), TEXT_DATUM(definition->sql), TEXT_DATUM(definition->folder),
                           BLOB_DATUM(reads.items, reads.count), INTEGER_DATUM(definition_checksum(definition))),
                      NULL);
}

bool transaction_drop_definition(Context *cx, Transaction *transaction, const char *name) {
    return add_naming(cx, transaction, CATALOG_DROP_DEFINITION, DATA(TEXT_DATUM(name)), NULL);
}

bool transaction_put_blob(Context *cx, Transaction *transaction, const char *name, const void *bytes, size_t size) {
    return add_naming(cx, transaction, CATALOG_PUT_BLOB, DATA(TEXT_DATUM(name), BLOB_DATUM(bytes, size)), NULL);
}

bool transaction_drop_blob(Context *cx, Transaction *transaction, const char *name) {
    return add_naming(cx, transaction, CATALOG_DROP_BLOB, DATA(TEXT_DATUM(name)), NULL);
}

bool transaction_put_file(Context *cx, Transaction *transaction, const char *name, StoreFile *file) {
    if (!file->is_synced || file->is_listed) FAIL(cx, WEIR_ERROR_INTERNAL, "a file is named once, after its sync");
    return add_naming(cx, transaction, CATALOG_PUT_FILE, DATA(TEXT_DATUM(name)), file);
}
