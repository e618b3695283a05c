"""Shared test helpers: input builders, and reference models that use none of the product's code."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
