from tests.journal.conftest import postgres_url, url  # noqa: F401
