#include "io/inference.h"

#include <inttypes.h>

#include "base/name.h"

static bool add_column(Context *cx, Inference *inference, TableName name, Type declared, const char *path) {
    if (inference->evidence.count == COLUMN_LIMIT) {
        FAIL_HINT(cx, WEIR_ERROR_DATA, (Span){0}, "declare the columns that you need",
                  "%s has more than the limit of 10,000 columns", path);
    }
    TRY(vec_reserve(cx, &inference->evidence, 1) && name_table_add(cx, &inference->keys, name.text, name.length));
    return vec_push(cx, &inference->evidence, evidence_start(declared, inference->options));
}

bool inference_init(Context *cx, Inference *inference, Schema declared, const FileOptions *options) {
    inference->options = options;
    Field *fields = arena_zalloc(cx, &inference->arena, declared.count * sizeof *fields);
    TRY(fields);
    for (size_t i = 0; i < declared.count; i++) {
        const Field *field = &declared.fields[i];
        TRY(add_column(cx, inference, (TableName){field->name, strlen(field->name)}, field->type, "the declaration"));
        fields[i] = (Field){.name = inference->keys.names.items[i].text, .type = field->type};
    }
    inference->declared = (Schema){fields, declared.count};
    return true;
}

void inference_free(Inference *inference) {
    name_table_free(&inference->keys);
    vec_free(&inference->evidence);
    arena_free(&inference->arena);
}

static bool match_declared(Context *cx, const Inference *inference, Part *part) {
    for (size_t column = 0; column < inference->declared.count; column++) {
        const char *name = inference->declared.fields[column].name;
        size_t field = part->has_header ? name_table_find(&part->names, name, strlen(name), true) : column;
        Suggestion suggestion = {.wanted = name};
        for (size_t i = 0; field == NAME_NONE && i < part->width; i++) {
            suggestion_offer(&suggestion, part->names.names.items[i].text);
            if (name_equal(name, part->names.names.items[i].text)) field = i;
        }
        if (field == NAME_NONE) {
            error_set(cx, WEIR_ERROR_DATA, (Span){0},
                      "declare the names that the header has, or go by position with WITH (header = false, skip = 1)",
                      "the header of %s has no column \"%s\"; it has", part->path, name);
            for (size_t i = 0; i < MIN(part->width, 12); i++) {
                TableName known = part->names.names.items[i];
                error_append(cx, "%s \"%s\"", i ? "," : "", excerpt(known.text, known.length).text);
            }
            if (part->width > 12) error_append(cx, ", …");
            suggestion_hint(cx, &suggestion);
            return false;
        }
        part->columns[field] = (uint32_t)column;
    }
    return true;
}

static bool match_layout(Context *cx, Inference *inference, const Part *part, bool may_add, bool *is_new) {
    if (!inference->delimiter) {
        inference->delimiter = part->delimiter;
        inference->has_header = part->has_header;
    }
    if (part->has_header != inference->has_header && !inference->declared.count) {
        FAIL_HINT(cx, WEIR_ERROR_DATA, (Span){0}, "declare the columns, or state WITH (header = true) or false",
                  "%s has %s header, unlike the first file, so their columns cannot be matched", part->path,
                  part->has_header ? "a" : "no");
    }
    if (part->delimiter == inference->delimiter || inference->has_mixed_delimiters) return true;
    inference->has_mixed_delimiters = may_add;
    *is_new |= !may_add;
    return true;
}

bool inference_match(Context *cx, Inference *inference, Part *part, bool may_add, bool *is_new) {
    if (!part->width) return true;
    TRY(match_layout(cx, inference, part, may_add, is_new));
    TRY(part->columns = mem_alloc(cx, part->width * sizeof *part->columns));
    for (size_t field = 0; field < part->width; field++) part->columns[field] = NAME_NONE;
    if (inference->declared.count) TRY(match_declared(cx, inference, part));
    for (size_t field = 0; !inference->declared.count && field < part->width; field++) {
        TableName name = part->names.names.items[field];
        uint32_t column = name_table_find(&inference->keys, name.text, name.length, true);
        if (column == NAME_NONE && may_add) {
            column = (uint32_t)inference->evidence.count;
            TRY(add_column(cx, inference, name, TYPE(NULL), part->path));
        }
        *is_new |= column == NAME_NONE;
        part->columns[field] = column;
    }
    name_table_free(&part->names);
    return true;
}

bool inference_merge(Context *cx, Inference *inference, Chunk *chunk) {
    const Part *part = chunk->part;
    for (size_t i = 0; i < chunk->evidence.count; i++) {
        size_t column = part->syntax == SYNTAX_CSV ? part->columns[i] : i;
        if (chunk->keys.names.count) {
            TableName key = chunk->keys.names.items[i];
            column = name_table_find(&inference->keys, key.text, key.length, false);
            if (column == NAME_NONE) {
                column = inference->evidence.count;
                TRY(add_column(cx, inference, key, TYPE(NULL), part->path));
            }
        }
        if (column == NAME_NONE) continue;
        Evidence *evidence = &chunk->evidence.items[i];
        evidence->file = part->path;
        evidence->line += part->line;
        evidence_merge(&inference->evidence.items[column], evidence);
    }
    return true;
}

static bool decide_types(Context *cx, const Inference *inference, Verdict *verdicts) {
    size_t count = inference->evidence.count;
    evidence_decide(inference->evidence.items, count, inference->delimiter, inference->options, verdicts);
    if (!inference->wants_time || inference->declared.count) return true;
    for (size_t i = 0; i < count; i++) {
        if (verdicts[i].spelling.type.id >= TYPE_DATE && verdicts[i].spelling.type.id <= TYPE_TIMESTAMP) return true;
    }
    /* A copy, since a survey may yet add to the evidence. */
    AUTO_FREE Evidence *lenient = mem_alloc(cx, count * sizeof *lenient);
    TRY(lenient);
    memcpy(lenient, inference->evidence.items, count * sizeof *lenient);
    for (size_t i = 0; i < count; i++) evidence_forgive_strays(&lenient[i]);
    evidence_decide(lenient, count, inference->delimiter, inference->options, verdicts);
    return true;
}

bool inference_decide(Context *cx, Inference *inference, bool is_open, bool *changed) {
    size_t count = inference->evidence.count;
    Verdict *verdicts = arena_zalloc(cx, &inference->arena, count * sizeof *verdicts);
    Field *fields = arena_zalloc(cx, &inference->arena, (count + 1) * sizeof *fields);
    TRY(verdicts && fields && decide_types(cx, inference, verdicts));

    CLEANUP(name_table_free) NameTable names = {0};
    for (size_t i = 0; i < count; i++) {
        TableName name = inference->keys.names.items[i];
        TRY(name_table_add_distinct(cx, &names, name.text, name.length));
        name = names.names.items[i];
        char *copy = arena_bytes(cx, &inference->arena, name.length + 1);
        TRY(copy);
        if (is_open && verdicts[i].spelling.style == STYLE_EMPTY) verdicts[i].spelling.style = STYLE_PLAIN;
        /* Files with different separators have different makers, so one's decimal comma says nothing of another's. */
        if (inference->has_mixed_delimiters && verdicts[i].spelling.style == STYLE_COMMA &&
            !inference->options->decimal)
            verdicts[i].is_tentative = verdicts[i].is_ambiguous = true;
        if (inference->leaves_empty_untyped && verdicts[i].spelling.style == STYLE_EMPTY)
            verdicts[i].spelling.type = TYPE(NULL);
        fields[i] = (Field){.name = memcpy(copy, name.text, name.length + 1), .type = verdicts[i].spelling.type};
    }
    fields[count] = (Field){.name = "filename", .type = TYPE(TEXT), .is_hidden = true};
    Schema schema = {fields, count + (name_table_find(&names, "filename", strlen("filename"), true) == NAME_NONE)};

    *changed = schema.count != inference->schema.count;
    for (size_t i = 0; !*changed && i < schema.count; i++) {
        const Field *before = &inference->schema.fields[i];
        *changed = !type_equal(fields[i].type, before->type) || fields[i].is_hidden != before->is_hidden ||
                   (i < count && verdicts[i].is_spoilt != inference->verdicts[i].is_spoilt);
    }
    inference->schema = schema;
    inference->verdicts = verdicts;
    return true;
}

bool inference_refuse(Context *cx, const Inference *inference, size_t column) {
    const Evidence *evidence = &inference->evidence.items[column];
    const Field *field = &inference->schema.fields[column];
    bool is_number = type_is_numeric(field->type);
    const char *doubt = is_number ? "has a decimal mark or a thousands mark" : "puts the day or the month first";
    const char *name = field->name;
    if (evidence->differs && !inference->verdicts[column].has_strays) {
        error_set(cx, WEIR_ERROR_DATA, (Span){0}, NULL,
                  "%s, line %" PRIu64 ": cannot tell whether \"%s\" in column %s %s", evidence->file, evidence->line,
                  evidence->witness.text, excerpt(name, strlen(name)).text, doubt);
    } else {
        error_set(cx, WEIR_ERROR_DATA, (Span){0}, NULL, "the first rows do not tell whether column %s %s",
                  excerpt(name, strlen(name)).text, doubt);
    }
    const char *time = field->type.id == TYPE_TIMESTAMP ? " %H:%M:%S" : "";
    if (is_number) {
        error_hint(cx,
                   "state the decimal mark in CREATE STREAM or CREATE TABLE: WITH (decimal = '.') or (decimal = ',')");
    } else {
        error_hint(cx,
                   "state the order in CREATE STREAM or CREATE TABLE: WITH (timestamp_format = '%%d/%%m/%%Y%s') or "
                   "'%%m/%%d/%%Y%s'",
                   time, time);
    }
    return false;
}

const char **inference_strays(Context *cx, const Inference *inference) {
    const char **strays = NEW_ARRAY(cx, const char *, inference->schema.count);
    for (size_t column = 0; strays && column < inference->schema.count; column++) {
        const Field *field = &inference->schema.fields[column];
        if (field->is_hidden || !inference->verdicts[column].is_spoilt) continue;
        const Evidence *evidence = &inference->evidence.items[column];
        strays[column] = arena_printf(cx, "%s, line %" PRIu64 ": \"%s\" makes column %s text, though it is mostly %s",
                                      evidence->file, evidence->line, evidence->witness.text,
                                      excerpt(field->name, strlen(field->name)).text,
                                      evidence->timed > evidence->numbers ? "dates or times" : "numbers");
        TRY(strays[column]);
    }
    return strays;
}

void inference_explain(Context *cx, const Inference *inference) {
    enum { MOST_NOTES = 3 };
    size_t notes = 0;
    for (size_t column = 0; column < inference->evidence.count && notes < MOST_NOTES; column++) {
        const Evidence *evidence = &inference->evidence.items[column];
        const Field *field = &inference->schema.fields[column];
        if (evidence->declared.id || field->type.id != TYPE_TEXT || evidence->readings || !*evidence->witness.text)
            continue;
        if (evidence->typed < evidence->untyped) continue;
        error_append(cx, "; column %s is TEXT because of \"%s\" in %s, line %" PRIu64,
                     excerpt(field->name, strlen(field->name)).text, evidence->witness.text, evidence->file,
                     evidence->line);
        notes++;
    }
}
