from concurrent.futures import ThreadPoolExecutor

from surefoot.journal.journal import store_of
from surefoot.testing import FakeClock


def test_notes_are_replaced_forgotten_and_listed_newest_first_within_a_scope(journal):
    notes = store_of(journal).notes
    with FakeClock() as clock:
        for n, (scope, name) in enumerate(
            [("ada", "a"), ("ada", "b"), ("ada", "c"), ("", "a"), ("ada", "b")]
        ):
            assert notes.save(scope, name, f"{n}% ?", most=3)
            clock.advance(1)
    notes.forget("ada", "a")
    assert list(notes.read("ada").items()) == [("b", "4% ?"), ("c", "2% ?")]
    assert notes.read("") == {"a": "3% ?"}


def test_racing_writers_never_pass_the_count(journal):
    notes = store_of(journal).notes
    with ThreadPoolExecutor(4) as pool:
        saved = list(pool.map(lambda n: notes.save("ada", str(n), "x", most=3), range(12)))
    assert sum(saved) == len(notes.read("ada")) == 3
