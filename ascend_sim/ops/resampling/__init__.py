"""The schedules of the operators that sample images, and the values of Resize."""
