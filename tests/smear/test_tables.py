"""Tables of places, as a spreadsheet may have formatted them."""

import pytest

from lidhm.core.errors import FileError
from lidhm.smear.examples import read_examples
from lidhm.smear.verdicts import read_verdicts


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a.jpg;ring;s;1.310;88;1.372;131", "line 2: .* without thousands marks"),
        ("a.jpg;ring;s;0.31;0.08;0.37;0.13", "line 2: .* in pixels"),
        ("", "lists no boxes"),
    ],
)
def test_boxes_that_would_teach_parasites_as_healthy_cells_are_refused(tmp_path, rows, message):
    (tmp_path / "boxes.csv").write_text(f"file;label;group;x0;y0;x1;y1\n{rows}")
    with pytest.raises(FileError, match=message):
        read_examples(tmp_path)


def test_a_verdict_takes_a_decimal_comma_but_no_thousands_mark(tmp_path):
    (path := tmp_path / "verdicts.csv").write_text("file;x_px;y_px;verdict\na.jpg;1210,5;310,125;Ring")
    assert [(each.x_px, each.y_px, each.word) for each in read_verdicts(path)] == [(1210.5, 310.125, "ring")]
    path.write_text("file;x_px;y_px;verdict\na.jpg;1,210;310;ring")
    with pytest.raises(FileError, match="line 2: 1,210 may have a thousands mark"):
        read_verdicts(path)
