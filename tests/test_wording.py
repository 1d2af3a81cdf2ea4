import pytest

from spanwatch.wording import percent


@pytest.mark.parametrize(
    ("value", "text"),
    [(0, "0"), (0.3, "0.3"), (42.4, "42"), (99.7, "99.7"), (99.96, "99.96"), (100, "100")],
)
def test_only_all_or_none_is_printed_as_100_or_0(value, text):
    assert percent(value) == text
