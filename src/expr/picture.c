#include "expr/picture.h"

#include <math.h>
#include <strings.h>

#include "expr/number.h"
#include "expr/text_output.h"

typedef struct Picture {
    char places[2 * DECIMAL_DIGITS + 2]; /* each is '9', '0', ',' or '.' */
    int length, whole_digits, scale;
    bool has_point, is_trimmed, shows_plus;
} Picture;

static bool picture_prepare(Context *cx, const Expr *call, const Slice *texts, void *state) {
    Picture *picture = state;
    Slice text = texts[0];
    picture->is_trimmed = text.length >= 2 && strncasecmp(text.bytes, "FM", 2) == 0;
    size_t at = picture->is_trimmed ? 2 : 0;
    picture->shows_plus = at < text.length && (text.bytes[at] | 0x20) == 's';
    for (at += picture->shows_plus; at < text.length; at++) {
        char place = text.bytes[at];
        place = (char)((place | 0x20) == 'd' ? '.' : (place | 0x20) == 'g' ? ',' : place);
        bool is_digit = place == '9' || place == '0';
        if (!is_digit && (picture->has_point || (place != '.' && place != ','))) {
            FAIL_HINT(cx, WEIR_ERROR_QUERY, call->span,
                      "it takes FM and S, then 9, 0, commas and a point, as in 'FM999,990.00'",
                      "unknown code '%.*s' in the template of a number", (int)slice_offset(slice_from(text, at), 1),
                      text.bytes + at);
        }
        picture->has_point |= place == '.';
        *(picture->has_point ? &picture->scale : &picture->whole_digits) += is_digit;
        if (picture->length == sizeof picture->places || picture->whole_digits + picture->scale > DECIMAL_DIGITS) {
            FAIL_AT(cx, WEIR_ERROR_QUERY, call->span, "the template of a number has more than %d digits",
                    DECIMAL_DIGITS);
        }
        picture->places[picture->length++] = place;
    }
    return true;
}

const Preparation picture_second = {{1}, sizeof(Picture), picture_prepare, NULL};

/* Fills every place of the picture, and tells where the part to show starts and ends. A number that does not fit
 * is all '#'. */
static Slice fill_places(const Picture *picture, Int128 size, bool fits, char *out) {
    int point = picture->length - picture->scale - picture->has_point;
    for (int i = picture->length; i-- > 0;) {
        out[i] = picture->places[i];
        if (out[i] == '.' || out[i] == ',') continue;
        out[i] = (char)(fits ? '0' + size % 10 : '#');
        size /= 10;
    }
    int start = 0, end = picture->length;
    while (picture->is_trimmed && end > point + 1 && picture->places[end - 1] == '9' && out[end - 1] == '0') end--;
    int last_blank = point - (end <= point + 1); /* with no fraction to show, zero is "0" */
    while (start < last_blank && picture->places[start] != '0' && (out[start] == '0' || out[start] == ',')) start++;
    return (Slice){out + start, (size_t)(end - start)};
}

bool write_picture(Call *call) {
    const Picture *picture = call->prepared;
    const Column *numbers = call->args[0];
    Type type = decimal_type(picture->whole_digits, picture->scale);
    FOR_ROWS (call, row) {
        Value number = column_value(numbers, row);
        Int128 value = 0;
        bool is_exact = numbers->type.id == TYPE_DECIMAL;
        bool fits = is_exact ? decimal_shift(number.decimal, type.scale - numbers->type.scale, &value) &&
                                   decimal_fits(value, type)
                             : decimal_from_double(number.real, numbers->type, type, &value);
        bool is_negative = fits ? value < 0 : is_exact ? number.decimal < 0 : number.real < 0;
        char places[sizeof picture->places] = {0};
        Slice shown = fill_places(picture, value < 0 ? -value : value, fits, places);
        char *out = call_room(call, sizeof places + 1);
        TRY(out);
        size_t blanks = picture->is_trimmed ? 0 : (size_t)(shown.bytes - places);
        out = (char *)memset(out, ' ', blanks) + blanks;
        *out = is_negative ? '-' : picture->shows_plus ? '+' : ' ';
        out += *out != ' ' || !picture->is_trimmed;
        TRY(call_emit_to(call, row, slice_copy(out, shown)));
    }
    return true;
}
