"""What a person means by the words in the search box."""

import re
import unicodedata
from datetime import datetime, tzinfo

_MONTHS = "january february march april may june july august september october november december"
_RECORD = re.compile(r"(?:record ?#?|#)?(\d{1,18})", re.ASCII)
# A bare 12 or MAR is somebody's sample, and not every December or March.
_DATE = re.compile(r"\d{4}(-.*)?|\d\d? [a-z]{3}.*|[a-z]{3,9} \d+", re.ASCII)
_UNACCENTED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})


def folded(text: str) -> str:
    """Without letter case or accents, which the on-screen keys cannot type."""
    letters = (letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    return " ".join("".join(letters).casefold().translate(_UNACCENTED).split())


def record_number(words: str) -> int | None:
    """Of `32`, `#32` or `record 32`, folded."""
    return int(found[1]) if (found := _RECORD.fullmatch(words)) else None


def could_be_date(words: str) -> bool:
    return bool(_DATE.fullmatch(words))


def falls_on(words: str, zone: tzinfo | None, created: str) -> bool:
    """Whether folded `words` begin this time's date, as `2027-01-31`, `31 Jan 2027, 14:05` or `Jan 2027`."""
    local = datetime.fromisoformat(created).astimezone(zone)
    month = _MONTHS.split()[local.month - 1]
    forms = [f"{local:%Y-%m-%d %H:%M}"]
    for name in {month, month[:3], month[:4]}:  # September is shown as Sept
        forms += [f"{day}{name} {local:%Y %H:%M}" for day in (f"{local.day} ", f"{local:%d} ", "")]
    return any(form.startswith(words.replace(",", "")) for form in forms)
