"""What the commands share: flags, input files and printing."""
