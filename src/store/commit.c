/* Committing. Whatever can fail comes before the catalog's own commit, and memory changes only after it. */
#include "store/contents.h"

typedef struct Commit {
    Transaction *transaction;
    Store *store;
    Vec(StoreFile *) listed, unlisted; /* the files that come and go; not retained */
} Commit;

static bool is_changed(const Draft *draft) {
    return draft->version != draft->base;
}

/* The pieces of a segment share its position, so from the second of them on, all segments get new ones. */
static bool renumber(Context *cx, Draft *draft) {
    Version *version = draft_open(cx, draft);
    TRY(version);
    Segment **segments = version->segments.items;
    for (size_t i = 1; i < version->segments.count; i++) {
        if (segments[i]->position > segments[i - 1]->position) continue;
        Segment *moved = segment_moved(cx, segments[i], ++draft->transaction->store->contents.last_position);
        TRY(moved && version_put(cx, version, i, moved));
    }
    return true;
}

/* Makes a dropped table empty, so that its segments go as any others do. */
static bool settle(Context *cx, Draft *draft) {
    Table *table = draft->table;
    if (!draft->is_dropped && !is_changed(draft)) return true;
    if (!draft->is_created && !table->is_listed)
        FAIL(cx, WEIR_ERROR_QUERY, "table \"%s\" has been dropped or replaced meanwhile", table->name);
    if (draft->base && draft->base != table->version)
        FAIL(cx, WEIR_ERROR_QUERY, "table \"%s\" has been changed meanwhile", table->name);
    return draft->is_dropped ? transaction_truncate(cx, draft->transaction, table)
                             : draft_compact(cx, draft) && renumber(cx, draft);
}

/* ---- Packs ---- */

/* Sets `live` of every pack that the table has or had. A pack holds segments of one table only. */
static void count_live_bytes(const Draft *draft) {
    FOR_EACH (pack, draft->packs) (*pack)->live = 0;
    FOR_EACH (segment, draft->base->segments) {
        if ((*segment)->file) (*segment)->file->live = 0;
    }
    FOR_EACH (segment, draft->version->segments) {
        if ((*segment)->file) (*segment)->file->live += (*segment)->head.size;
    }
}

static bool is_half_dead(const StoreFile *pack) {
    return pack->live < pack->size / 2;
}

/* Copies the segments out of packs that are now more than half dead, which the deaths have paid for. */
static bool repack(Context *cx, Draft *draft) {
    AUTO_VEC Bytes bytes = {0};
    count_live_bytes(draft);
    StoreFile *last = draft->packs.count ? draft->packs.items[draft->packs.count - 1] : NULL;
    /* That ends it, so that nothing is copied into it. */
    if (last && is_half_dead(last)) TRY(store_file_sync(cx, last));
    for (size_t i = 0; i < draft->version->segments.count; i++) {
        const Segment *segment = draft->version->segments.items[i];
        const StoreFile *pack = segment->file;
        if (!pack || !is_half_dead(pack)) continue;
        bytes.count = 0;
        TRY(vec_reserve(cx, &bytes, segment->head.size));
        bytes.count = segment->head.size;
        TRY(store_file_read(cx, pack, segment->offset, bytes.items, bytes.count) &&
            draft_rewrite(cx, draft, i, &bytes));
        StoreFile *target = draft->version->segments.items[i]->file;
        if (target) target->live += bytes.count;
    }
    if (bytes.items) count_live_bytes(draft);
    return true;
}

static bool sync_packs(Context *cx, Commit *commit, Draft *draft) {
    TRY(repack(cx, draft));
    FOR_EACH (pack, draft->packs) {
        if ((*pack)->live) TRY(store_file_sync(cx, *pack) && vec_push(cx, &commit->listed, *pack));
    }
    FOR_EACH (segment, draft->base->segments) {
        StoreFile *pack = (*segment)->file;
        if (!pack || pack->live) continue;
        TRY(vec_push(cx, &commit->unlisted, pack));
        pack->live = UINT64_MAX; /* so that it is taken once */
    }
    return true;
}

/* ---- The catalog ---- */

static bool record_creation(Context *cx, StoreCatalog *catalog, const Table *table) {
    const TableLayout *layout = &table->layout;
    Datum id = INTEGER_DATUM(table->id);
    TRY(CATALOG_DO(cx, catalog, CATALOG_ADD_TABLE, id, TEXT_DATUM(table->name), INTEGER_DATUM(layout->is_partitioned)));
    for (size_t i = 0; i < layout->schema.count; i++) {
        const Field *field = &layout->schema.fields[i];
        size_t rank = layout->sort_key_count;
        while (rank && layout->sort_keys[rank - 1].column != i) rank--;
        TRY(CATALOG_DO(cx, catalog, CATALOG_ADD_COLUMN, id, INTEGER_DATUM(i), TEXT_DATUM(field->name),
                       INTEGER_DATUM(field->type.id), INTEGER_DATUM(field->type.precision),
                       INTEGER_DATUM(field->type.scale), INTEGER_DATUM(rank)));
    }
    return true;
}

static bool record_segments(Context *cx, StoreCatalog *catalog, const Draft *draft) {
    const Version *version = draft->version;
    size_t next = 0;
    FOR_EACH (old, draft->base->segments) {
        int64_t position = (*old)->position;
        while (next < version->segments.count && version->segments.items[next]->position < position) next++;
        if (next < version->segments.count && version->segments.items[next]->position == position) continue;
        TRY(CATALOG_DO(cx, catalog, CATALOG_DROP_SEGMENT, INTEGER_DATUM(position)));
    }
    FOR_EACH (each, version->segments) {
        const Segment *segment = *each;
        if (segment->is_committed) continue;
        const SegmentHead *head = &segment->head;
        TRY(CATALOG_DO(cx, catalog, CATALOG_PUT_SEGMENT, INTEGER_DATUM(segment->position),
                       INTEGER_DATUM(draft->table->id), INTEGER_DATUM(segment->partition),
                       INTEGER_DATUM(segment->file ? segment->file->id : 0), INTEGER_DATUM(segment->offset),
                       BLOB_DATUM(head->bytes, segment->file ? head->head_size : head->size)));
    }
    return true;
}

static bool record_draft(Context *cx, StoreCatalog *catalog, const Draft *draft) {
    const Version *version = draft->version;
    Datum id = INTEGER_DATUM(draft->table->id);
    TRY((!draft->is_created || record_creation(cx, catalog, draft->table)) && record_segments(cx, catalog, draft));
    if (draft->is_dropped)
        return CATALOG_DO(cx, catalog, CATALOG_DROP_COLUMNS, id) && CATALOG_DO(cx, catalog, CATALOG_DROP_TABLE, id);
    return CATALOG_DO(cx, catalog, CATALOG_SET_TABLE, id, INTEGER_DATUM(version->number), INTEGER_DATUM(version->rows),
                      INTEGER_DATUM(version->note), INTEGER_DATUM(version->zone_rules));
}

static bool record_file(Context *cx, StoreCatalog *catalog, const StoreFile *file, const char *name) {
    return CATALOG_DO(cx, catalog, CATALOG_PUT_FILE, INTEGER_DATUM(file->id), INTEGER_DATUM(file->size),
                      TEXT_DATUM(name));
}

static bool record_named_file(Context *cx, Commit *commit, const Naming *naming) {
    StoreCatalog *catalog = commit->store->catalog;
    int64_t id = 0;
    TRY(catalog_integer(cx, catalog, CATALOG_GET_FILE, naming->arguments, &id));
    StoreFile *old = contents_file(&commit->store->contents, id);
    FOR_EACH (file, commit->listed) {
        if ((*file)->id == id) old = *file;
    }
    if (old) TRY(CATALOG_DO(cx, catalog, CATALOG_DROP_FILE, INTEGER_DATUM(id)) && vec_push(cx, &commit->unlisted, old));
    return !naming->file || (record_file(cx, catalog, naming->file, naming->arguments[0].bytes) &&
                             vec_push(cx, &commit->listed, naming->file));
}

static bool record(Context *cx, void *worker) {
    Commit *commit = worker;
    StoreCatalog *catalog = commit->store->catalog;
    /* A write comes first, since SQLite does not wait for its lock once a transaction has read. */
    TRY(CATALOG_DO(cx, catalog, CATALOG_SET_COMMITS, INTEGER_DATUM(commit->store->contents.commits + 1)));
    FOR_EACH (pack, commit->listed) TRY(record_file(cx, catalog, *pack, NULL));
    FOR_EACH (pack, commit->unlisted) TRY(CATALOG_DO(cx, catalog, CATALOG_DROP_FILE, INTEGER_DATUM((*pack)->id)));
    FOR_EACH (draft, commit->transaction->drafts) {
        if (is_changed(*draft)) TRY(record_draft(cx, catalog, *draft));
    }
    FOR_EACH (naming, commit->transaction->namings) {
        TRY(naming->query == CATALOG_PUT_FILE
                ? record_named_file(cx, commit, naming)
                : catalog_query(cx, catalog, naming->query, naming->arguments, NULL, NULL));
    }
    return vec_reserve(cx, &commit->store->contents.files, commit->listed.count);
}

static bool takes_room(const Transaction *transaction) {
    FOR_EACH (draft, transaction->drafts) {
        if (is_changed(*draft) && (*draft)->version->rows > (*draft)->base->rows) return true;
    }
    return false;
}

/* A change that adds no rows may use the reserve, so that a full disk can be cleared. */
static bool record_with_room(Context *cx, Commit *commit) {
    Store *store = commit->store;
    size_t listed = commit->listed.count, unlisted = commit->unlisted.count;
    for (bool is_first = true; !catalog_transact(cx, store->catalog, record, commit); is_first = false) {
        TRY(catalog_make_room(store->catalog, is_first, !takes_room(commit->transaction)));
        commit->listed.count = listed;
        commit->unlisted.count = unlisted;
    }
    folder_note_commit(store->folder, ++store->contents.commits);
    catalog_hold_room(store->catalog);
    return true;
}

static bool make_durable(Context *cx, Commit *commit) {
    const Folder *folder = commit->store->folder;
    if (!folder->is_claimed || commit->store->contents.lease)
        FAIL(cx, WEIR_ERROR_INTERNAL, "a commit needs a store that is claimed and refreshed");
    FOR_EACH (draft, commit->transaction->drafts) {
        if (is_changed(*draft) && !folder->has_failed) TRY(sync_packs(cx, commit, *draft));
    }
    if (folder->has_failed) {
        FAIL_HINT(cx, WEIR_ERROR_IO, (Span){0}, "check the disk, and open the database again",
                  "the database '%s' takes no more changes, since a write to it has failed", folder->path);
    }
    if (record_with_room(cx, commit)) return true;
    if (folder->has_failed) error_hint(cx, "open the database again to see whether the change was made");
    return false;
}

/* ---- Memory ---- */

static void publish_draft(Contents *contents, const Draft *draft) {
    Table *table = draft->table;
    if (draft->is_created) contents->tables.items[contents->tables.count++] = table_retain(table);
    table->is_listed = !draft->is_dropped;
    if (draft->is_dropped) {
        size_t at = 0;
        while (contents->tables.items[at] != table) at++;
        contents->tables.items[at] = contents->tables.items[--contents->tables.count];
        table_release(table);
        return;
    }
    FOR_EACH (segment, draft->version->segments) (*segment)->is_committed = true;
    version_release(table->version);
    table->version = version_retain(draft->version);
}

static void publish_files(const Commit *commit) {
    StoreFiles *files = &commit->store->contents.files;
    FOR_EACH (file, commit->listed) {
        (*file)->is_listed = true;
        files->items[files->count++] = file_retain(*file);
    }
    FOR_EACH (file, commit->unlisted) (*file)->is_listed = false;
    for (size_t i = files->count; commit->unlisted.count && i-- > 0;) {
        if (files->items[i]->is_listed) continue;
        store_file_release(files->items[i]);
        files->items[i] = files->items[--files->count];
    }
    files_delete_condemned(commit->store->folder);
}

static void commit_free(Commit *commit) {
    vec_free(&commit->listed);
    vec_free(&commit->unlisted);
}

bool transaction_commit(Context *cx, Transaction *transaction) {
    Store *store = transaction->store;
    CLEANUP(commit_free) Commit commit = {.transaction = transaction, .store = store};
    bool does_anything = transaction->namings.count != 0;
    FOR_EACH (draft, transaction->drafts) {
        TRY(settle(cx, *draft));
        if (!is_changed(*draft)) continue;
        TRY(draft_open(cx, *draft));
        (*draft)->version->number++;
        does_anything = true;
    }
    if (!does_anything) return true;
    TRY(vec_reserve(cx, &store->contents.tables, transaction->drafts.count));
    if (store->folder) TRY(make_durable(cx, &commit));
    FOR_EACH (draft, transaction->drafts) {
        if (is_changed(*draft)) publish_draft(&store->contents, *draft);
    }
    if (store->folder) publish_files(&commit);
    return true;
}
