#include "cli/editor.h"

#include <ctype.h>
#include <glob.h>
#include <histedit.h>
#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/terminal.h"

enum { HISTORY_SIZE = 1000, MOST_CANDIDATES = 200 };

struct Editor {
    WeirConnection *connection;
    EditLine *line;
    History *history;
    const char *prompt;
    char history_path[PATH_MAX]; /* empty if the history is not kept */
};

typedef struct Candidates {
    const char *prefix;
    char *words[MOST_CANDIDATES];
    size_t count;
    size_t shared; /* how many bytes all start with, counting those that did not fit in `words` */
} Candidates;

FILE *editor_screen(void) {
    return isatty(STDOUT_FILENO) ? stdout : stderr;
}

static Editor *editor_of(EditLine *line) {
    Editor *editor = NULL;
    el_get(line, EL_CLIENTDATA, &editor);
    return editor;
}

static const char *current_prompt(EditLine *line) {
    return editor_of(line)->prompt;
}

static void add_candidate(void *user, const char *word, WeirWord kind) {
    Candidates *found = user;
    size_t shared = found->count ? 0 : strlen(word);
    while (found->count && shared < found->shared &&
           tolower((uint8_t)word[shared]) == tolower((uint8_t)found->words[0][shared])) {
        shared++;
    }
    while (shared && !starts_character(word[shared])) shared--;
    found->shared = shared;
    for (size_t i = 0; i < found->count; i++) {
        if (strcasecmp(found->words[i], word) == 0) return;
    }
    char *copy = found->count < MOST_CANDIDATES ? strdup(word) : NULL;
    if (!copy) return;
    if (kind == WEIR_WORD_KEYWORD) {
        bool is_lower = islower((uint8_t)*found->prefix);
        for (char *at = copy; *at; at++) *at = (char)(is_lower ? tolower((uint8_t)*at) : toupper((uint8_t)*at));
    }
    found->words[found->count++] = copy;
}

static void add_paths(Candidates *found) {
    char pattern[PATH_MAX + 1];
    snprintf(pattern, sizeof pattern, "%s*", found->prefix);
    glob_t paths = {0};
    if (glob(pattern, GLOB_MARK, NULL, &paths) == 0) {
        for (size_t i = 0; i < paths.gl_pathc; i++) add_candidate(found, paths.gl_pathv[i], WEIR_WORD_RELATION);
    }
    globfree(&paths);
}

static int by_text(const void *left, const void *right) {
    return strcasecmp(*(char *const *)left, *(char *const *)right);
}

static void list_candidates(Candidates *found) {
    qsort(found->words, found->count, sizeof *found->words, by_text);
    FILE *screen = editor_screen();
    size_t width = terminal_width(screen), used = width;
    for (size_t i = 0; i < found->count; i++) {
        size_t length = strlen(found->words[i]);
        bool wraps = used + length + 2 >= width;
        fputs(wraps ? "\n" : "  ", screen);
        used = (wraps ? 0 : used + 2) + print_escaped(screen, found->words[i], length);
    }
    fputs(found->count == MOST_CANDIDATES ? "  ...\n" : "\n", screen);
}

/* Types what all the candidates share, or lists them if that is nothing new. */
static unsigned char offer(EditLine *line, Candidates *found) {
    if (!found->count) return CC_ERROR;
    if (found->count > 1 && found->shared <= strlen(found->prefix)) {
        list_candidates(found);
        return CC_REDISPLAY;
    }
    el_deletestr(line, (int)count_characters(found->prefix, strlen(found->prefix)));
    found->words[0][found->shared] = '\0';
    return el_insertstr(line, found->words[0]) == 0 ? CC_REFRESH : CC_ERROR;
}

static bool is_word_byte(char byte) {
    return isalnum((uint8_t)byte) || byte == '_' || (byte & 0x80);
}

/* Completes a path inside quotes, and otherwise a word. Where there is no word, it indents. */
static unsigned char complete(EditLine *line, int key) {
    (void)key;
    const LineInfo *text = el_line(line);
    const char *start = NULL;
    for (const char *at = text->buffer; at < text->cursor; at++) {
        if (*at == '\'') start = start ? NULL : at + 1;
    }
    bool is_path = start != NULL;
    if (!is_path) {
        for (start = text->cursor; start > text->buffer && is_word_byte(start[-1]);) start--;
        if (start == text->cursor) return el_insertstr(line, "  ") == 0 ? CC_REFRESH : CC_ERROR;
    }
    char prefix[PATH_MAX];
    if (snprintf(prefix, sizeof prefix, "%.*s", (int)(text->cursor - start), start) >= PATH_MAX) return CC_ERROR;

    Candidates found = {.prefix = prefix};
    is_path ? add_paths(&found) : weir_complete(editor_of(line)->connection, prefix, add_candidate, &found);
    unsigned char outcome = offer(line, &found);
    for (size_t i = 0; i < found.count; i++) free(found.words[i]);
    return outcome;
}

static void choose_history_path(Editor *editor) {
    const char *chosen = getenv("WEIR_HISTORY"), *home = getenv("HOME");
    if (chosen) {
        snprintf(editor->history_path, PATH_MAX, "%s", chosen);
    } else if (home) {
        snprintf(editor->history_path, PATH_MAX, "%s/.weir_history", home);
    }
    /* To save is also to set the file's mode to 0600, which must not befall a device. */
    struct stat status;
    if (stat(editor->history_path, &status) == 0 && !S_ISREG(status.st_mode)) editor->history_path[0] = '\0';
}

static History *load_history(const char *path) {
    History *loaded = history_init();
    if (!loaded) return NULL;
    HistEvent event;
    history(loaded, &event, H_SETSIZE, HISTORY_SIZE);
    history(loaded, &event, H_SETUNIQUE, 1);
    history(loaded, &event, H_LOAD, path);
    return loaded;
}

Editor *editor_new(WeirConnection *connection) {
    Editor *editor = calloc(1, sizeof *editor);
    if (!editor) return NULL;
    /* SQL is UTF-8, and in any other locale libedit drops what is not ASCII. */
    setlocale(LC_CTYPE, "C.UTF-8");
    editor->connection = connection;
    choose_history_path(editor);
    editor->history = load_history(editor->history_path);
    editor->line = el_init("weir", stdin, editor_screen(), stderr);
    if (!editor->history || !editor->line) {
        editor_free(editor);
        return NULL;
    }
    el_set(editor->line, EL_CLIENTDATA, editor);
    el_set(editor->line, EL_PROMPT, current_prompt);
    el_set(editor->line, EL_EDITOR, "emacs");
    el_set(editor->line, EL_HIST, history, editor->history);
    el_set(editor->line, EL_ADDFN, "weir-complete", "Complete a word or a path", complete);
    el_set(editor->line, EL_BIND, "^I", "weir-complete", NULL);
    el_set(editor->line, EL_BIND, "^R", "em-inc-search-prev", NULL);
    el_set(editor->line, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    el_source(editor->line, NULL);
    return editor;
}

void editor_free(Editor *editor) {
    if (editor->line) el_end(editor->line);
    if (editor->history) history_end(editor->history);
    free(editor);
}

const char *editor_read(Editor *editor, const char *prompt) {
    editor->prompt = prompt;
    el_resize(editor->line);
    /* Raw mode before the prompt shows, so that keys typed in answer to it are not handled by the terminal. */
    el_set(editor->line, EL_PREP_TERM, 1);
    int count;
    return el_gets(editor->line, &count);
}

void editor_remember(Editor *editor, const char *statement) {
    HistEvent event;
    history(editor->history, &event, H_ENTER, statement);
    /* The file is read anew, since another shell may have added to it. */
    History *stored = load_history(editor->history_path);
    if (!stored) return;
    history(stored, &event, H_ENTER, statement);
    history(stored, &event, H_SAVE, editor->history_path);
    history_end(stored);
}
