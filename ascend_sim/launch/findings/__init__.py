"""Turns the codes that the engine reports into the errors and warnings that users read."""
