"""The schedules of the operators that sample images."""
