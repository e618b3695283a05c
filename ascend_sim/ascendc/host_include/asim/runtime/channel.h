// The socket to Python. A message to Python is a line of JSON; an answer is numbers, and bytes after their count.
#pragma once

#include <stdlib.h>
#include <unistd.h>

#include "asim/host/notes.h"

namespace asim::host {

Json::Json(bool value) : text(value ? "true" : "false") {}
Json::Json(int64_t value) : text(std::to_string(value)) {}
Json::Json(uint64_t value) : text(std::to_string(value)) {}
Json::Json(const std::vector<ge::DataType>& values) : Json(list()) { for (const int value : values) add(value); }
Json::Json(const std::vector<ge::Format>& values) : Json(list()) { for (const int value : values) add(value); }
Json::~Json() = default;

Json::Json(double value)
{
    char digits[32];
    snprintf(digits, sizeof digits, "%.16e", value);
    text = value != value ? "NaN" : !__builtin_isinf(value) ? digits : value > 0 ? "Infinity" : "-Infinity";
}

Json::Json(const char* value) : text(value ? "\"" : "null")
{
    if (!value) return;
    for (; *value; text += *value++)
        if (*value == '"' || *value == '\\') text += '\\';
    for (size_t at; (at = text.find('\n')) != text.npos;) text.replace(at, 1, "\\n");
    text += '"';
}

Json Json::list()
{
    Json empty;
    empty.text = "[]";
    return empty;
}

Json& Json::add(const Json& element)
{
    text.pop_back();
    text.append(text.size() > 1 ? "," : "").append(element.text) += ']';
    return *this;
}

inline int channel() { return atoi(getenv("ASIM_CHANNEL")); }
inline void tell(const char* kind, const Json& content) { dprintf(channel(), "[\"%s\",%s]\n", kind, content.text.c_str()); }

inline void read_into(void* buffer, size_t bytes)
{
    static FILE* const answers = fdopen(channel(), "rb");
    if (fread(buffer, 1, bytes, answers) != bytes) _exit(1);  // Python has gone
}

inline int64_t read_number()
{
    int64_t number;
    return read_into(&number, sizeof number), number;
}

// Null if the count is negative. Zeros follow, which end a string and pad a narrow attribute. Nothing is ever freed.
inline char* read_bytes()
{
    const int64_t count = read_number();
    char* const bytes = count < 0 ? nullptr : static_cast<char*>(calloc(count + 8, 1));
    if (count > 0) read_into(bytes, count);
    return bytes;
}

// The answer is a result, and bytes to be written at an address.
inline int ask_python(asim_block*, const asim_call* call, const asim_value* values, asim_result* result)
{
    Json arguments = Json::list();
    for (const asim_value* value = values; value < values + call->count; ++value)
        arguments.add(Json::list().add(value->kind).add(value->dtype).add(value->text).add(Json::list_of(value->fields)));
    tell("ask", Json::list().add(call->name).add(call->file).add(call->line).add(arguments));
    result->number = read_number();
    void* const address = reinterpret_cast<void*>(read_number());
    if (const size_t bytes = read_number()) read_into(address, bytes);
    return 0;
}

}  // namespace asim::host

asim_host_table asim_host = {nullptr, asim::host::ask_python};
