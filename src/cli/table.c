/* Rows are held a page at a time, to find the columns' widths, so a result of any size takes little memory.
 * Widths only grow, and the header is printed again when one has. */
#include "cli/table.h"

#include <stdlib.h>
#include <string.h>

#include "cli/terminal.h"

enum {
    PAGE_CELLS = 1 << 16,
    PAGE_BYTES = 1 << 24,
    WIDEST_COLUMN = 100, /* a longer value is shown whole, but does not stretch the other rows */
    GAP = 2,
};

typedef struct Cell {
    char *text; /* NULL for NULL */
    size_t length, width;
} Cell;

typedef struct Table {
    const WeirResult *result;
    Progress *progress;
    size_t column_count, *widths;
    Cell *page;
    size_t cell_count, byte_count;
    bool needs_header, has_header, has_color;
} Table;

static const char NULL_TEXT[] = "NULL";

static WeirStatus out_of_memory(WeirError *error) {
    return fail(error, WEIR_ERROR_MEMORY, "use --format csv", "out of memory while laying out the table");
}

static void fit(Table *table, size_t column, size_t width) {
    if (width > WIDEST_COLUMN) width = WIDEST_COLUMN;
    if (width <= table->widths[column]) return;
    table->widths[column] = width;
    table->needs_header = true;
}

static void print_cell(const Table *table, size_t column, const char *text, size_t length, size_t width) {
    WeirType type = weir_result_column_type(table->result, column);
    bool is_number = type >= WEIR_TYPE_TINYINT && type <= WEIR_TYPE_DECIMAL;
    int padding = width < table->widths[column] ? (int)(table->widths[column] - width) : 0;
    if (is_number) printf("%*s", padding, "");
    if (text) {
        print_escaped(stdout, text, length);
    } else {
        printf(table->has_color ? "\033[2m%s\033[0m" : "%s", NULL_TEXT);
    }
    if (column + 1 < table->column_count) {
        printf("%*s", GAP + (is_number ? 0 : padding), "");
    } else {
        putchar('\n');
    }
}

static void print_header(Table *table) {
    if (table->has_header) putchar('\n');
    for (size_t column = 0; column < table->column_count; column++) {
        const char *name = weir_result_column_name(table->result, column);
        print_cell(table, column, name, strlen(name), print_escaped(NULL, name, strlen(name)));
    }
    char rule[WIDEST_COLUMN];
    memset(rule, '-', sizeof rule);
    for (size_t column = 0; column < table->column_count; column++) {
        print_cell(table, column, rule, table->widths[column], table->widths[column]);
    }
    table->has_header = true;
    table->needs_header = false;
}

static void clear_page(Table *table) {
    for (size_t i = 0; i < table->cell_count; i++) free(table->page[i].text);
    table->cell_count = table->byte_count = 0;
}

static WeirStatus print_page(Table *table, WeirError *error) {
    progress_hide(table->progress);
    if (table->needs_header) print_header(table);
    for (size_t i = 0; i < table->cell_count && !ferror(stdout); i += table->column_count) {
        for (size_t column = 0; column < table->column_count; column++) {
            const Cell *cell = &table->page[i + column];
            print_cell(table, column, cell->text, cell->length, cell->width);
        }
    }
    clear_page(table);
    return flush_output(error);
}

static WeirStatus add_row(Table *table, WeirRows *rows, size_t row, WeirError *error) {
    for (size_t column = 0; column < table->column_count; column++) {
        Cell cell = {.width = strlen(NULL_TEXT)};
        if (!weir_rows_is_null(rows, row, column)) {
            const char *text = weir_rows_text(rows, row, column, &cell.length);
            if (!text || !(cell.text = malloc(cell.length + 1))) return out_of_memory(error);
            memcpy(cell.text, text, cell.length);
            cell.width = print_escaped(NULL, text, cell.length);
        }
        fit(table, column, cell.width);
        table->page[table->cell_count++] = cell;
        table->byte_count += cell.length;
    }
    return table->cell_count < PAGE_CELLS && table->byte_count < PAGE_BYTES ? WEIR_OK : print_page(table, error);
}

static WeirStatus print_rows(Table *table, WeirResult *result, bool is_live, uint64_t *row_count, WeirError *error) {
    for (size_t column = 0; column < table->column_count; column++) {
        const char *name = weir_result_column_name(result, column);
        fit(table, column, print_escaped(NULL, name, strlen(name)));
    }
    while (!weir_result_is_done(result)) {
        WeirRows *rows;
        WeirStatus status = weir_result_next(result, WEIR_FOREVER, &rows, error);
        if (status) return status;
        size_t count = rows ? weir_rows_count(rows) : 0;
        for (size_t row = 0; row < count && !status; row++) status = add_row(table, rows, row, error);
        if (!status && is_live && count) status = print_page(table, error);
        if (status) return status;
        *row_count += count;
    }
    return print_page(table, error);
}

WeirStatus print_table(WeirResult *result, bool is_live, Progress *progress, uint64_t *row_count, WeirError *error) {
    size_t column_count = weir_result_column_count(result);
    Table table = {
        .result = result,
        .progress = progress,
        .column_count = column_count,
        .widths = calloc(column_count, sizeof(size_t)),
        .page = calloc(PAGE_CELLS + column_count, sizeof(Cell)),
        .has_color = wants_color(stdout),
    };
    *row_count = 0;
    bool has_room = table.widths && table.page;
    WeirStatus status = has_room ? print_rows(&table, result, is_live, row_count, error) : out_of_memory(error);
    clear_page(&table);
    free(table.page);
    free(table.widths);
    return status;
}

WeirStatus print_lines(WeirResult *result, Progress *progress, WeirError *error) {
    while (!weir_result_is_done(result)) {
        WeirRows *rows;
        WeirStatus status = weir_result_next(result, WEIR_FOREVER, &rows, error);
        if (status) return status;
        progress_hide(progress);
        for (size_t row = 0; rows && row < weir_rows_count(rows); row++) {
            size_t length = 0;
            const char *line = weir_rows_text(rows, row, 0, &length);
            if (line) print_escaped(stdout, line, length);
            putchar('\n');
        }
    }
    return flush_output(error);
}
