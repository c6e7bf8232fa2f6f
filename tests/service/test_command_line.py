from importlib.metadata import version

import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st

from tests.service.rig import twlive
from twlive.cli.moments import seconds


@pytest.mark.parametrize(
    ("text", "span_s"),
    [("8h", 28_800), ("1H 30min", 5400), ("1.5m", 90), ("2d", 172_800), ("250ms", 0.25)],
)
def test_a_span_may_have_units(text, span_s):
    assert seconds(text) == span_s


@given(st.floats(0, 1e9))
def test_a_bare_number_is_seconds(span_s):
    assert seconds(str(span_s)) == seconds(span_s) == span_s


@pytest.mark.parametrize("text", ["", "h", "-1", "-1h", "nan", "inf", "1h30", "8 weeks", "1,5m"])
def test_anything_else_is_refused(text):
    with pytest.raises(typer.BadParameter, match="1h30m"):
        seconds(text)


def test_twlive_gives_its_version_and_names_the_other_commands():
    assert twlive("--version").stdout == f"twlive {version('twlive')}\n"
    assert {"twlive-replay", "twlive-train"} <= set(twlive("--help").stdout.split())
