"""The abstract values themselves."""

from itertools import combinations

from invaract_launch.analysis.domain.values import Const, Json, Tagged, Text


def test_values_of_different_classes_are_never_equal():
    values = [kind("string", "x") for kind in (Const, Json, Tagged, Text)]
    for a, b in combinations(values, 2):
        assert a != b
        assert (a,) != (b,)
    assert len(set(values)) == len(values)


def test_values_of_one_class_are_equal_by_their_members():
    assert Const("string", "x") == Const("string", "x")
    assert Const("string", "x") != Const("string", "y")
    assert len({Const("string", "x"), Const("string", "x")}) == 1
