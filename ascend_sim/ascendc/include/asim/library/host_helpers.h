// Passes a call of one of the library's host helpers to its Python function. See library_helpers.py.
#pragma once

#include <initializer_list>
#include <vector>

#include "asim/numbers.h"
#include "asim/calls.h"

namespace asim {

// A shape of any of the vendor's classes. Axes past the last that a call can carry are merged into the first.
struct Dims {
    std::vector<int64_t> dims;

    Dims(std::initializer_list<int64_t> dims) : dims(dims) {}
    template <typename T> Dims(const std::vector<T>& dims) : dims(dims.begin(), dims.end()) {}
    template <typename Shape, typename = decltype(std::declval<const Shape&>().GetDimNum())>
    Dims(const Shape& shape)
    {
        for (size_t axis = 0; axis < shape.GetDimNum(); ++axis) dims.push_back(shape.GetDim(axis));
    }

    friend asim_value describe(const Dims& shape)
    {
        asim_value value{ASIM_IS_RECORD};
        size_t left = shape.dims.size();
        for (const int64_t dim : shape.dims) {
            if (value.dtype && left-- > ASIM_FIELDS) value.fields[0] *= dim;
            else value.fields[value.dtype++] = dim;
        }
        return value;
    }
};

struct Answer {
    enum { CAPACITY = 128 };
    int64_t words[CAPACITY] = {};

    int64_t operator[](int index) const { return words[index]; }

    // Fills each result in turn. A struct takes a word for each of its 4-byte fields.
    template <typename... Results>
    void into(Results&... results) const
    {
        const int64_t* next = words;
        (fill(results, next), ...);
    }

private:
    template <typename T>
    static void fill(T& result, const int64_t*& next)
    {
        if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) result = T(*next++);
        else for (size_t at = 0; at < sizeof(T); at += 4) __builtin_memcpy((char*)&result + at, next++, 4);
    }
};

template <typename... Arguments>
Answer helper(const Site& site, const char* name, const Arguments&... arguments)
{
    Answer answer;
    ask_host(site, "library_helper", name, int64_t(answer.words), int(Answer::CAPACITY), arguments...);
    return answer;
}

}  // namespace asim
