// Definitions and registrations only note their calls, as JSON. host/definitions.py works out what they mean.
#pragma once

#include <initializer_list>
#include <vector>

#include "asim/host/basics.h"

namespace asim::host {

struct Json {
    std::string text;

    Json(bool value = true);
    Json(int64_t value);
    Json(uint64_t value);
    Json(double value);
    Json(const char* value);
    Json(int value) : Json(int64_t(value)) {}
    Json(const std::vector<ge::DataType>& values);
    Json(const std::vector<ge::Format>& values);
    ~Json();

    static Json list();
    Json& add(const Json& element);

    template <typename Values>
    static Json list_of(const Values& values)
    {
        Json all = list();
        for (const auto& value : values) all.add(value);
        return all;
    }
};

// An object whose calls are noted. A copy starts with the notes of its original.
class Noted {
public:
    Noted();
    Noted(const Noted& original);
    Noted& operator=(const Noted& original);

    int asim_id;

protected:
    void note(const char* key, const Json& value) const;

    // A port or an attribute. Parts of one name are the same part.
    template <typename Part>
    Part& part(const char* kind, const char* name) const
    {
        Part& made = *new Part;
        note_part(kind, name, made);
        return made;
    }

    void note_part(const char* kind, const char* name, const Noted& part) const;
};

}  // namespace asim::host

// Declares a call that returns its object, and that has no effect on a launch.
#define ASIM_IGNORED(Name) template <typename... Values> auto& Name(const Values&...) { return *this; }
