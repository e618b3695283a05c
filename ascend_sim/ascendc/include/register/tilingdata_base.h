// Tiling data that is defined by macros. The host keeps each field in a member, and packs them for the kernel:
// a number at a multiple of its size, and a struct at a multiple of 8 bytes.
#pragma once

#include <cstdint>
#include <memory>
#include <type_traits>
#include <vector>

#include "securec.h"

namespace optiling { class TilingDef; }

namespace asim {

struct TilingField {
    const char *name, *type;
    size_t count;   // of an array, or else 0
    size_t bytes;
    size_t offset;  // in the packed data
    size_t member;  // from the start of its TilingDef
    bool is_def;
};

template <typename T>
constexpr const char* number_name()
{
    constexpr const char* names[][4] = {{"uint8_t", "uint16_t", "uint32_t", "uint64_t"}, {"int8_t", "int16_t", "int32_t", "int64_t"}};
    if constexpr (std::is_enum_v<T>) return number_name<std::underlying_type_t<T>>();
    else if constexpr (std::is_floating_point_v<T>) return sizeof(T) == 4 ? "float" : "double";
    else return std::is_same_v<T, bool> ? "bool" : names[std::is_signed_v<T>][__builtin_ctz(sizeof(T))];
}

// Those that SetDataPtr has given a buffer, and that have not yet been written to it.
inline std::vector<optiling::TilingDef*>& bound_tilings()
{
    static auto& all = *new std::vector<optiling::TilingDef*>;
    return all;
}

struct TilingClass {
    const char* op_type;
    optiling::TilingDef* (*create)();
    const TilingClass* earlier = last;
    static inline const TilingClass* last;

    TilingClass(const char* op_type, optiling::TilingDef* (*create)()) : op_type(op_type), create(create) { last = this; }
};

}  // namespace asim

namespace optiling {

class TilingDef {
public:
    const char* GetTilingClassName() const { return asim_name; }
    size_t GetDataSize() const { return (asim_end + 7) / 8 * 8; }

    void SaveToBuffer(void* buffer, size_t capacity) const
    {
        if (capacity < GetDataSize()) {
            fprintf(stderr, "SaveToBuffer: %s has %zu bytes, and the buffer %zu\n", asim_name, GetDataSize(), capacity);
            return;
        }
        memset(buffer, 0, GetDataSize());
        for (const asim::TilingField& field : asim_fields) {
            char* const to = static_cast<char*>(buffer) + field.offset;
            if (field.is_def) asim_part(field).SaveToBuffer(to, field.bytes);
            else memcpy(to, reinterpret_cast<const char*>(this) + field.member, field.bytes);
        }
    }

    // The fields reach the buffer when this object or the tiling function ends.
    void SetDataPtr(void* buffer)
    {
        asim_buffer = buffer;
        if (buffer) asim::bound_tilings().push_back(this);
    }

    void asim_flush()
    {
        for (TilingDef*& bound : asim::bound_tilings())
            if (bound == this && asim_buffer) bound = nullptr, SaveToBuffer(asim_buffer, GetDataSize());
    }

    const TilingDef& asim_part(const asim::TilingField& field) const
    {
        return *reinterpret_cast<const TilingDef*>(reinterpret_cast<const char*>(this) + field.member);
    }

    std::vector<asim::TilingField> asim_fields;

protected:
    explicit TilingDef(const char* name) : asim_name(name) {}

    template <typename T>
    bool asim_add(const char* name, const char* type, const T* member, size_t count)
    {
        size_t bytes = sizeof(T) * (count ? count : 1), alignment = 8;
        if constexpr (std::is_base_of_v<TilingDef, T>) type = member->GetTilingClassName(), bytes = member->GetDataSize();
        else if constexpr (!std::is_class_v<T>) type = asim::number_name<T>(), alignment = sizeof(T);
        return asim_append({name, type, count, bytes, 0, 0, std::is_base_of_v<TilingDef, T>}, member, alignment);
    }

    // The vendor's copy shares the original's buffer, so what is set in a copy reaches the original too.
    void asim_set(void* member, const void* value, size_t bytes)
    {
        memmove(member, value, bytes);
        const auto offset = static_cast<char*>(member) - reinterpret_cast<char*>(this);
        if (const auto original = asim_original.lock()) memmove(reinterpret_cast<char*>(*original) + offset, member, bytes);
    }

    // The last member, so that it ends while the others are alive.
    struct Flusher {
        size_t member;
        explicit Flusher(TilingDef* owner) : member(reinterpret_cast<char*>(this) - reinterpret_cast<char*>(owner)) {}
        ~Flusher() { reinterpret_cast<TilingDef*>(reinterpret_cast<char*>(this) - member)->asim_flush(); }
    };

private:
    bool asim_append(asim::TilingField field, const void* member, size_t alignment)
    {
        const auto aligned = [&](size_t offset) { return (offset + alignment - 1) / alignment * alignment; };
        field.offset = aligned(asim_end);
        field.member = static_cast<const char*>(member) - reinterpret_cast<char*>(this);
        asim_end = aligned(field.offset + field.bytes);
        asim_fields.push_back(field);
        return true;
    }

    // It stays with its object, whatever is assigned to that.
    struct Anchor {
        std::shared_ptr<TilingDef*> owner;
        explicit Anchor(TilingDef* owner) : owner(std::make_shared<TilingDef*>(owner)) {}
        Anchor(const Anchor&) {}
        Anchor& operator=(const Anchor&) { return *this; }
    };

    Anchor asim_anchor{this};
    std::weak_ptr<TilingDef*> asim_original = asim_anchor.owner;
    const char* asim_name;
    size_t asim_end = 0;
    void* asim_buffer = nullptr;
};

}  // namespace optiling

#define BEGIN_TILING_DATA_DEF(Name) \
    class Name : public ::optiling::TilingDef { \
    public: \
        Name() : TilingDef(#Name) {} \
        explicit Name(void* buffer) : Name() { SetDataPtr(buffer); }

#define TILING_DATA_FIELD_DEF(T, name) \
    void set_##name(T value) { asim_set(&asim_value_##name, &value, sizeof value); } \
    T get_##name() const { return asim_value_##name; } \
    T asim_value_##name = {}; \
    bool asim_added_##name = asim_add(#name, #T, &asim_value_##name, 0);

#define TILING_DATA_FIELD_DEF_ARR(T, count, name) \
    void set_##name(const T* values) { asim_set(asim_value_##name, values, sizeof asim_value_##name); } \
    T* get_##name() const { return asim_value_##name; } \
    mutable T asim_value_##name[count] = {}; \
    bool asim_added_##name = asim_add(#name, #T, asim_value_##name, count);

#define TILING_DATA_FIELD_DEF_STRUCT(T, name) \
    T name = T(); \
    bool asim_added_##name = asim_add(#name, #T, &name, 0);

#define END_TILING_DATA_DEF \
    Flusher asim_flusher{this}; \
    };

#define REGISTER_TILING_DATA_CLASS(op_type, Name) \
    static const ::asim::TilingClass asim_tiling_##op_type##Name(#op_type, []() -> ::optiling::TilingDef* { return new Name; });
