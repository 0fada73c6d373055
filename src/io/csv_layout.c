/* A row of data is never taken for a title: rows above the table are passed over only on clear signs, and otherwise
 * show up as rows of the wrong width. */
#include "io/csv_layout.h"

#include "base/name.h"
#include "column/text_scan.h"
#include "io/csv_scan.h"
#include "io/evidence.h"
#include "io/formula.h"
#include "io/reader.h"

enum { ROWS_SEEN = 100, ROWS_TYPED = 8, FIELDS_TYPED = 200 };

/* A record with something in it. */
typedef struct Line {
    size_t first, count;  /* its fields */
    size_t filled, reach; /* how many are not empty, and how many there are up to the last such */
    bool is_comment, follows_gap;
} Line;

typedef struct Trial {
    const char *text;
    const FileOptions *options;
    char delimiter;
    CsvIndex index;
    Line lines[ROWS_SEEN];
    size_t count, top;
    size_t score;
} Trial;

static void trial_free(Trial *trial) {
    csv_index_free(&trial->index);
}

/* Good enough to judge by: doubled quotes stay. */
static Cell cell_at(const Trial *trial, const Line *line, size_t field) {
    if (field >= line->count) return (Cell){trial->text, 0, CELL_NULL};
    Cell cell = csv_trim(csv_field(trial->text, &trial->index, line->first + field));
    if (cell.length >= 2 && *cell.text == '"') cell = csv_trim((Cell){cell.text + 1, cell.length - 2, CELL_STRING});
    return cell;
}

static bool is_typed_at(const Trial *trial, const Line *line, size_t field) {
    Cell cell = cell_at(trial, line, field);
    return cell.length && cell_is_typed(&cell, TYPE(NULL), trial->options);
}

static size_t count_typed(const Trial *trial, const Line *line) {
    size_t typed = 0;
    for (size_t field = 0; field < MIN(line->count, FIELDS_TYPED); field++) typed += is_typed_at(trial, line, field);
    return typed;
}

/* Whether some column has a word in this line, and mostly numbers or dates below it. */
static bool has_word_over_values(const Trial *trial, size_t top) {
    const Line *line = &trial->lines[top], *end = trial->lines + MIN(trial->count, top + 1 + ROWS_TYPED);
    for (size_t field = 0; field < MIN(line->count, FIELDS_TYPED); field++) {
        Cell cell = cell_at(trial, line, field);
        if (cell_is_blank(&cell, trial->options) || is_typed_at(trial, line, field)) continue;
        size_t typed = 0, filled = 0;
        for (const Line *below = line + 1; below < end; below++) {
            cell = cell_at(trial, below, field);
            filled += !cell_is_blank(&cell, trial->options);
            typed += is_typed_at(trial, below, field);
        }
        if (2 * typed > filled) return true;
    }
    return false;
}

static void collect_lines(Trial *trial, bool is_whole) {
    const CsvIndex *index = &trial->index;
    size_t complete = index->records.count - (index->state.is_inside && !is_whole);
    bool follows_gap = false;
    for (size_t record = 1; record < complete && trial->count < ROWS_SEEN; record++) {
        size_t before = index->records.items[record - 1];
        Line line = {.first = before + 1, .count = index->records.items[record] - before, .follows_gap = follows_gap};
        const char *start = csv_field(trial->text, index, line.first).text;
        if (start > trial->text && start[-1] == '\r' && *start == '\n') continue;
        for (size_t field = 0; field < line.count; field++) {
            if (!cell_at(trial, &line, field).length) continue;
            line.filled++;
            line.reach = field + 1;
        }
        line.is_comment = *start == '#';
        follows_gap = !line.filled;
        if (line.filled) trial->lines[trial->count++] = line;
    }
}

/* The width that accounts for the most fields. */
static size_t usual_width(const Trial *trial) {
    size_t width = 0, most = 0;
    for (size_t i = 0; i < trial->count; i++) {
        size_t fields = 0;
        for (size_t j = i; j < trial->count; j++) {
            if (trial->lines[j].count == trial->lines[i].count) fields += trial->lines[j].count;
        }
        if (fields <= most || trial->lines[i].is_comment) continue;
        most = fields;
        width = trial->lines[i].count;
    }
    return width;
}

/* As in "Place,,Readings," above "city,street,kW,volts". */
static bool is_row_of_groups(const Trial *trial, size_t row) {
    const Line *line = &trial->lines[row], *next = line + 1;
    return row + 2 < trial->count && cell_at(trial, line, 0).length && line->filled < line->count &&
           next->filled == line->count && !count_typed(trial, line) && !count_typed(trial, next) &&
           has_word_over_values(trial, row + 1);
}

/* A line as wide as the table may be its header, "#id,name", or a row, "#general,5". */
static bool is_remark(const Trial *trial, const Line *line, size_t width) {
    if (!line->is_comment) return false;
    if (width > 1 && (line->count != width || line->reach == 1)) return true;
    Cell first = cell_at(trial, line, 0);
    bool is_set_off = first.length > 1 && (first.text[1] == ' ' || first.text[1] == '#');
    if (width > 1 || !is_set_off) return is_set_off && line[1].is_comment;
    /* In one column it may be a row too, unless a header follows. */
    while (line->is_comment && line + 1 < trial->lines + trial->count) line++;
    return has_word_over_values(trial, (size_t)(line - trial->lines));
}

static size_t find_top(const Trial *trial) {
    size_t width = usual_width(trial), comments = 0;
    const Line *lines = trial->lines;
    while (comments + 1 < trial->count && is_remark(trial, &lines[comments], width)) comments++;
    /* Only a header shows where titles end. */
    if (trial->options->header == CHOICE_NO) return comments;
    size_t widest = 0;
    for (size_t top = comments; top < trial->count; top++) {
        const Line *line = &lines[top];
        bool is_full = line->reach <= width && line->count + (width > 2) >= width && 2 * line->filled > width;
        is_full = is_full && !is_row_of_groups(trial, top);
        if (is_full && top == comments) break;
        if (is_full) {
            bool is_header = !count_typed(trial, line) && line->filled > widest &&
                             (line->follows_gap || has_word_over_values(trial, top));
            return is_header ? top : comments;
        }
        if (line->count == width) widest = MAX(widest, line->filled);
    }
    return comments;
}

/* Scores by the rows that agree with the top one, and then by how much of the last row is numbers and dates. */
static bool run_trial(Context *cx, Trial *trial, size_t size, bool is_whole) {
    TRY(csv_index(cx, trial->text, size, trial->delimiter, &trial->index));
    collect_lines(trial, is_whole);
    if (!trial->count) return true;
    trial->top = trial->options->has_skip ? 0 : find_top(trial);
    const Line *top = &trial->lines[trial->top], *last = &trial->lines[trial->count - 1];
    if (top->count < 2) return true;
    for (const Line *line = top; line <= last; line++) {
        if (line->count >= top->reach && line->reach <= top->count && line->count > 1) trial->score += 1000;
    }
    trial->score += 900 * count_typed(trial, last) / last->count + MIN(top->count, 99);
    return true;
}

static bool names_declared_column(const Trial *trial, Schema declared) {
    const Line *top = &trial->lines[trial->top];
    for (size_t field = 0; field < top->count; field++) {
        Cell cell = cell_at(trial, top, field);
        char name[256];
        if (cell.length >= sizeof name) continue;
        memcpy(name, cell.text, cell.length);
        name[cell.length] = '\0';
        for (size_t i = 0; i < MIN(declared.count, FIELDS_TYPED); i++) {
            if (name_equal(name, declared.fields[i].name)) return true;
        }
    }
    return false;
}

/* As in country,2024,2025,2026. */
static bool is_row_of_years(const Trial *trial, const Line *line) {
    size_t years = 0;
    int64_t previous = 0;
    for (size_t field = 0; field < MIN(line->count, FIELDS_TYPED); field++) {
        if (!is_typed_at(trial, line, field)) continue;
        Cell cell = cell_at(trial, line, field);
        int64_t year;
        TRY(cell.length == 4 && scan_number(&(TextScan){cell.text, cell.text + 4}, 4, &year) == 4);
        TRY(field && year >= 1800 && year <= 2200 && (!years++ || year == previous + 1));
        previous = year;
    }
    return years > 1;
}

static bool has_header(const Trial *trial, Schema declared) {
    const Line *top = &trial->lines[trial->top];
    if (trial->options->header) return trial->options->header == CHOICE_YES;
    if (!declared.count) {
        return !count_typed(trial, top) || has_word_over_values(trial, trial->top) || is_row_of_years(trial, top);
    }
    /* Words alone over values are a header of other names, which is an error. A row with one value is a bad row. */
    return names_declared_column(trial, declared) ||
           (!count_typed(trial, top) && top->count > 1 && has_word_over_values(trial, trial->top));
}

/* Whether the column has two or more values in these lines, and no word. */
static bool has_only_values(const Trial *trial, const Line *line, const Line *end, size_t field) {
    size_t typed = 0;
    for (; line < end; line++) {
        Cell cell = cell_at(trial, line, field);
        if (cell_is_blank(&cell, trial->options)) continue;
        TRY(is_typed_at(trial, line, field));
        typed++;
    }
    return typed > 1;
}

/* Whether the line has no value, but has a word in a column that holds only values below it. */
static bool is_row_of_units(const Trial *trial, size_t row) {
    const Line *line = &trial->lines[row];
    if (row >= trial->count || count_typed(trial, line)) return false;
    for (size_t field = 0; field < MIN(line->count, FIELDS_TYPED); field++) {
        Cell cell = cell_at(trial, line, field);
        if (cell_is_blank(&cell, trial->options)) continue;
        if (has_only_values(trial, line + 1, trial->lines + trial->count, field)) return true;
    }
    return false;
}

/* Fields at the end that are empty in every row, the header too, are only trailing separators. */
static size_t table_width(const Trial *trial, const CsvLayout *layout, Schema declared) {
    if (!layout->has_header && declared.count) return declared.count;
    size_t count = trial->lines[trial->top].count, reach = 0;
    for (size_t i = trial->top; i < trial->count; i++) reach = MAX(reach, trial->lines[i].reach);
    return layout->has_header ? MIN(count, reach) : count;
}

/* As around a table that was copied from a chat or a page. In one column the fences would pass for its name and a row.
 */
static bool has_code_fence(const Trial *trial) {
    for (size_t i = 0; i < trial->count && !trial->options->header; i++) {
        Cell cell = csv_trim(csv_field(trial->text, &trial->index, trial->lines[i].first));
        if (trial->lines[i].count > 1 || cell.length < 3 || memcmp(cell.text, "```", 3) != 0) continue;
        if (i <= trial->top || is_word(cell.text, cell.length, "```csv")) return true;
    }
    return false;
}

static bool describe(Context *cx, const Trial *trial, size_t size, Schema declared, CsvLayout *layout) {
    const Line *top = &trial->lines[trial->top];
    const uint32_t *marks = trial->index.marks.items;
    *layout = (CsvLayout){.is_found = true, .has_header = has_header(trial, declared), .delimiter = trial->delimiter};
    layout->body = layout->top = (uint32_t)(marks[top->first - 1] + 1);
    if (layout->has_header) layout->body = MIN(size, marks[top->first + top->count - 1] + (size_t)1);
    layout->has_units = layout->has_header && !declared.count && is_row_of_units(trial, trial->top + 1);
    layout->width = table_width(trial, layout, declared);
    if (layout->width > COLUMN_LIMIT) {
        FAIL_HINT(cx, WEIR_ERROR_DATA, (Span){0}, "check the separator and the line ends, or split the file",
                  "the row has %zu columns, and the limit is 10,000", layout->width);
    }
    for (size_t field = 0; field < layout->width; field++) {
        Cell name = {trial->text, 0, CELL_NULL};
        if (layout->has_header) name = csv_field(trial->text, &trial->index, top->first + field);
        if (!csv_is_well_quoted(name)) {
            FAIL_HINT(cx, WEIR_ERROR_DATA, (Span){0}, "close the quote, and double each quote inside it",
                      "column %zu of the header has a stray quote", field + 1);
        }
        TRY(csv_unquote(cx, &layout->names.arena, &name));
        name = csv_trim(name);
        unescape_formula(&name, trial->options);
        TRY(name_table_add_distinct(cx, &layout->names, name.text, name.length));
    }
    return true;
}

bool csv_find_layout(Context *cx, const char *text, size_t size, bool is_whole, char delimiter,
                     const FileOptions *options, Schema declared, CsvLayout *layout) {
    CLEANUP(trial_free) Trial best = {.text = text, .options = options, .delimiter = delimiter};
    if (options->delimiter) best.delimiter = options->delimiter;
    TRY(run_trial(cx, &best, size, is_whole));
    bool is_decided = options->delimiter || (options->header == CHOICE_NO && declared.count == 1);
    for (const char *other = is_decided ? "" : ",\t;|"; *other; other++) {
        if (*other == delimiter || !memchr(text, *other, size)) continue;
        CLEANUP(trial_free) Trial trial = {.text = text, .options = options, .delimiter = *other};
        TRY(run_trial(cx, &trial, size, is_whole));
        if (trial.score <= best.score) continue;
        CsvIndex spent = best.index;
        best = trial;
        trial.index = spent;
    }
    if (has_code_fence(&best)) {
        FAIL_HINT(cx, WEIR_ERROR_DATA, (Span){0}, "remove the ``` lines above and below it, and any text outside them",
                  "the table is inside a Markdown code fence");
    }
    return !best.count || describe(cx, &best, size, declared, layout);
}
