"""The schedules of the operators that address elements by an index or by their position."""
