"""The analyses behind the commands. They take several runs of a model, or none."""
