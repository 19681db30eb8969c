"""When two spellings name the same column. Sites and the coordinator must agree on it."""

import unicodedata


def plain(text: str) -> str:
    """The text without differences of letter case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()
