"""The config file, and who it lets do what."""

import pytest

from surefoot import Journal, SurefootError
from surefoot.console import Console, Person
from surefoot.console.config import ConsoleConfig, NoAccess

FILE = """
url = "https://Ops.Shop.example:443/agents/"
issuer = "https://login.shop.example"
client_id = "surefoot"

[access]
answer = ["finance"]
look = "audit"

[claims]
roles = "realm.roles"

[people."Ada@shop.example"]
roles = ["finance"]
scopes = ["acme"]
"""


@pytest.fixture
def load(tmp_path):
    def load(text=FILE, encoding="utf-8"):
        (tmp_path / "console.toml").write_bytes(text.encode(encoding))
        return ConsoleConfig.load(tmp_path / "console.toml")

    return load


def test_roles_and_scopes_come_from_the_list_and_from_claims(load):
    config = load()
    assert config.url == "https://ops.shop.example/agents"
    ada = config.person({"email": "ada@shop.example", "realm": {"roles": ["audit"]}})
    assert ada == Person("ada@shop.example", roles=["audit", "finance"], scopes=["acme"])
    vera = config.person({"email": "vera@shop.example", "realm": {"roles": "audit"}})
    assert vera == Person("vera@shop.example", roles=["audit"], read_only=True)


@pytest.mark.parametrize(
    ("claim", "scopes"), [(["a", 7], ["7", "a"]), ("a", ["a"]), (["*"], None), (None, []), ({"a": 1}, [])]
)
def test_a_missing_or_malformed_claim_of_scopes_gives_none_and_not_all(load, claim, scopes):
    config = load(FILE.replace("[claims]", '[claims]\nscopes = "https://shop.example/tenants"'))
    claims = {
        "email": "x@shop.example",
        "realm": {"roles": ["finance"]},
        "https://shop.example/tenants": claim,
    }
    assert config.person(claims).scopes == scopes


@pytest.mark.parametrize(
    ("claims", "why"),
    [
        ({"email": "nina@shop.example", "realm": {"roles": ["marketing"]}}, "has no role"),
        ({"email": "ada@shop.example", "email_verified": False}, "not verified"),
        ({"email": "ada@shop.example", "email_verified": "false"}, "not verified"),
        ({"sub": "1", "realm": {"roles": ["finance"]}}, "did not send the claim 'email'"),
    ],
)
def test_someone_with_no_role_or_no_verified_name_is_not_let_in(load, claims, why):
    with pytest.raises(NoAccess, match=why):
        load().person(claims)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_reads_like_a_clean_one(load, encoding):
    assert load(FILE.replace("\n", "\r\n"), encoding) == load()


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("scopes =", "scope =", "has no key 'scope' \\(did you mean 'scopes'"),
        ("[access]", "[Access]", "did you mean 'access'"),
        ('client_id = "surefoot"', "", "client_id is missing"),
        ("client_id", 'client_secret = "s3cret"\nclient_id', "SUREFOOT_OIDC_SECRET"),
        ("https://Ops", "http://Ops", "url must be written as https://"),
        ("https://login", "http://login", "issuer must be written as https://"),
        ("https://Ops", "https://me:s3cret@Ops", "url must be written as https://"),
        ("/agents/", "/agents?x=1", "url must be written"),
        ('answer = ["finance"]\nlook = "audit"', "", "lets nobody in"),
        ("client_id", 'session = "soon"\nclient_id', "session must be a length of time"),
        ("[claims]", '[people."ada@shop.example"]\n[claims]', "twice"),
        ('"surefoot"', "“surefoot”", "not valid TOML.*line 4"),
    ],
)
def test_a_mistake_is_named_in_one_line(load, old, new, why):
    with pytest.raises(SurefootError, match=why) as raised:
        load(FILE.replace(old, new))
    assert "s3cret" not in str(raised.value) and "\n" not in str(raised.value)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1"])
def test_it_will_not_listen_beyond_loopback_without_sign_in(host):
    with pytest.raises(SurefootError, match="only with sign-in"):
        Console(Journal(":memory:"), host=host)


def test_with_sign_in_nobody_answers_under_a_name_from_the_command_line(load, tmp_path):
    load()
    with pytest.raises(SurefootError, match="under their own name"):
        Console(Journal(":memory:"), config=tmp_path / "console.toml", by="ada")


@pytest.mark.parametrize("given", [{"scopes": "acme"}, {"roles": "finance"}, {"scopes": [7]}, {"scopes": ""}])
def test_one_name_in_place_of_a_list_is_refused(given):
    with pytest.raises(SurefootError, match="a list of names"):
        Person("ada", **given)
