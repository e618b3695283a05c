"""Flags, files and printing for the commands."""
