"""From a code that the engine reports to the error or warning that a user reads.

`findings` raises and warns, with the kernel's own lines. `codes` has each code's message, and leaves the longer ones
to `races` and `refusals`. `message` holds the types that they share.
"""
