"""Decodes the text files that users give us."""

import webencodings


def decode_text(raw: bytes, errors: str = "strict") -> str:
    """Decode as UTF-8, unless a byte-order mark says otherwise. PowerShell's `>` and spreadsheets write UTF-16."""
    return webencodings.decode(raw, webencodings.UTF8, errors)[0]


def decode_source(raw: bytes) -> str:
    """Decode a C++ file. Much Ascend C is saved as GBK, with no mark; in any other encoding the code stays readable."""
    try:
        return decode_text(raw)
    except UnicodeDecodeError:
        return raw.decode("gb18030", "replace")
