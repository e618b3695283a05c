"""Decodes the text files that users give us."""

import codecs
import contextlib
import io
import re
import tokenize

import webencodings

# Chinese comes in runs of byte pairs. Accented letters come one or two at a time, inside a word.
_CHINESE = re.compile(rb"[\x80-\xff]{4}|(?<![A-Za-z])[\x80-\xff]{2}(?![A-Za-z])")


def decode_text(raw: bytes, errors: str = "strict") -> str:
    """Decode as UTF-8, unless a byte-order mark says otherwise. PowerShell's `>` and spreadsheets write UTF-16."""
    return webencodings.decode(raw, webencodings.UTF8, errors)[0]


def decode_source(raw: bytes) -> str:
    """Decode a source file for quoting, with "\\n" wherever a compiler ends a line. This never fails.

    A file that is not UTF-8, and has neither a byte-order mark nor a coding comment, is taken as GBK or Latin-1.
    """
    return re.sub(r"\r\n?", "\n", _decode_any(raw))


def _decode_any(raw: bytes) -> str:
    if raw.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return decode_text(raw, "replace")
    with contextlib.suppress(SyntaxError, UnicodeError, LookupError):
        return raw.decode(tokenize.detect_encoding(io.BytesIO(raw).readline)[0])
    # Line by line, since a file that was edited on two machines can mix UTF-8 with another encoding.
    lines = raw.splitlines(keepends=True)
    is_chinese = any(_CHINESE.search(line) for line in lines if _as_utf8(line) is None)
    decoded = []
    for line in lines:
        text = _as_utf8(line)
        if text is None or (is_chinese and max(text) < "\u0800"):  # a few GBK pairs are also valid UTF-8
            text = line.decode("gb18030" if is_chinese else "cp1252", "replace")
        decoded.append(text)
    return "".join(decoded)


def _as_utf8(raw: bytes) -> str | None:
    try:
        return raw.decode()
    except UnicodeError:
        return None
