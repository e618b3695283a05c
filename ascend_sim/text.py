"""Decodes the text files that users give us."""

import webencodings


def decode_text(raw: bytes, errors: str = "strict") -> str:
    """UTF-8, or whatever a byte-order mark says. Windows PowerShell's `>` and spreadsheets write UTF-16."""
    return webencodings.decode(raw, webencodings.UTF8, errors)[0]
