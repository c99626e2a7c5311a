import sys

import pytest


@pytest.mark.parametrize(
    ("missing", "arguments", "extra"),
    [
        ("onnxruntime", [], "smear"),
        ("onnxruntime", ["field", "photo.jpg", "--out", "out"], "smear"),
        ("torch", ["train", "crops", "--out", "out"], "smear-train"),
    ],
)
def test_a_missing_extra_says_how_to_install_it(smear, monkeypatch, missing, arguments, extra):
    monkeypatch.setitem(sys.modules, missing, None)
    run = smear(*arguments)
    assert run.exit_code == 2
    assert f"pip install '.[{extra}]'" in run.output
