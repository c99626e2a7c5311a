"""Users' text, made safe to show."""


def printable(text: str) -> str:
    """With a space for each control character, so that it neither moves a cursor nor starts a line."""
    return "".join(character if character.isprintable() else " " for character in text)
