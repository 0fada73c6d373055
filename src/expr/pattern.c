/* LIKE, and regular expressions through PCRE2. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "expr/text_output.h"

/* LIKE. The pattern is cut at each % into pieces, each of which matches a fixed number of characters. So the first
 * and the last are anchored, the others take their leftmost match, and nothing backtracks. */

static const char ANY_CHARACTER = '\xFF'; /* stands for _, and is never a byte of UTF-8 */

typedef struct Piece {
    size_t start, length, characters;
    bool has_wildcard;
} Piece;

typedef struct Like {
    Bytes bytes;
    Vec(Piece) pieces;
} Like;

static void like_release(void *state) {
    vec_free(&((Like *)state)->bytes);
    vec_free(&((Like *)state)->pieces);
}

static bool like_prepare(Context *cx, const Expr *call, const Slice *texts, void *state) {
    Like *like = state;
    Slice pattern = texts[0], escape = texts[1].bytes ? texts[1] : (Slice){"\\", 1};
    if (slice_offset(escape, 1) < escape.length)
        FAIL_AT(cx, WEIR_ERROR_QUERY, call->span, "the ESCAPE of LIKE is more than one character");
    TRY(vec_reserve(cx, &like->bytes, pattern.length + 1));
    Piece piece = {0};
    for (size_t at = 0; at < pattern.length; at++) {
        bool is_escaped = escape.length && pattern.length - at >= escape.length &&
                          memcmp(pattern.bytes + at, escape.bytes, escape.length) == 0;
        if (is_escaped && (at += escape.length) == pattern.length) {
            FAIL_HINT(cx, WEIR_ERROR_QUERY, call->span, "write it twice to match it",
                      "the LIKE pattern ends with its escape character");
        }
        char byte = pattern.bytes[at];
        if (byte == '%' && !is_escaped) {
            TRY(vec_push(cx, &like->pieces, piece));
            piece = (Piece){.start = like->bytes.count};
            continue;
        }
        if (byte == '_' && !is_escaped) byte = ANY_CHARACTER, piece.has_wildcard = true;
        like->bytes.items[like->bytes.count++] = byte;
        piece.length++;
        piece.characters += !is_continuation(byte);
    }
    return vec_push(cx, &like->pieces, piece);
}

/* Where the match of the piece at `at` ends; NULL if there is none. */
ALWAYS_INLINE const char *piece_match(const Like *like, const Piece *piece, const char *at, const char *end) {
    if (!piece->has_wildcard) {
        bool is_there = piece->length <= (size_t)(end - at) &&
                        slice_is_at((Slice){like->bytes.items + piece->start, piece->length}, at);
        return is_there ? at + piece->length : NULL;
    }
    for (const char *byte = like->bytes.items + piece->start, *last = byte + piece->length; byte < last; byte++) {
        if (at == end || (*byte != *at && *byte != ANY_CHARACTER)) return NULL;
        do at++;
        while (*byte == ANY_CHARACTER && at < end && is_continuation(*at));
    }
    return at;
}

static const char *piece_search(const Like *like, const Piece *piece, const char *at, const char *end) {
    if (!piece->has_wildcard) {
        const char *found =
            slice_find((Slice){at, (size_t)(end - at)}, (Slice){like->bytes.items + piece->start, piece->length});
        return found ? found + piece->length : NULL;
    }
    for (; at < end; at++) {
        const char *after = is_continuation(*at) ? NULL : piece_match(like, piece, at, end);
        if (after) return after;
    }
    return NULL;
}

ALWAYS_INLINE bool like_matches(const Like *like, Slice text) {
    const Piece *piece = like->pieces.items, *last = piece + like->pieces.count - 1;
    const char *end = text.bytes + text.length, *at = piece_match(like, piece, text.bytes, end);
    if (piece == last) return at == end;
    while (at && ++piece < last) at = piece_search(like, piece, at, end);
    if (!at || !last->length) return at;
    const char *start = end;
    for (size_t left = last->characters; left; left -= !is_continuation(*--start)) TRY(start > at);
    return piece_match(like, last, start, end) == end;
}

static bool like(Call *call) {
    FOR_ROWS (call, row) call->out->ints[row] = like_matches(call->prepared, call_text(call, 0, row));
    return true;
}

static Expr *bind_like(Context *cx, Expr *call) {
    (void)cx;
    call->can_fail = !constant_arg(call, 1) || !constant_arg(call, call->arg_count - 1);
    return call;
}

static Expr *bind_ilike(Context *cx, Expr *call) {
    if (call->arg_count > 2) {
        Expr *escape = call->args[2];
        Expr *is_caseless = EXPR_CALL(cx, "=", escape->span, EXPR_CALL(cx, "lower", escape->span, escape),
                                      EXPR_CALL(cx, "upper", escape->span, escape));
        TRY(is_caseless);
        if (is_caseless->kind != EXPR_CONSTANT || (!is_caseless->is_null && !is_caseless->value.integer))
            FAIL_AT(cx, WEIR_ERROR_QUERY, escape->span, "the ESCAPE of ILIKE must be a constant that is not a letter");
    }
    for (size_t i = 0; i < 2; i++) call->args[i] = EXPR_CALL(cx, "lower", call->args[i]->span, call->args[i]);
    return expr_call(cx, "like", call->args, call->arg_count, call->span);
}

/* Regular expressions */

enum { MATCH_LIMIT = 5000000, LEAST_STACK = 32 << 10, MOST_STACK = 16 << 20, MOST_KEPT = 64 << 10 };
enum { NEGATED = 1, IGNORES_CASE = 2 };

typedef struct Regex {
    Context account; /* PCRE2 allocates through it while it matches */
    pcre2_general_context *allocator;
    pcre2_code *code;
    pcre2_match_context *limits;
    pcre2_jit_stack *stack;
    pcre2_match_data *match;
    const PCRE2_SIZE *offsets; /* the start and end of each group of the latest match */
    uint32_t groups;           /* with the whole match */
    size_t largest_block;      /* since `match` was made */
    bool is_global, is_jit;
} Regex;

static void *regex_alloc(size_t size, void *state) {
    Regex *regex = state;
    regex->largest_block = MAX(regex->largest_block, size);
    return mem_alloc(&regex->account, size);
}

static void regex_free(void *block, void *state) {
    (void)state;
    mem_free(block);
}

static void regex_release(void *state) {
    Regex *regex = state;
    pcre2_match_data_free(regex->match);
    pcre2_jit_stack_free(regex->stack);
    pcre2_match_context_free(regex->limits);
    pcre2_code_free(regex->code);
    pcre2_general_context_free(regex->allocator);
}

/* As in PostgreSQL, a line end is an ordinary character unless a flag says otherwise. */
static bool regex_options(Context *cx, Slice flags, Regex *regex, uint32_t *options) {
    static const struct {
        char flag;
        uint32_t set, clear;
    } meanings[] = {
        {'i', PCRE2_CASELESS, 0},
        {'c', 0, PCRE2_CASELESS},
        {'x', PCRE2_EXTENDED, 0},
        {'g', 0, 0},
        {'n', PCRE2_MULTILINE, PCRE2_DOTALL},
        {'m', PCRE2_MULTILINE, PCRE2_DOTALL},
        {'s', PCRE2_DOTALL, PCRE2_MULTILINE},
    };
    *options |=
        PCRE2_UTF | PCRE2_UCP | PCRE2_DOTALL | PCRE2_DOLLAR_ENDONLY | PCRE2_ALT_CIRCUMFLEX | PCRE2_NEVER_BACKSLASH_C;
    for (size_t at = 0; at < flags.length; at++) {
        size_t i = 0;
        while (i < COUNT_OF(meanings) && meanings[i].flag != flags.bytes[at]) i++;
        if (i == COUNT_OF(meanings)) {
            FAIL_HINT(cx, WEIR_ERROR_QUERY, (Span){0}, "the flags are i, c, g, m, n, s and x",
                      "unknown flag of a regular expression in '%.*s'", (int)slice_offset(flags, 20), flags.bytes);
        }
        *options = (*options | meanings[i].set) & ~meanings[i].clear;
        regex->is_global |= meanings[i].flag == 'g';
    }
    return true;
}

static bool regex_out_of_memory(Context *cx, const Regex *regex) {
    if (regex->account.error.status != WEIR_ERROR_MEMORY)
        FAIL(cx, WEIR_ERROR_MEMORY, "out of memory for a regular expression");
    cx->error = regex->account.error;
    return false;
}

static void regex_renew_match(Regex *regex) {
    pcre2_match_data *match = pcre2_match_data_create_from_pattern(regex->code, regex->allocator);
    if (!match) return;
    pcre2_match_data_free(regex->match);
    regex->match = match;
    regex->offsets = pcre2_get_ovector_pointer(match);
    regex->groups = pcre2_get_ovector_count(match);
    regex->largest_block = 0;
}

static bool regex_prepare(Context *cx, const Expr *call, const Slice *texts, void *state) {
    Regex *regex = state;
    uint32_t options = call->function->variant & IGNORES_CASE ? PCRE2_CASELESS : 0;
    TRY(regex_options(cx, texts[1], regex, &options));
    regex->account.memory = cx->memory;
    regex->allocator = pcre2_general_context_create(regex_alloc, regex_free, regex);
    pcre2_compile_context *compiling = regex->allocator ? pcre2_compile_context_create(regex->allocator) : NULL;
    if (!compiling) return regex_out_of_memory(cx, regex);
    int problem;
    PCRE2_SIZE place;
    regex->code = pcre2_compile((PCRE2_SPTR)texts[0].bytes, texts[0].length, options, &problem, &place, compiling);
    pcre2_compile_context_free(compiling);
    if (!regex->code && problem == PCRE2_ERROR_HEAP_FAILED) return regex_out_of_memory(cx, regex);
    if (!regex->code) {
        PCRE2_UCHAR why[160];
        pcre2_get_error_message(problem, why, sizeof why);
        bool is_boundary =
            problem == PCRE2_ERROR_UNKNOWN_ESCAPE && place < texts[0].length && strchr("ymM", texts[0].bytes[place]);
        FAIL_HINT(cx, WEIR_ERROR_QUERY, (Span){0}, is_boundary ? "the edge of a word is \\b" : NULL,
                  "bad regular expression (%s, at byte %zu)", (const char *)why, (size_t)place);
    }
    /* Machine code pays only for a pattern that many rows share. */
    size_t jit_size = 0;
    if (constant_arg(call, 1) && (!texts[1].bytes || constant_arg(call, call->function->preparation->args[1])) &&
        pcre2_jit_compile(regex->code, PCRE2_JIT_COMPLETE) == 0)
        pcre2_pattern_info(regex->code, PCRE2_INFO_JITSIZE, &jit_size);
    regex->is_jit = jit_size > 0;
    if (regex->is_jit) regex->stack = pcre2_jit_stack_create(LEAST_STACK, MOST_STACK, regex->allocator);
    regex->limits = pcre2_match_context_create(regex->allocator);
    regex_renew_match(regex);
    if (!regex->limits || !regex->match || regex->account.error.status) return regex_out_of_memory(cx, regex);
    pcre2_set_match_limit(regex->limits, MATCH_LIMIT);
    pcre2_jit_stack_assign(regex->limits, NULL, regex->stack);
    return true;
}

/* Finds the next match at or after *from, which it moves on. There is none either if the row fails, or if memory
 * runs out, which regex_finish tells. */
static bool regex_next(Call *call, size_t row, size_t *from) {
    Regex *regex = call->prepared;
    Slice text = call_text(call, 0, row);
    if (*from > text.length) return false;
    int found = (regex->is_jit ? pcre2_jit_match : pcre2_match)(regex->code, (PCRE2_SPTR)text.bytes, text.length, *from,
                                                                PCRE2_NO_UTF_CHECK, regex->match, regex->limits);
    if (found >= 0) {
        size_t end = regex->offsets[1];
        *from = end > regex->offsets[0] ? end : end + MAX(slice_offset(slice_from(text, end), 1), 1);
    } else if (found != PCRE2_ERROR_NOMATCH) {
        call_fail(call, row, "avoid a repetition inside a repetition, such as (a+)+",
                  "the regular expression passed its match limit");
    }
    return found >= 0;
}

/* PCRE2 keeps the memory of its longest backtracking with the match, and many patterns may be kept. */
static bool regex_finish(Call *call) {
    Regex *regex = call->prepared;
    if (regex->largest_block > MOST_KEPT) regex_renew_match(regex);
    return !regex->account.error.status || regex_out_of_memory(call->cx, regex);
}

/* NULL bytes if the group took no part in the latest match. */
static Slice regex_group(const Regex *regex, Slice text, int64_t group) {
    if (group < 0 || group >= regex->groups || regex->offsets[2 * group] == PCRE2_UNSET) return (Slice){0};
    return (Slice){text.bytes + regex->offsets[2 * group], regex->offsets[2 * group + 1] - regex->offsets[2 * group]};
}

static bool regex_test(Call *call) {
    FOR_ROWS (call, row) call->out->ints[row] = regex_next(call, row, &(size_t){0}) ^ (call->variant & NEGATED);
    return regex_finish(call);
}

/* A constant pattern with no special character is a plain search. */
static Expr *bind_regex_test(Context *cx, Expr *call) {
    const Value *pattern = constant_arg(call, 1);
    if (!pattern || call->arg_count > 2 || call->function->variant & IGNORES_CASE) return call;
    Slice text = slice_of(&pattern->text);
    for (size_t at = 0; at < text.length; at++) {
        if (strchr("\\^$.[|()?*+{", text.bytes[at])) return call;
    }
    Expr *contains = expr_call(cx, "contains", call->args, 2, call->span);
    return call->function->variant & NEGATED ? EXPR_CALL(cx, "not", call->span, contains) : contains;
}

/* The offset of the position in the third argument. */
static size_t start_offset(Call *call, size_t row) {
    int64_t start = call_int(call, 2, row, 1);
    Slice text = call_text(call, 0, row);
    if (start < 1) call_fail(call, row, NULL, "the start is below 1");
    bool is_past = start < 1 || (start > 1 && slice_offset(text, start - 2) == text.length);
    return is_past ? SIZE_MAX : slice_offset(text, start - 1);
}

static bool regex_count(Call *call) {
    FOR_ROWS (call, row) {
        for (size_t from = start_offset(call, row); regex_next(call, row, &from);) call->out->ints[row]++;
    }
    return regex_finish(call);
}

static void view_or_null(Call *call, size_t row, Slice part) {
    call_view(call, row, part);
    if (!part.bytes) column_set_null(call->out, row);
}

static bool regex_substr(Call *call) {
    FOR_ROWS (call, row) {
        size_t from = start_offset(call, row);
        int64_t left = call_int(call, 3, row, 1), group = call_int(call, 5, row, 0);
        if (left < 1 || group < 0) call_fail(call, row, NULL, "matches count from 1, and groups from 0");
        if (group == 1 && ((Regex *)call->prepared)->groups == 1) group = 0;
        bool found = false;
        while (left-- > 0 && (found = regex_next(call, row, &from))) {
        }
        view_or_null(call, row, found ? regex_group(call->prepared, call_text(call, 0, row), group) : (Slice){0});
    }
    return regex_finish(call);
}

static bool regex_first_match(Call *call) {
    const Regex *regex = call->prepared;
    FOR_ROWS (call, row) {
        bool found = regex_next(call, row, &(size_t){0});
        view_or_null(call, row, found ? regex_group(regex, call_text(call, 0, row), regex->groups > 1) : (Slice){0});
    }
    return regex_finish(call);
}

static bool regex_extract(Call *call) {
    const Regex *regex = call->prepared;
    FOR_ROWS (call, row) {
        int64_t group = call_int(call, 2, row, 0);
        if (group < 0 || group >= regex->groups) {
            call_fail(call, row, NULL, "the regular expression has no such group");
        } else if (regex_next(call, row, &(size_t){0})) {
            call_view(call, row, regex_group(regex, call_text(call, 0, row), group));
        }
    }
    return regex_finish(call);
}

static bool append_replacement(Call *call, Slice text, Slice replacement) {
    for (size_t at = 0; at < replacement.length; at++) {
        Slice part = {replacement.bytes + at, 1};
        char next = part.bytes[0] == '\\' && at + 1 < replacement.length ? part.bytes[1] : '\0';
        bool is_group = next == '&' || (next >= '0' && next <= '9');
        if (is_group) part = regex_group(call->prepared, text, next == '&' ? 0 : next - '0');
        at += is_group || next == '\\';
        TRY(call_append(call, part));
    }
    return true;
}

static bool regex_replace(Call *call) {
    const Regex *regex = call->prepared;
    FOR_ROWS (call, row) {
        Slice text = call_text(call, 0, row);
        size_t copied = 0;
        for (size_t from = 0; !call_is_too_long(call) && regex_next(call, row, &from);) {
            TRY(call_append(call, (Slice){text.bytes + copied, regex->offsets[0] - copied}));
            TRY(append_replacement(call, text, call_text(call, 2, row)));
            copied = regex->offsets[1];
            if (!regex->is_global) break;
        }
        TRY(call_append(call, slice_from(text, copied)) && call_emit(call, row));
    }
    return regex_finish(call);
}

static const Preparation like_pattern = {{1, 2}, sizeof(Like), like_prepare, like_release};
/* A regular expression is always the second argument. These differ in the place of the flags. */
static const Preparation flags_third = {{1, 2}, sizeof(Regex), regex_prepare, regex_release};
static const Preparation flags_fourth = {{1, 3}, sizeof(Regex), regex_prepare, regex_release};
static const Preparation flags_fifth = {{1, 4}, sizeof(Regex), regex_prepare, regex_release};

#define MATCHES(symbol, text, how)                                                                                     \
    {                                                                                                                  \
        symbol, "TEXT, TEXT -> BOOLEAN", text, regex_test, bind_regex_test, .flags = CHECKED, .variant = (how),        \
                                                                            &flags_third                               \
    }

// clang-format off
const Function pattern_functions[] = {
    {"like", "TEXT, TEXT, [TEXT] -> BOOLEAN",
     "Whether all of it matches: `%` is any text, `_` any character, and `\\` escapes by default.",
     like, bind_like, CHECKED, .preparation = &like_pattern},
    {"ilike", "TEXT, TEXT, [TEXT] -> BOOLEAN", "LIKE in any letter case.", .bind = bind_ilike},
    MATCHES("~", "Whether a regular expression matches somewhere in it.", 0),
    MATCHES("~*", "The same in any letter case.", IGNORES_CASE),
    MATCHES("!~", "Whether it matches nowhere.", NEGATED),
    MATCHES("!~*", "The same in any letter case.", NEGATED | IGNORES_CASE),
    {"regexp_like", "TEXT, TEXT, [TEXT] -> BOOLEAN", "`~` with flags.",
     regex_test, bind_regex_test, .flags = CHECKED, .preparation = &flags_third},
    {"regexp_count", "TEXT, TEXT, [INT], [TEXT] -> INTEGER", "The number of matches from a position on, with flags.",
     regex_count, .flags = CHECKED, .preparation = &flags_fourth},
    {"regexp_substr", "TEXT, TEXT, [INT], [INT], [TEXT], [INT] -> TEXT",
     "From a position on, the n-th match, with flags, or a group of it; NULL if there is none.",
     regex_substr, .flags = CHECKED | VIEWS_TEXT, .preparation = &flags_fifth},
    {"regexp_extract", "TEXT, TEXT, [INT], [TEXT] -> TEXT", "The first match or a group of it, with flags; empty if there is none.",
     regex_extract, .flags = CHECKED | VIEWS_TEXT, .preparation = &flags_fourth},
    {"regexp_replace", "TEXT, TEXT, TEXT, [TEXT] -> TEXT",
     "With the first match replaced, or each with the flag `g`. `\\1` to `\\9` are groups, and `\\&` the match.",
     regex_replace, .flags = CHECKED, .preparation = &flags_fourth},
    {"first match", "TEXT, TEXT -> TEXT", "", regex_first_match, .flags = CHECKED | VIEWS_TEXT, .preparation = &flags_third},
    {0},
};
// clang-format on
