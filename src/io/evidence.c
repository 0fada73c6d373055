#include "io/evidence.h"

#include "column/text_scan.h"

#define BIT(n) (1U << (n))

enum {
    MARK_STYLES = BIT(STYLE_POINT) | BIT(STYLE_COMMA),
    ORDER_STYLES = BIT(STYLE_DAY_FIRST) | BIT(STYLE_MONTH_FIRST) | BIT(STYLE_YEAR_FIRST),
    NUMBER_READINGS = 6, /* they are adjacent */
    /* Past this, a column is plainly text, and not numbers or dates with a stray value. */
    UNTYPED_LIMIT = 200,
};

/* In order of preference. `implied` is how many of the next readings fit whatever this one does. */
static const struct {
    uint8_t type, style, implied;
} READINGS[] = {
    {TYPE_DATE, STYLE_FORMAT, 0},          {TYPE_TIME, STYLE_FORMAT, 0},         {TYPE_TIMESTAMP, STYLE_FORMAT, 0},
    {TYPE_BOOLEAN, STYLE_PLAIN, 0},        {TYPE_BIGINT, STYLE_PLAIN, 2},        {TYPE_BIGINT, STYLE_POINT, 0},
    {TYPE_BIGINT, STYLE_COMMA, 0},         {TYPE_DOUBLE, STYLE_PLAIN, 1},        {TYPE_DOUBLE, STYLE_POINT, 0},
    {TYPE_DOUBLE, STYLE_COMMA, 0},         {TYPE_DATE, STYLE_PLAIN, 3},          {TYPE_DATE, STYLE_DAY_FIRST, 0},
    {TYPE_DATE, STYLE_MONTH_FIRST, 0},     {TYPE_DATE, STYLE_YEAR_FIRST, 0},     {TYPE_TIME, STYLE_PLAIN, 0},
    {TYPE_TIMESTAMP, STYLE_PLAIN, 3},      {TYPE_TIMESTAMP, STYLE_DAY_FIRST, 0}, {TYPE_TIMESTAMP, STYLE_MONTH_FIRST, 0},
    {TYPE_TIMESTAMP, STYLE_YEAR_FIRST, 0},
};

/* The order of day, month and year in the option timestamp_format, as a set of styles. */
static uint32_t stated_order(const char *format) {
    const char *day = strstr(format, "%d"), *month = strstr(format, "%m"), *year = strstr(format, "%y");
    if (!day || !month || strncmp(format, "%Y", 2) == 0) return ORDER_STYLES;
    if (year && year < month) return BIT(STYLE_YEAR_FIRST);
    return day < month ? BIT(STYLE_DAY_FIRST) : BIT(STYLE_MONTH_FIRST);
}

static uint32_t allowed_readings(Type declared, const FileOptions *options) {
    const char *format = options->timestamp_format;
    uint32_t styles = BIT(STYLE_PLAIN) | MARK_STYLES | stated_order(format), readings = 0;
    /* Every whole number would be a count of seconds. */
    if (*format && (declared.id || !strstr(format, "%s"))) styles |= BIT(STYLE_FORMAT);
    TypeId wanted = type_is_numeric(declared) ? TYPE_DOUBLE : declared.id;
    for (size_t i = 0; i < COUNT_OF(READINGS); i++) {
        Style style = READINGS[i].style;
        if (!(styles & BIT(style)) || (wanted && READINGS[i].type != wanted)) continue;
        bool is_number = type_is_numeric((Type){.id = READINGS[i].type});
        if (is_number && options->decimal && (style == STYLE_COMMA) != (options->decimal == ',')) continue;
        readings |= BIT(i);
    }
    return readings;
}

Evidence evidence_start(Type declared, const FileOptions *options) {
    uint32_t allowed = allowed_readings(declared, options);
    return (Evidence){.declared = declared, .allowed = allowed, .readings = allowed, .time_readings = allowed};
}

/* Which of the `candidates` fit. Sets *differs if two styles disagree on the value. */
static uint32_t fitting(const Cell *cell, uint32_t candidates, bool is_declared, const FileOptions *options,
                        bool *differs) {
    uint32_t fits = 0;
    int64_t first_date = 0;
    TypeId first_type = TYPE_NULL;
    for (uint32_t left = candidates; left; left &= left - 1, left &= ~fits) {
        int i = __builtin_ctz(left);
        Value value;
        /* Only true and false show a BOOLEAN, though a declared one may also be y, n or 1. */
        Spelling spelling = {
            {.id = READINGS[i].type}, READINGS[i].style, is_declared && READINGS[i].type != TYPE_BOOLEAN};
        if (!cell_read(cell, spelling, options, &value)) continue;
        fits |= (BIT(READINGS[i].implied + 1) - 1) << i;
        /* A short plain integer is a number in every style, and nothing else that is still to try. */
        if (READINGS[i].type == TYPE_BIGINT && READINGS[i].style == STYLE_PLAIN && cell->length <= EXACT_DIGITS) {
            return (fits | (BIT(NUMBER_READINGS) - 1) << i) & candidates;
        }
        if (READINGS[i].type == TYPE_DOUBLE && cell->kind == CELL_STRING && !*differs) {
            *differs = memchr(cell->text, '.', cell->length) || memchr(cell->text, ',', cell->length);
        } else if (BIT(READINGS[i].style) & ORDER_STYLES) {
            *differs |= first_type == READINGS[i].type && first_date != value.integer;
            first_type = READINGS[i].type;
            first_date = value.integer;
        }
    }
    return fits & candidates;
}

bool cell_is_typed(const Cell *cell, Type type, const FileOptions *options) {
    return fitting(cell, allowed_readings(type, options), true, options, &(bool){true}) != 0;
}

static bool is_mostly_timed(const Evidence *evidence) {
    return evidence->time_readings && 2 * evidence->timed > evidence->typed + evidence->untyped;
}

bool evidence_is_spoilt(const Evidence *evidence) {
    size_t most = MAX(evidence->has_codes ? 0 : evidence->numbers, evidence->timed);
    bool is_text = !evidence->declared.id && !evidence->readings && !evidence->has_nested;
    return is_text && most && 3 * most >= 2 * (evidence->typed + evidence->untyped);
}

void evidence_forgive_strays(Evidence *evidence) {
    if (evidence->readings || evidence->has_nested || !is_mostly_timed(evidence)) return;
    evidence->readings = evidence->time_readings;
    evidence->has_strays = true;
}

bool evidence_is_final(const Evidence *evidence) {
    if (evidence->declared.id) return !evidence->readings || evidence->declared.id == TYPE_BOOLEAN;
    return !evidence->readings && evidence->untyped > UNTYPED_LIMIT && !is_mostly_timed(evidence) &&
           !evidence_is_spoilt(evidence);
}

bool is_error_cell(const Cell *cell) {
    static const char *const ERRORS[] = {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"};
    for (size_t i = 0; *cell->text == '#' && i < COUNT_OF(ERRORS); i++) {
        if (is_word(cell->text, cell->length, ERRORS[i])) return true;
    }
    return false;
}

/* For a value that no reading fits. People mean (12), $9.50 and 9% as numbers, and 007 and +4930123456 as codes. */
static void note_near_number(Evidence *evidence, Cell cell, const FileOptions *options) {
    static const char *const SIGNS[] = {"$", "€", "£", "¥", "%"};
    TextScan scan = scan_trimmed(cell.text, cell.length);
    char first = scan_peek(&scan);
    if (!scan_char(&scan, '-')) scan_char(&scan, '+');
    for (size_t i = 0; i < COUNT_OF(SIGNS); i++) {
        size_t length = strlen(SIGNS[i]);
        bool is_before = scan_word(&scan, SIGNS[i]);
        if (!is_before && scan_left(&scan) > length && memcmp(scan.end - length, SIGNS[i], length) == 0)
            scan.end -= length;
    }
    Cell bare = {scan.at, (uint32_t)scan_left(&scan), cell.kind};
    if (!bare.length || !cell_is_typed(&bare, TYPE(DOUBLE), options)) return;
    bool is_digits = is_digit(*bare.text) && is_digit(cell.text[cell.length - 1]);
    if (is_digits && (first == '0' || first == '+')) {
        evidence->has_codes = true;
    } else {
        /* Integers too long for BIGINT may be either. */
        evidence->numbers += !(is_digits && bare.length > EXACT_DIGITS);
    }
}

bool evidence_add(Evidence *evidence, const Cell *cell, const FileOptions *options) {
    evidence->has_nested |= cell->kind == CELL_NESTED;
    if (evidence_is_final(evidence)) {
        evidence->untyped += cell->length > 0;
        return false;
    }
    if (cell_is_blank(cell, options)) return false;
    if (is_error_cell(cell)) {
        evidence->has_error_cells = true;
        return false;
    }
    bool is_declared = evidence->declared.id, differed = evidence->differs, was_typed = evidence->readings;
    uint32_t fits = fitting(cell, evidence->readings, is_declared, options, &evidence->differs);
    uint32_t own =
        fits ? fits : fitting(cell, evidence->allowed & ~evidence->readings, is_declared, options, &evidence->differs);
    bool is_typed = own;
    /* Under a declared type, a value that fits in no style is a bad row, and says nothing of the others. */
    if (is_declared && !is_typed) return false;
    evidence->typed += is_typed;
    evidence->untyped += !is_typed;
    Type type = {.id = own ? READINGS[__builtin_ctz(own)].type : TYPE_NULL};
    evidence->numbers += type_is_numeric(type);
    if (!own && !evidence->has_codes) note_near_number(evidence, *cell, options);
    if (type.id >= TYPE_DATE) {
        evidence->timed++;
        evidence->time_readings &= own;
    }
    bool is_witness = fits ? differed != evidence->differs || !evidence->has_values : was_typed;
    evidence->has_values = true;
    evidence->readings = fits;
    if (!is_witness) return false;
    evidence->witness = excerpt(cell->text, cell->length);
    return true;
}

void evidence_merge(Evidence *evidence, const Evidence *later) {
    bool loses_last = later->has_values && !(evidence->readings & later->readings);
    if (evidence->readings && (loses_last || (later->differs && !evidence->differs))) {
        evidence->witness = later->witness;
        evidence->file = later->file;
        evidence->line = later->line;
    }
    evidence->readings &= later->readings;
    evidence->has_values |= later->has_values;
    evidence->has_error_cells |= later->has_error_cells;
    evidence->has_nested |= later->has_nested;
    evidence->differs |= later->differs;
    evidence->time_readings &= later->time_readings;
    evidence->has_codes |= later->has_codes;
    evidence->numbers += later->numbers;
    evidence->timed += later->timed;
    evidence->typed += later->typed;
    evidence->untyped += later->untyped;
}

static uint32_t styles_of(const Evidence *evidence) {
    uint32_t styles = 0;
    for (uint32_t left = evidence->readings; left; left &= left - 1) styles |= BIT(READINGS[__builtin_ctz(left)].style);
    return styles;
}

static bool is_single(uint32_t set) {
    return !(set & (set - 1));
}

static Type first_type(const Evidence *evidence, Style style) {
    for (uint32_t left = evidence->readings; left; left &= left - 1) {
        if (READINGS[__builtin_ctz(left)].style == style) return (Type){.id = READINGS[__builtin_ctz(left)].type};
    }
    return TYPE(TEXT);
}

/* The styles that are left for numbers such as 1.234 or 1,234, given the `customs` that other columns prove. */
static uint32_t narrow_marks(const Evidence *evidence, uint32_t styles, uint32_t customs, char delimiter) {
    customs &= MARK_STYLES;
    if (styles & BIT(STYLE_PLAIN)) {
        if (!evidence->differs || !(styles & BIT(STYLE_COMMA)) || customs & BIT(STYLE_POINT)) return BIT(STYLE_PLAIN);
        if (customs) return delimiter == ',' ? MARK_STYLES : BIT(STYLE_COMMA);
        /* Semicolons are what spreadsheets write where the comma is the decimal mark. */
        return delimiter == ';' ? MARK_STYLES : BIT(STYLE_PLAIN);
    }
    if (is_single(styles)) return styles;
    if (customs && is_single(customs)) return customs;
    return type_is_integer(evidence->declared) && delimiter != ';' ? BIT(STYLE_POINT) : styles;
}

/* 192.168.100.200 is no German number in a file that shows no other sign of being German. */
static bool is_dotted_code(const Evidence *evidence, char delimiter, const FileOptions *options) {
    return styles_of(evidence) == BIT(STYLE_COMMA) && first_type(evidence, STYLE_COMMA).id == TYPE_BIGINT &&
           delimiter != ';' && !options->decimal;
}

static Verdict decide(const Evidence *evidence, uint32_t customs, char delimiter, const FileOptions *options) {
    bool is_declared = evidence->declared.id;
    Spelling plain = {is_declared ? evidence->declared : TYPE(TEXT), STYLE_PLAIN, is_declared};
    uint32_t styles = styles_of(evidence);
    if (!is_declared && evidence->has_nested) return (Verdict){.spelling.type = TYPE(JSON)};
    if (!is_declared && !evidence->has_values && evidence->has_error_cells) return (Verdict){.spelling = plain};
    if (!is_declared && !evidence->has_values) return (Verdict){.spelling = {TYPE(TEXT), STYLE_EMPTY, false}};
    if (!styles) styles = is_declared && type_is_numeric(plain.type) && options->decimal == ',' ? BIT(STYLE_COMMA) : 0;
    if (!styles || (!(customs & BIT(STYLE_COMMA)) && is_dotted_code(evidence, delimiter, options))) {
        return (Verdict){.spelling = plain, .is_spoilt = evidence_is_spoilt(evidence)};
    }
    if (styles & BIT(STYLE_FORMAT)) {
        styles = BIT(STYLE_FORMAT);
    } else if (styles & MARK_STYLES) {
        styles = narrow_marks(evidence, styles, customs, delimiter);
    } else if (styles & BIT(STYLE_PLAIN)) {
        styles = BIT(STYLE_PLAIN);
    } else if (styles & customs) {
        styles &= customs;
    }
    Style style = (Style)__builtin_ctz(styles);
    return (Verdict){.spelling = {is_declared ? plain.type : first_type(evidence, style), style, is_declared},
                     .has_strays = evidence->has_strays,
                     .is_tentative = !is_single(styles),
                     .is_ambiguous = !is_single(styles) && evidence->differs};
}

void evidence_decide(const Evidence *columns, size_t count, char delimiter, const FileOptions *options,
                     Verdict *verdicts) {
    uint32_t customs = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t styles = styles_of(&columns[i]) & (MARK_STYLES | ORDER_STYLES);
        if (columns[i].has_values && is_single(styles) && !is_dotted_code(&columns[i], delimiter, options))
            customs |= styles;
    }
    for (size_t i = 0; i < count; i++) verdicts[i] = decide(&columns[i], customs, delimiter, options);
}
