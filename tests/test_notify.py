import asyncio
import threading

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from surefoot import Agent, Budget, Journal, Pending, Policy, SurefootError, action, notify
from surefoot.journal.listings import Listings
from surefoot.models import ModelError
from surefoot.notify import Notifier
from surefoot.runtime import host
from surefoot.runtime.options import RunOptions
from surefoot.testing import FakeClock, ScriptedModel, call
from tests.receiver import Receiver
from tests.services import free_port


@action
def pay(to: str) -> str:
    """Pay."""
    return "paid"


def payer(script=None, policy="[actions.pay]", tools=(pay,), **options):
    model = ScriptedModel(script or [call("pay", to="private-iban"), "Paid."])
    return Agent(model, name="payer", tools=tools, policy=Policy.parse(policy), **options)


async def heard(url, agent, run_id="a"):
    async with Notifier(url) as notifier:
        return await host.advance(agent, RunOptions("Pay.", run_id, listen=notifier.hear))


async def test_an_action_is_reported_without_its_arguments_and_with_no_markup():
    with Receiver() as receiver:
        result = await heard(receiver.url, payer(), "<!channel>")
    [message] = receiver.messages
    assert message.pop("at").endswith("+00:00")
    assert message == {
        "event": "confirmed",
        "run_id": "<!channel>",
        "agent": "payer",
        "action": "pay",
        "key": result.actions[0].key,
        "text": "payer: confirmed (pay), run &lt;!channel&gt;",
    }


async def test_a_run_that_waits_stops_or_fails_is_reported_and_one_that_answers_is_not():
    with Receiver() as receiver:
        await heard(receiver.url, payer(policy=""), "a")
        await heard(receiver.url, payer(budget=Budget(steps=0)), "b")
        await heard(receiver.url, payer([ModelError("no key")]), "c")
        await heard(receiver.url, payer(["Nothing to pay."]), "d")
    assert receiver.told("run_id", "event", "reason") == [
        ("a", "waiting", "approval"),
        ("b", "stopped", "steps"),
        ("c", "failed", "model_error"),
    ]


async def test_a_pending_run_is_reported_once():
    slow = action(wait=0)(pay.callee.function)
    slow.check(lambda: Pending())
    agent = payer(tools=[slow])
    with Receiver() as receiver:
        async with Notifier(receiver.url) as notifier:
            for _ in range(3):
                await host.advance(agent, RunOptions("Pay.", "a", listen=notifier.hear))
    assert receiver.told("event", "reason") == [("waiting", "pending")]


@pytest.mark.parametrize(
    ("statuses", "lost"), [([503, 429, 200], False), ([500, 500, 500], True), ([404], True), ([307], True)]
)
async def test_only_a_passing_fault_is_tried_again_and_no_redirect_is_followed(statuses, lost, caplog):
    replies = iter(statuses)
    with Receiver(lambda message: next(replies)) as receiver, FakeClock():
        assert (await heard(receiver.url, payer())).status == "completed"
    assert len(receiver.messages) == len(statuses)
    assert ("could not notify 127.0.0.1" in caplog.text) == lost
    assert "s3cret" not in caplog.text


async def test_a_dead_receiver_harms_no_run(caplog):
    with FakeClock():
        result = await heard(f"http://127.0.0.1:{free_port()}/s3cret", payer())
    assert result.status == "completed"
    assert "could not notify" in caplog.text and "s3cret" not in caplog.text


async def test_leaving_does_not_wait_long_for_a_dead_receiver(monkeypatch, caplog):
    monkeypatch.setattr(notify, "TIMEOUT", 0.05)
    monkeypatch.setattr(notify, "PAUSES", (3600,))
    await heard(f"http://127.0.0.1:{free_port()}", payer())
    assert "unsent: 1" in caplog.text


async def test_a_hung_receiver_holds_up_no_run_and_the_backlog_keeps_the_newest(monkeypatch):
    monkeypatch.setattr(notify, "BACKLOG", 2)
    monkeypatch.setattr(notify, "TIMEOUT", 120)
    thaw = threading.Event()
    with Receiver(lambda message: thaw.wait() and 200) as receiver:
        async with Notifier(receiver.url) as notifier:
            for run_id in "abcde":
                await host.advance(payer(), RunOptions("Pay.", run_id, listen=notifier.hear))
                while not receiver.messages:
                    await asyncio.sleep(0.01)
            thaw.set()
    assert receiver.told("run_id") == [("a",), ("d",), ("e",)]


@pytest.mark.parametrize(
    "url", ["", "hooks.example/s3cret", "file:///s3cret", "http://[s3cret", "http://a:s3cret"]
)
def test_a_url_that_is_not_one_is_refused_without_being_shown(url):
    with pytest.raises(SurefootError, match="https://HOST/PATH") as raised:
        Notifier(url)
    assert "s3cret" not in str(raised.value)


async def test_a_message_goes_through_the_proxy_that_a_model_would_use(monkeypatch):
    for name in ("http_proxy", "HTTP_PROXY", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with Receiver() as receiver, Receiver() as proxy:
        monkeypatch.setenv("all_proxy", f"127.0.0.1:{proxy.server_port}")
        await heard(receiver.url, payer())
    assert proxy.told("event") == [("confirmed",)] and not receiver.messages


async def test_each_request_is_posted_with_its_id_and_a_link_that_holds_no_token(monkeypatch):
    monkeypatch.setenv("SUREFOOT_CONSOLE_URL", "https://ops.example/agents/#token=t0ken")
    agent = payer([[call("pay", to="a"), call("pay", to="b")]], policy="")
    with Receiver() as receiver:
        result = await heard(receiver.url, agent)
    links = [f"https://ops.example/agents/#/request?id={request.id}" for request in result.requests]
    assert len(links) == 2
    assert receiver.told("request_id", "link", "text") == [
        (request.id, link, f"payer: waiting (approval: pay), run a {link}")
        for request, link in zip(result.requests, links, strict=True)
    ]


async def test_a_signed_message_verifies_with_the_reference_library_and_keeps_its_id_when_retried(
    monkeypatch,
):
    secret = "whsec_" + "c2lnbmluZy1rZXktZm9yLXRoZS10ZXN0cy1vbmx5ISE="
    monkeypatch.setenv("SUREFOOT_NOTIFY_SECRET", secret)
    monkeypatch.setattr(notify, "PAUSES", (0,))
    statuses = iter([503, 200])
    with Receiver(lambda message: next(statuses)) as receiver:
        await heard(receiver.url, payer(), "Émile")
    (_, first), (body, headers) = receiver.posts
    assert Webhook(secret).verify(body, headers)["run_id"] == "Émile"
    assert first["webhook-id"] == headers["webhook-id"]
    with pytest.raises(WebhookVerificationError):
        Webhook(secret).verify(body.replace(b"pay", b"buy"), headers)


@pytest.mark.parametrize("secret", ["hunter2hunter2", "whsec_c2hvcnQ=", "whsec_" + "é" * 40])
def test_a_weak_or_malformed_secret_is_refused_without_being_shown(secret):
    with pytest.raises(SurefootError, match="24 bytes or more") as raised:
        Notifier("http://127.0.0.1/", secret=secret)
    assert secret not in str(raised.value)


async def test_a_watched_journal_s_new_requests_are_posted_once_whoever_raised_them(tmp_path, monkeypatch):
    monkeypatch.setattr(notify, "POLL", 0.01)
    elsewhere = payer(policy="", journal=tmp_path / "runs.db")
    await elsewhere.run("Pay.", run_id="old")
    looks, look = [], Listings.waiting
    monkeypatch.setattr(Listings, "waiting", lambda self: looks.append(found := look(self)) or found)

    async def look_twice():
        enough = len(looks) + 2
        while len(looks) < enough:
            await asyncio.sleep(0.01)

    with Receiver() as receiver, Journal(tmp_path / "runs.db") as journal:
        async with notify.watching(Notifier(receiver.url), journal):
            await look_twice()
            [request] = (await elsewhere.run("Pay.", run_id="new")).requests
            await look_twice()
            await look_twice()
    assert receiver.told("event", "run_id", "agent", "request_id") == [
        ("waiting", "new", "payer", request.id)
    ]
