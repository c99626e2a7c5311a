"""The layout of a summary in a terminal."""

from collections.abc import Sequence


def block(
    headline: str,
    meaning: str,
    rows: Sequence[tuple[str, str]],
    remarks: Sequence[str],
    cautions: Sequence[str],
) -> str:
    """A headline, aligned rows, a list of remarks, and closing lines."""
    width = max(len(name) for name, _ in rows)
    lines = [headline, meaning, "", *(f"  {name:{width}}  {value}" for name, value in rows), ""]
    lines += [*(f"- {remark}" for remark in remarks), *cautions]
    # A file's name must not move the cursor or start a line of its own.
    return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines).rstrip()
