/* Reads the catalog into memory, and trusts none of it. */
#include "store/contents.h"

#include <stdlib.h>
#include <xxhash.h>

typedef struct Loader {
    const Store *store;
    Contents *contents;
    Vec(uint64_t) stated_rows; /* of each table */
} Loader;

typedef struct TableColumns {
    const StoreCatalog *catalog;
    List(Field) fields;
    List(int64_t) ranks;
} TableColumns;

static bool require(Context *cx, const Loader *loader, bool holds, const char *otherwise) {
    return holds || catalog_is_damaged(cx, loader->store->catalog, otherwise);
}

StoreFile *contents_file(const Contents *contents, int64_t id) {
    FOR_EACH (file, contents->files) {
        if ((*file)->id == id) return *file;
    }
    return NULL;
}

static int compare_to_file(const void *id, const void *file) {
    int64_t left = *(const int64_t *)id, right = (*(StoreFile *const *)file)->id;
    return (left > right) - (left < right);
}

/* They are loaded in the order of their numbers. */
static StoreFile *loaded_file(const Contents *contents, int64_t id) {
    const StoreFiles *files = &contents->files;
    StoreFile **found =
        files->count ? bsearch(&id, files->items, files->count, sizeof(StoreFile *), compare_to_file) : NULL;
    return found ? *found : NULL;
}

static bool take_file(Context *cx, void *taker, const Datum *row) {
    const Loader *loader = taker;
    StoreFiles *files = &loader->contents->files;
    TRY(require(cx, loader, row[0].integer > 0 && row[0].integer < INT64_MAX / 2, "a file has no number"));
    TRY(vec_reserve(cx, files, 1));
    TRY(files->items[files->count] =
            file_listed(cx, loader->store->folder, loader->contents->lease, row[0].integer, (uint64_t)row[1].integer));
    files->count++;
    return true;
}

static bool take_column(Context *cx, void *taker, const Datum *row) {
    TableColumns *columns = taker;
    if ((uint64_t)row[1].integer > TYPE_JSON || (uint64_t)row[2].integer > DECIMAL_DIGITS ||
        (uint64_t)row[3].integer > DECIMAL_DIGITS) {
        return catalog_is_damaged(cx, columns->catalog, "a column has no known type");
    }
    Field field = {.name = arena_string(cx, row[0].bytes, row[0].size),
                   .type = {(uint8_t)row[1].integer, (uint8_t)row[2].integer, (uint8_t)row[3].integer}};
    return field.name && list_push(cx, &columns->fields, field) && list_push(cx, &columns->ranks, row[4].integer);
}

static bool take_table(Context *cx, void *taker, const Datum *row) {
    Loader *loader = taker;
    CLEANUP(arena_free) Arena scratch = {0};
    USE_ARENA(cx, &scratch);
    TableColumns columns = {.catalog = loader->store->catalog};
    TRY(catalog_query(cx, loader->store->catalog, CATALOG_COLUMNS, DATA(INTEGER_DATUM(row[0].integer)), take_column,
                      &columns));
    size_t width = columns.fields.count;
    SortKey *keys = NEW_ARRAY(cx, SortKey, width);
    TRY(keys);
    TableLayout layout = {{columns.fields.items, width}, keys, 0, row[2].integer != 0};
    for (size_t i = 0; i < width; i++) {
        size_t rank = (size_t)columns.ranks.items[i];
        TRY(require(cx, loader, rank <= width, "a table's order is not sound"));
        if (rank) keys[rank - 1].column = i;
        layout.sort_key_count = MAX(layout.sort_key_count, rank);
    }
    TRY(require(cx, loader, layout.sort_key_count || !layout.is_partitioned, "a table's order is not sound"));
    Contents *contents = loader->contents;
    TRY(vec_reserve(cx, &contents->tables, 1) && vec_push(cx, &loader->stated_rows, (uint64_t)row[4].integer));
    Table *table = table_new(cx, row[1].bytes, &layout);
    TRY(table);
    contents->tables.items[contents->tables.count++] = table;
    table->id = contents->last_table = row[0].integer;
    table->is_listed = true;
    table->version->number = (uint64_t)row[3].integer;
    table->version->note = row[5].integer;
    table->version->zone_rules = (uint64_t)row[6].integer;
    return true;
}

static bool fits_schema(const SegmentHead *head, Schema schema) {
    TRY(head->width == schema.count && head->rows);
    for (size_t i = 0; i < schema.count; i++) {
        SegmentColumn column = segment_column(head, i);
        TRY(column.is_present && type_equal(column.type, schema.fields[i].type));
    }
    return true;
}

static bool take_segment(Context *cx, void *taker, const Datum *row) {
    const Loader *loader = taker;
    Contents *contents = loader->contents;
    Table *table = NULL;
    FOR_EACH (each, contents->tables) {
        if ((*each)->id == row[1].integer) table = *each;
    }
    AUTO_SEGMENT Segment *segment = segment_new(cx, row[5].bytes, row[5].size);
    TRY(segment || cx->error.status == WEIR_ERROR_IO);
    if (!segment || !table || !fits_schema(&segment->head, table->layout.schema))
        return require(cx, loader, false, "a segment does not match its checksum or its table");
    segment->position = contents->last_position = row[0].integer;
    segment->partition = (uint64_t)row[2].integer;
    segment->offset = (uint64_t)row[4].integer;
    segment->is_committed = true;
    StoreFile *file = segment->file = file_retain(loaded_file(contents, row[3].integer));
    uint64_t room = file ? file->size - MIN(file->size, segment->offset) : row[5].size;
    TRY(require(cx, loader, segment->head.size <= room, "a segment lies outside its file"));
    return version_put(cx, table->version, table->version->segments.count, MOVE(segment));
}

static uint64_t hash_text(const char *text, uint64_t seed) {
    return XXH3_64bits_withSeed(text, text ? strlen(text) : 0, seed);
}

uint64_t definition_checksum(const Definition *definition) {
    uint64_t hash = hash_text(definition->folder, hash_text(definition->sql, hash_text(definition->name, 0)));
    for (size_t i = 0; i < definition->read_count; i++) hash = hash_text(definition->reads[i], hash);
    return hash;
}

/* The names that it reads each end with a NUL. */
static bool take_definition(Context *cx, void *taker, const Datum *row) {
    const char *texts[4];
    for (size_t i = 0; i < COUNT_OF(texts); i++) TRY(texts[i] = arena_string(cx, row[i].bytes, row[i].size));
    StoreNames reads = {0};
    for (const char *read = texts[3]; read < texts[3] + row[3].size; read += strlen(read) + 1)
        TRY(list_push(cx, &reads, read));
    Definition definition = {texts[0], texts[1], row[2].size ? texts[2] : NULL, reads.items, reads.count};
    bool is_sound = definition_checksum(&definition) == (uint64_t)row[4].integer;
    TRY(require(cx, taker, is_sound, "a definition does not match its checksum"));
    return list_push(cx, &((Loader *)taker)->contents->definitions, definition);
}

/* The note is read before the transaction's first query, which fixes what that sees. */
static bool load_commits(Context *cx, const Store *store, int64_t *commits) {
    int64_t noted = folder_last_commit(store->folder);
    TRY(catalog_integer(cx, store->catalog, CATALOG_COMMITS, NULL, commits));
    if (*commits >= noted) return true;
    FAIL_HINT(cx, WEIR_ERROR_IO, (Span){0},
              "put that file back, or restore a backup; or, to go on without those changes, delete '" LAST_COMMIT_FILE
              "'",
              "the database '%s' is damaged: its catalog has only %lld of %lld commits, as happens when '" CATALOG_FILE
              "-wal' is lost",
              store->folder->path, (long long)*commits, (long long)noted);
}

static bool load(Context *cx, void *worker) {
    Loader *loader = worker;
    StoreCatalog *catalog = loader->store->catalog;
    Contents *contents = loader->contents;
    TRY(load_commits(cx, loader->store, &contents->commits));
    TRY(catalog_query(cx, catalog, CATALOG_FILES, NULL, take_file, loader));
    TRY(catalog_integer(cx, catalog, CATALOG_CHANGES, NULL, &contents->changes));
    TRY(catalog_query(cx, catalog, CATALOG_TABLES, NULL, take_table, loader));
    TRY(catalog_query(cx, catalog, CATALOG_SEGMENTS, NULL, take_segment, loader));
    for (size_t i = 0; i < contents->tables.count; i++) {
        bool is_whole = contents->tables.items[i]->version->rows == loader->stated_rows.items[i];
        TRY(require(cx, loader, is_whole, "a table's segments do not add up to its rows"));
    }
    return catalog_query(cx, catalog, CATALOG_DEFINITIONS, NULL, take_definition, loader);
}

bool contents_load(Context *cx, const Store *store, Contents *contents) {
    USE_ARENA(cx, &contents->arena);
    if (!store->folder->is_claimed) TRY(contents->lease = lease_take(cx, store->folder));
    Loader loader = {.store = store, .contents = contents};
    bool is_loaded = catalog_transact(cx, store->catalog, load, &loader);
    vec_free(&loader.stated_rows);
    size_t files = contents->files.count;
    if (contents->lease) lease_narrow(contents->lease, files ? contents->files.items[files - 1]->id : 0);
    return is_loaded;
}

void contents_free(Contents *contents) {
    FOR_EACH (table, contents->tables) {
        (*table)->is_listed = false;
        table_release(*table);
    }
    vec_free(&contents->tables);
    files_free(&contents->files);
    lease_release(contents->lease);
    arena_free(&contents->arena);
}
