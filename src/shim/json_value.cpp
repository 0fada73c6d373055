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

// simdjson reads a little past the end of its input, so it gets a copy.
template <typename Work>
static JsonOutcome with_copy(JsonValueReader *reader, const char *text, size_t length, Work work) {
    try {
        if (reader->padded.size() < length + SIMDJSON_PADDING) reader->padded.resize(2 * length + SIMDJSON_PADDING);
        std::memcpy(reader->padded.data(), text, length);
        std::memset(reader->padded.data() + length, ' ', SIMDJSON_PADDING);
        error_code error = work(padded_string_view(reader->padded.data(), length, reader->padded.size()));
        return !error ? JSON_VALUE_OK : error == MEMALLOC ? JSON_VALUE_NO_MEMORY : JSON_VALUE_INVALID;
    } catch (const simdjson_error &error) {
        return error.error() == MEMALLOC ? JSON_VALUE_NO_MEMORY : JSON_VALUE_INVALID;
    } catch (const std::bad_alloc &) {
        return JSON_VALUE_NO_MEMORY;
    }
}

JsonValueReader *shim_json_value_new(void) {
    return new (std::nothrow) JsonValueReader;
}

void shim_json_value_free(JsonValueReader *reader) {
    delete reader;
}

JsonOutcome shim_json_value_check(JsonValueReader *reader, const char *text, size_t length) {
    return with_copy(reader, text, length, [&](padded_string_view json) {
        return reader->validator.parse(json.data(), json.length(), false).error();
    });
}

static void add_child(JsonValueReader *reader, std::string_view key, ondemand::value value) {
    std::string_view text;
    switch (value.type()) {
    case ondemand::json_type::object: text = value.get_object().value().raw_json(); break;
    case ondemand::json_type::array: text = value.get_array().value().raw_json(); break;
    default: text = value.raw_json_token();
    }
    reader->children.push_back({key.data(), key.size(), size_t(text.data() - reader->padded.data()), text.size()});
}

JsonOutcome shim_json_value_children(JsonValueReader *reader, const char *text, size_t length,
                                     const JsonChild **children, size_t *count) {
    reader->children.clear();
    return with_copy(reader, text, length, [&](padded_string_view json) {
        ondemand::document document = reader->navigator.iterate(json);
        if (document.type() == ondemand::json_type::array) {
            for (ondemand::value element : document.get_array()) add_child(reader, {}, element);
        } else {
            for (ondemand::field member : document.get_object()) {
                std::string_view key = member.unescaped_key();
                add_child(reader, key, member.value());
            }
        }
        *children = reader->children.data();
        *count = reader->children.size();
        return SUCCESS;
    });
}

JsonOutcome shim_json_value_unquote(JsonValueReader *reader, const char *text, size_t length, const char **string,
                                    size_t *string_length) {
    return with_copy(reader, text, length, [&](padded_string_view json) {
        std::string_view result;
        error_code error = reader->validator.parse(json.data(), json.length(), false).get(result);
        *string = result.data();
        *string_length = result.size();
        return error;
    });
}
