"""What the simulator needs from the machine that runs it: threads, memory, `fork` and files."""
