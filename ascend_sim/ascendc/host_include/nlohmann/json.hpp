// The little of nlohmann/json's interface that operators use, for their compile info and tuning records.
#pragma once

#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace nlohmann {

class json {
    template <typename T> using IfList = std::enable_if_t<!std::disjunction_v<std::is_same<T, json>, std::is_convertible<T, std::string>>, decltype(std::begin(std::declval<T&>()))>;

public:
    enum class value_t { null, boolean, number_integer, number_float, string, array, object };

    struct const_iterator {
        const json* owner;
        size_t index;

        const json& value() const { return owner->items[index]; }
        const std::string& key() const { return owner->keys.at(index); }
        const json& operator*() const { return value(); }
        const json* operator->() const { return &value(); }
        const_iterator& operator++() { return ++index, *this; }
        bool operator==(const const_iterator& other) const { return index == other.index; }
        bool operator!=(const const_iterator& other) const { return index != other.index; }
    };

    struct exception : std::runtime_error { using runtime_error::runtime_error; };
    using parse_error = exception;
    using type_error = exception;
    using out_of_range = exception;

    json(std::nullptr_t = nullptr) {}
    json(const char* text) : kind(STRING), text(text) {}
    json(const std::string& text) : kind(STRING), text(text) {}

    template <typename T, std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>, int> = 0>
    json(T value) : kind(std::is_same_v<T, bool> ? BOOLEAN : std::is_floating_point_v<T> ? REAL : INTEGER), number((long double)value) {}

    template <typename T, typename = IfList<T>>
    json(const T& values) : kind(ARRAY) { for (const auto& value : values) items.push_back(json(value)); }

    template <typename T, typename = decltype(asim_has_json(std::declval<const T*>())), typename = void>
    json(const T& record) { to_json(*this, record); }

    static json parse(const std::string& source)
    {
        const char* at = source.c_str();
        const json value = read(at);
        return next(at) ? throw exception("JSON has text after its end") : value;
    }

    value_t type() const { return kind; }
    bool is_null() const { return kind == NOTHING; }
    bool is_boolean() const { return kind == BOOLEAN; }
    bool is_number() const { return kind == INTEGER || kind == REAL; }
    bool is_string() const { return kind == STRING; }
    bool is_array() const { return kind == ARRAY; }
    bool is_object() const { return kind == OBJECT; }
    size_t size() const { return kind >= ARRAY ? items.size() : kind != NOTHING; }
    bool empty() const { return !size(); }

    const_iterator begin() const { return {this, 0}; }
    const_iterator end() const { return {this, items.size()}; }
    const_iterator cend() const { return end(); }
    const_iterator find(const std::string& key) const { return {this, is_object() ? std::find(keys.begin(), keys.end(), key) - keys.begin() : items.size()}; }
    bool contains(const std::string& key) const { return find(key) != end(); }
    size_t count(const std::string& key) const { return contains(key); }
    const json& at(const std::string& key) const { return contains(key) ? *find(key) : throw exception("JSON lacks " + key); }
    const json& at(size_t index) const { return items.at(index); }
    template <typename Key> const json& operator[](const Key& key) const { return at(key); }

    template <typename Key>
    json& operator[](const Key& key)
    {
        if constexpr (!std::is_integral_v<Key>)
            if (!contains(key)) kind = OBJECT, keys.push_back(key), items.emplace_back();
        return const_cast<json&>(at(key));
    }

    template <typename T>
    T& get_to(T& value) const
    {
        if constexpr (std::is_arithmetic_v<T>) value = T(expect(is_number() || is_boolean()).number);
        else if constexpr (std::is_enum_v<T>) value = T(get<int64_t>());
        else if constexpr (std::is_same_v<T, std::string>) value = expect(is_string()).text;
        else read_record(value, 0);
        return value;
    }

    template <typename T> T get() const { T value{}; return get_to(value); }
    template <typename T, std::enable_if_t<std::is_arithmetic_v<T> || std::is_same_v<T, std::string>, int> = 0>
    operator T() const { return get<T>(); }
    template <typename T> bool operator==(const T& other) const { return dump() == json(other).dump(); }
    template <typename T> bool operator!=(const T& other) const { return !(*this == other); }
    template <typename T> T value(const std::string& key, T otherwise) const { return contains(key) ? at(key).get<T>() : otherwise; }

    std::string dump(int = -1) const
    {
        if (kind == STRING) return '"' + text + '"';
        if (kind < STRING) return kind == NOTHING ? "null" : kind == BOOLEAN ? (number ? "true" : "false") : digits();
        std::string all;
        for (size_t at = 0; at < items.size(); ++at) all += (at ? "," : "") + (is_object() ? json(keys[at]).dump() + ":" : "") + items[at].dump();
        return is_object() ? "{" + all + "}" : "[" + all + "]";
    }

private:
    static constexpr value_t NOTHING = value_t::null, BOOLEAN = value_t::boolean, INTEGER = value_t::number_integer;
    static constexpr value_t REAL = value_t::number_float, STRING = value_t::string, ARRAY = value_t::array, OBJECT = value_t::object;

    const json& expect(bool holds) const { return holds ? *this : throw exception("JSON has another type: " + dump()); }

    std::string digits() const
    {
        char buffer[48];
        return snprintf(buffer, sizeof buffer, "%.20Lg", number), buffer;
    }

    template <typename T> void read_record(T& record, long) const { from_json(*this, record); }
    template <typename T> void read_record(std::vector<T>& values, int) const { values.clear(); for (const json& item : items) values.push_back(item.get<T>()); }
    template <typename T> void read_record(std::map<std::string, T>& values, int) const { for (const std::string& key : keys) at(key).get_to(values[key]); }
    template <typename T, typename = IfList<T>> void read_record(T& values, int) const { size_t index = 0; for (auto& each : values) at(index++).get_to(each); }

    static char next(const char*& at) { return *(at += strspn(at, " \t\r\n")); }
    static bool takes(const char*& at, const char* word) { return next(at) && !strncmp(at, word, strlen(word)) && (at += strlen(word)); }

    static json read(const char*& at)
    {
        json value;
        if (takes(at, "null")) return value;
        if (takes(at, "true")) return true;
        if (takes(at, "false")) return false;
        if (takes(at, "\"")) {
            for (value.kind = STRING; *at != '"'; value.text += *at++)
                if (!*(at += *at == '\\')) throw exception("JSON ends inside a string");
            return ++at, value;
        }
        if (const bool is_object = takes(at, "{"); is_object || takes(at, "[")) {
            for (value.kind = is_object ? OBJECT : ARRAY; !takes(at, is_object ? "}" : "]"); takes(at, ",")) {
                if (is_object) value.keys.push_back(read(at).get<std::string>()), takes(at, ":");
                value.items.push_back(read(at));
            }
            return value;
        }
        char* end;
        value.number = strtold(at, &end);
        if (end == at) throw exception("this is not JSON");
        value.kind = strcspn(at, ".eE") < size_t(end - at) ? REAL : INTEGER;
        return at = end, value;
    }

    value_t kind = NOTHING;
    long double number = 0;
    std::string text;
    std::vector<std::string> keys;
    std::vector<json> items;
};

// Passes `visit` each field with its name, from a list of names with commas.
template <typename Visit, typename... Fields>
void asim_each_field(const char* names, Visit visit, Fields&... fields)
{
    const auto take = [&] {
        names += strspn(names, ", ");
        const std::string name(names, strcspn(names, ", "));
        return names += name.size(), name;
    };
    (visit(take(), fields), ...);
}

}  // namespace nlohmann

// The fields are named without their object, so a derived class visits them.
#define NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Type, ...) \
    struct asim_fields_of_##Type : Type { \
        template <typename Visit> void each(Visit visit) { ::nlohmann::asim_each_field(#__VA_ARGS__, visit, __VA_ARGS__); } \
    }; \
    void asim_has_json(const Type*); \
    inline void to_json(::nlohmann::json& all, const Type& record) \
    { \
        asim_fields_of_##Type{record}.each([&](const std::string& name, auto& field) { all[name] = field; }); \
    } \
    inline void from_json(const ::nlohmann::json& all, Type& record) \
    { \
        asim_fields_of_##Type fields{record}; \
        fields.each([&](const std::string& name, auto& field) { all.at(name).get_to(field); }); \
        record = fields; \
    }
