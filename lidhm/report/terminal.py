"""The layout of a summary in a terminal."""

from collections.abc import Sequence

from lidhm.core.text import printable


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
    return "\n".join(map(printable, lines)).rstrip()
