"""Services of the host machine: threads, memory, `fork` and files."""
