"""The schedules of the operators that order elements."""
