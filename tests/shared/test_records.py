import pytest

from invaract_launch.plan import Gap


def test_a_record_fills_in_its_defaults_and_rejects_a_missing_argument():
    assert Gap(reason="why") == Gap("why") == ("why", None)
    with pytest.raises(TypeError, match="lacks an argument"):
        Gap(site=None)
