#include "shim/json_record.h"

#include <cstring>
#include <new>

#include <simdjson.h>

namespace json = simdjson::ondemand;
using simdjson::error_code;

struct JsonRecordParser {
    json::parser parser;
    size_t depth_limit;
};

namespace {

const char *trim_end(const char *end) {
    while (static_cast<unsigned char>(end[-1]) <= ' ') end--;
    return end;
}

/* simdjson checks only what is read. */
error_code read_all(json::value value, size_t depth_left) {
    json::json_type type;
    SIMDJSON_TRY(value.type().get(type));
    switch (type) {
    case json::json_type::string: return value.get_string().error();
    case json::json_type::number: return value.get_double().error();
    case json::json_type::boolean: return value.get_bool().error();
    case json::json_type::null: return value.is_null().value_unsafe() ? simdjson::SUCCESS : simdjson::N_ATOM_ERROR;
    case json::json_type::array:
        if (!depth_left) return simdjson::DEPTH_ERROR;
        for (auto item : value.get_array()) {
            SIMDJSON_TRY(item.error());
            SIMDJSON_TRY(read_all(item.value_unsafe(), depth_left - 1));
        }
        return simdjson::SUCCESS;
    default:
        if (!depth_left) return simdjson::DEPTH_ERROR;
        for (auto field : value.get_object()) {
            SIMDJSON_TRY(field.unescaped_key().error());
            SIMDJSON_TRY(read_all(field.value_unsafe().value(), depth_left - 1));
        }
        return simdjson::SUCCESS;
    }
}

error_code read_member(json::document &document, json::field &field, bool has_escapes, size_t depth_left,
                       JsonMember &member) {
    std::string_view token = field.value().raw_json_token();
    if (token[0] == '}' || token[0] == ']' || token[0] == ',') return simdjson::TAPE_ERROR;
    const char *key = field.key().raw(), *end = trim_end(token.data() + token.size());
    std::string_view name(key, static_cast<size_t>(trim_end(trim_end(token.data()) - 1) - 1 - key));
    std::string_view text(token.data() + 1, static_cast<size_t>(end - token.data()) - (*token.data() == '"' ? 2 : 1));
    if (has_escapes) SIMDJSON_TRY(field.unescaped_key().get(name));
    if (token[0] == '{' || token[0] == '[') {
        SIMDJSON_TRY(read_all(field.value(), depth_left));
        SIMDJSON_TRY(document.current_location().get(end));
        end = trim_end(end);
    } else if (token[0] == '"' && has_escapes) {
        SIMDJSON_TRY(field.value().get_string().get(text));
    }
    member = {name.data(),
              token.data(),
              text.data(),
              static_cast<uint32_t>(name.size()),
              static_cast<uint32_t>(end - token.data()),
              static_cast<uint32_t>(text.size())};
    /* A value that is not read is skipped on trust, so what follows it is checked here. */
    char next = token[0] == '{' || token[0] == '[' ? ',' : token.data()[token.size()];
    return next == ',' || next == '}' ? simdjson::SUCCESS : simdjson::TAPE_ERROR;
}

error_code read_record(JsonRecordParser &self, const char *text, size_t length, JsonMember *members, size_t &count) {
    size_t room = count;
    if (length > self.parser.capacity()) SIMDJSON_TRY(self.parser.allocate(length + length / 2, self.depth_limit + 2));
    json::document document;
    json::object object;
    SIMDJSON_TRY(self.parser.iterate(text, length, length + simdjson::SIMDJSON_PADDING).get(document));
    SIMDJSON_TRY(document.get_object().get(object));
    bool has_escapes = std::memchr(text, '\\', length) != nullptr;
    count = 0;
    for (auto field : object) {
        SIMDJSON_TRY(field.error());
        if (count == room) return simdjson::CAPACITY;
        SIMDJSON_TRY(read_member(document, field.value_unsafe(), has_escapes, self.depth_limit - 1, members[count++]));
    }
    return document.current_location().error() ? simdjson::SUCCESS : simdjson::TAPE_ERROR;
}

} // namespace

JsonRecordParser *shim_json_record_parser_new(size_t depth_limit) {
    return new (std::nothrow) JsonRecordParser{json::parser(), depth_limit};
}

void shim_json_record_parser_free(JsonRecordParser *parser) {
    delete parser;
}

JsonFault shim_json_record_parse(JsonRecordParser *parser, const char *text, size_t length, JsonMember *members,
                                 size_t *count) {
    switch (read_record(*parser, text, length, members, *count)) {
    case simdjson::SUCCESS: return JSON_FINE;
    case simdjson::UTF8_ERROR: return JSON_NOT_UTF8;
    case simdjson::DEPTH_ERROR: return JSON_TOO_DEEP;
    case simdjson::CAPACITY: return JSON_TOO_WIDE;
    case simdjson::MEMALLOC: return JSON_NO_MEMORY;
    default: return *text == '{' ? JSON_MALFORMED : JSON_NOT_OBJECT;
    }
}

size_t shim_json_minify(const char *text, size_t length, char *out) {
    size_t size = 0;
    return simdjson::minify(text, length, out, size) ? 0 : size;
}

bool shim_is_utf8(const char *text, size_t length) {
    return simdjson::validate_utf8(text, length);
}
