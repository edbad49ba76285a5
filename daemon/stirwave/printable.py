"""Names come from files, models and collectors. None of them may steer a terminal."""


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)
