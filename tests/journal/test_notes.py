from concurrent.futures import ThreadPoolExecutor

from surefoot.journal import notes


def test_notes_are_replaced_forgotten_and_listed_newest_first_within_a_scope(database):
    for now, (scope, name) in enumerate([("ada", "a"), ("ada", "b"), ("ada", "c"), ("", "a"), ("ada", "b")]):
        assert notes.save(database, scope, name, f"{now}% ?", now=now, most=3)
    notes.forget(database, "ada", "a")
    assert list(notes.read(database, "ada").items()) == [("b", "4% ?"), ("c", "2% ?")]
    assert notes.read(database, "") == {"a": "3% ?"}


def test_racing_writers_never_pass_the_count(database):
    with ThreadPoolExecutor(4) as pool:
        saved = list(pool.map(lambda n: notes.save(database, "ada", str(n), "x", now=0, most=3), range(12)))
    assert sum(saved) == len(notes.read(database, "ada")) == 3
