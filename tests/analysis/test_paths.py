"""No generated step is refused for a path that no input takes, however its tests are spelt."""

import fuzzing_paths


def test_no_program_is_misjudged():
    assert list(filter(None, map(fuzzing_paths.counterexample, range(100)))) == []
    assert fuzzing_paths.TALLY["wrong", fuzzing_paths.REFUSED] > fuzzing_paths.TALLY["wrong", fuzzing_paths.DOUBTED]
