#error CMake does not take this one, so it may be broken
