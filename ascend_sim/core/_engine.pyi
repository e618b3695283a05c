COMMANDS: dict[str, int]
