#include "shim/json_value.h"

#include <cstring>
#include <new>
#include <simdjson.h>
#include <vector>

using namespace simdjson;

struct JsonValueReader {
    ondemand::parser navigator;
    dom::parser validator;
    std::vector<char> padded;
    std::vector<JsonChild> children;
};

namespace {

template <typename Work> JsonOutcome outcome_of(Work work) {
    try {
        error_code error = work();
        return !error ? JSON_VALUE_OK : error == MEMALLOC ? JSON_VALUE_NO_MEMORY : JSON_VALUE_INVALID;
    } catch (const simdjson_error &error) {
        return error.error() == MEMALLOC ? JSON_VALUE_NO_MEMORY : JSON_VALUE_INVALID;
    } catch (const std::bad_alloc &) {
        return JSON_VALUE_NO_MEMORY;
    }
}

// simdjson reads a little past the end of its input, so it gets a copy, with `separator` after each text.
std::string_view join(JsonValueReader *reader, std::string_view before, const JsonText *texts, size_t count,
                      char separator, std::string_view after) {
    size_t room = before.size() + after.size() + SIMDJSON_PADDING;
    for (size_t i = 0; i < count; i++) room += texts[i].length + 1;
    if (reader->padded.size() < room) reader->padded.resize(room + room / 2);
    char *start = reader->padded.data(), *end = std::copy(before.begin(), before.end(), start);
    for (size_t i = 0; i < count; i++) {
        if (!texts[i].bytes) continue;
        end = std::copy_n(texts[i].bytes, texts[i].length, end);
        *end++ = separator;
    }
    end = std::copy(after.begin(), after.end(), end);
    std::memset(end, ' ', SIMDJSON_PADDING);
    return {start, size_t(end - start)};
}

simdjson_result<dom::element> parse_one(JsonValueReader *reader, JsonText text) {
    std::string_view json = join(reader, "", &text, 1, ' ', "");
    return reader->validator.parse(json.data(), json.size(), false);
}

simdjson_inline void add_child(JsonValueReader *reader, const char *parent, std::string_view key,
                               ondemand::value &value) {
    std::string_view text = value.raw_json_token();
    if (text[0] == '{')
        text = value.get_object().value().raw_json();
    else if (text[0] == '[')
        text = value.get_array().value().raw_json();
    JsonChild &child = reader->children.emplace_back();
    child.key = key.data(), child.key_length = key.size();
    child.offset = size_t(text.data() - parent), child.length = text.size();
}

// A key with no escape is what stands before the last quote ahead of its value.
simdjson_inline std::string_view plain_key(ondemand::field &member) {
    const char *start = member.key().raw(), *end = member.value().raw_json_token().data();
    while (*--end != '"') {
    }
    return {start, size_t(end - start)};
}

simdjson_inline void add_children(JsonValueReader *reader, const char *text, ondemand::value parent, bool has_escapes) {
    if (*text == '[') {
        for (ondemand::value element : parent.get_array()) add_child(reader, text, {}, element);
        return;
    }
    for (ondemand::field member : parent.get_object()) {
        std::string_view key = has_escapes ? member.unescaped_key().value() : plain_key(member);
        add_child(reader, text, key, member.value());
    }
}

} // namespace

JsonValueReader *shim_json_value_new(void) {
    return new (std::nothrow) JsonValueReader;
}

void shim_json_value_free(JsonValueReader *reader) {
    delete reader;
}

JsonOutcome shim_json_value_check(JsonValueReader *reader, const char *text, size_t length) {
    return outcome_of([&] { return parse_one(reader, {text, length}).error(); });
}

// The texts are read as a stream of documents. One is valid if a document starts where it does, and the next document
// where the next text does.
size_t shim_json_value_count_valid(JsonValueReader *reader, const JsonText *texts, size_t count) {
    size_t valid = 0;
    outcome_of([&] {
        std::string_view json = join(reader, "", texts, count, '\n', "{}");
        dom::document_stream documents = reader->validator.parse_many(json.data(), json.size(), reader->padded.size());
        size_t next = 0, start = 0;
        for (auto document = documents.begin(); document != documents.end(); ++document) {
            if (document.current_index() != start) break;
            while (next < count && !texts[next].bytes) next++;
            valid = next;
            if (next == count || (*document).error()) break;
            start += texts[next++].length + 1;
        }
        return SUCCESS;
    });
    return valid;
}

// The parents are read as the elements of one array.
JsonOutcome shim_json_value_children(JsonValueReader *reader, const JsonText *parents, size_t count,
                                     const JsonChild **children, size_t *bounds) {
    reader->children.clear();
    bounds[0] = 0;
    return outcome_of([&] {
        std::string_view json = join(reader, "[", parents, count, ',', "0]");
        bool has_escapes = json.find('\\') != json.npos;
        ondemand::document document = reader->navigator.iterate(json, reader->padded.size());
        const char *start = json.data() + 1;
        size_t next = 0;
        for (ondemand::value parent : document.get_array()) {
            if (parent.raw_json_token().data() != start) break;
            while (next < count && !parents[next].bytes) bounds[++next] = reader->children.size();
            *children = reader->children.data();
            if (next == count) return SUCCESS;
            add_children(reader, start, parent, has_escapes);
            start += parents[next].length + 1;
            bounds[++next] = reader->children.size();
        }
        return TAPE_ERROR;
    });
}

JsonOutcome shim_json_value_unquote(JsonValueReader *reader, const char *text, size_t length, const char **string,
                                    size_t *string_length) {
    return outcome_of([&] {
        std::string_view result;
        error_code error = parse_one(reader, {text, length}).get(result);
        *string = result.data();
        *string_length = result.size();
        return error;
    });
}
