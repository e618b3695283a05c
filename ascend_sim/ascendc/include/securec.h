// The bounds-checked C functions of Huawei's securec.
#pragma once

#include <cstdarg>
#include <cstdio>
#include <cstring>

using errno_t = int;
#define EOK 0
#define SECUREC_MEM_MAX_LEN 0x7FFFFFFFUL
#define SECUREC_STRING_MAX_LEN 0x7FFFFFFFUL

namespace asim {

inline errno_t check_room(const void* to, size_t room, const void* from, size_t count)
{
    constexpr errno_t invalid = 22, out_of_range = 34;
    return !room || room > SECUREC_MEM_MAX_LEN ? out_of_range : !to || !from ? invalid : count > room ? out_of_range : EOK;
}

}  // namespace asim

inline errno_t memset_s(void* to, size_t room, int byte, size_t count)
{
    if (!asim::check_room(to, room, to, 0)) memset(to, byte, count < room ? count : room);
    return asim::check_room(to, room, to, count);
}

inline errno_t memmove_s(void* to, size_t room, const void* from, size_t count)
{
    const errno_t error = asim::check_room(to, room, from, count);
    if (error) memset_s(to, room, 0, room);
    else memmove(to, from, count);
    return error;
}

inline errno_t memcpy_s(void* to, size_t room, const void* from, size_t count) { return memmove_s(to, room, from, count); }

inline errno_t strncpy_s(char* to, size_t room, const char* from, size_t count)
{
    const size_t length = from ? strnlen(from, count) : 0;
    const errno_t error = asim::check_room(to, room, from, length + 1);
    if (!error) memmove(to, from, length);
    if (to && room) to[error ? 0 : length] = 0;
    return error;
}

inline errno_t strncat_s(char* to, size_t room, const char* from, size_t count)
{
    const size_t used = to ? strnlen(to, room) : 0;
    return strncpy_s(to + used, room - used, from, count);
}

inline errno_t strcpy_s(char* to, size_t room, const char* from) { return strncpy_s(to, room, from, room); }
inline errno_t strcat_s(char* to, size_t room, const char* from) { return strncat_s(to, room, from, room); }

// These return -1 if the text was cut short.
inline int vsnprintf_s(char* to, size_t room, size_t count, const char* format, va_list values)
{
    if (asim::check_room(to, room, format, 0)) return -1;
    const size_t limit = count < room ? count + 1 : room;
    const int length = vsnprintf(to, limit, format, values);
    return size_t(length) < limit ? length : -1;
}

inline int vsprintf_s(char* to, size_t room, const char* format, va_list values)
{
    return vsnprintf_s(to, room, room, format, values);
}

template <typename... Values>
int snprintf_s(char* to, size_t room, size_t count, const char* format, Values... values)
{
    if (asim::check_room(to, room, format, 0)) return -1;
    const size_t limit = count < room ? count + 1 : room;
    const int length = snprintf(to, limit, format, values...);
    return size_t(length) < limit ? length : -1;
}

template <typename... Values>
int sprintf_s(char* to, size_t room, const char* format, Values... values)
{
    return snprintf_s(to, room, room, format, values...);
}
