import pytest

from surefoot.core import events as e
from surefoot.core.verdicts import Approve
from surefoot.errors import SurefootError
from surefoot.journal.journal import Journal, store_of
from surefoot.journal.migrate import migrate
from surefoot.journal.prune import prune
from tests.journal.drivers import add, begin, pay, take
from tests.services import sql


@pytest.fixture
def url(postgres_url):
    return postgres_url


@pytest.fixture
def old(tmp_path):
    """A file with a pruned run that paid 3, and a waiting one that has reserved 4."""
    with Journal(tmp_path / "old.db") as journal:
        waiting, pruned = begin(journal._database, "waiting"), begin(journal._database, "pruned", scope="ann")
        pay(pruned, "key-1", 3, cap=10, order="A")
        add(pruned, e.Settled("call", "key-1", True), e.Ended("completed", "answer"))
        pay(waiting, "key-2", 4)
        add(waiting, *(e.Perceived("look", str(n)) for n in range(1200)))
        add(waiting, e.Requested("r1", "call", "pay", {}, "why"), e.Ended("waiting", "approval"))
        waiting.release()
        pruned.release()
        prune(journal, scope="ann")
        store_of(journal).notes.save("bob", "likes", "tea")
        yield journal


def path(journal):
    return journal._database.path


def test_everything_moves_into_a_journal_that_is_in_use(old, url, journal, database):
    live = begin(database, "theirs")
    assert migrate(path(old), url).rows["runs"] == 1

    assert store_of(journal).records("waiting") == store_of(old).records("waiting")
    assert journal.run("waiting") == old.run("waiting")
    assert journal.answer("r1", Approve()) == "waiting"
    assert store_of(journal).notes.read("bob") == {"likes": "tea"}
    assert pay(live, "key-3", "3.01", cap=10)
    assert pay(live, "key-3", 1, once_per=["order"], order="A")
    assert pay(live, "key-3", 3, cap=10) is None
    with pytest.raises(SurefootError, match="was pruned"):
        take(database, "pruned")
    assert database.rows("SELECT 1 FROM actions WHERE run = ?", (begin(database, "new").id,)) == []


def test_the_source_is_sealed_even_for_a_process_that_has_it_open(old, url, postgres_server):
    migrate(path(old), url)
    for attempt in (
        lambda: take(old._database, "waiting"),
        lambda: take(Journal(path(old))._database, "new"),
        lambda: old.answer("r1", Approve()),
        lambda: migrate(path(old), postgres_server.new_database()),
    ):
        with pytest.raises(SurefootError, match=f"migrated to postgresql://.*{url[-32:]}.*use that journal"):
            attempt()
    assert old.run("waiting").status == "waiting"
    assert migrate(path(old), url).already


def test_a_move_that_fails_after_the_seal_is_finished_by_running_it_again(old, url, journal, database):
    take(database, "creates the tables").release()
    sql(
        url,
        "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE division_by_zero; END';"
        "CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON surefoot.runs INITIALLY DEFERRED"
        " FOR EACH ROW EXECUTE FUNCTION fail()",
    )
    with pytest.raises(SurefootError, match="division"):
        migrate(path(old), url)
    with pytest.raises(SurefootError, match="sealed"):
        take(old._database, "waiting")
    assert journal.runs() == []
    sql(url, "DROP FUNCTION fail CASCADE")
    assert not migrate(path(old), url).already
    assert store_of(journal).records("waiting") == store_of(old).records("waiting")


@pytest.mark.parametrize("obstacle", ["live", "waiting", "pruned", "likes"])
def test_a_live_run_or_a_clash_moves_and_seals_nothing(old, url, journal, database, obstacle):
    if obstacle == "likes":
        store_of(journal).notes.save("bob", "likes", "coffee")
    else:
        begin(old._database if obstacle == "live" else database, obstacle)
    with pytest.raises(SurefootError, match=f"{obstacle}'? is (in both|being driven)"):
        migrate(path(old), url)
    assert journal.requests() == []
    take(old._database, "waiting").release()


def test_wrong_arguments_are_explained(old, url, tmp_path):
    with pytest.raises(SurefootError, match="in that order"):
        migrate(url, str(path(old)))
    with pytest.raises(SurefootError, match="there is no journal"):
        migrate(tmp_path / "typo.db", url)
