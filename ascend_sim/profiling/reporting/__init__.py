"""Turns a profile into tables, an HTML page, a Chrome trace and CSV files."""
