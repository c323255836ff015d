"""`surefoot serve app.py:gate`, driven by the official client. The HTTP tests share one gateway."""

import asyncio
import json
import signal
import subprocess
import uuid
from pathlib import Path

import httpx2
import pytest
from mcp_types import ElicitResult

from surefoot import Approve, Journal
from tests.gateway.serving import (
    ERAS,
    TOKENS,
    command,
    environment,
    listening,
    over_http,
    over_stdio,
    text,
    until,
)

APP = f"{Path(__file__).parent / 'app.py'}:gate"
each_era = pytest.mark.parametrize("era", ERAS)


class Bank:
    """One test's own payee and conversation at a gateway."""

    def __init__(self, folder, url=None):
        self.folder, self.url, self.name = folder, url, uuid.uuid4().hex
        self.journal, self.hold = Journal(folder / "runs.db"), folder / f"hold-{self.name}"

    def client(self, **options):
        return over_http(self.url, headers={"Surefoot-Conversation": self.name}, **options)

    def of(self, amount):
        return {"to": self.name, "amount": amount}

    def paid(self):
        lines = file.read_text().splitlines() if (file := self.folder / "payments.txt").exists() else []
        return [int(line.split()[1]) for line in lines if self.name in line]

    def requests(self):
        return [request for request in self.journal.requests() if request.args["to"] == self.name]

    def begun(self):
        return (self.folder / f"begun-{self.name}").exists()


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gateway")
    with listening(folder, APP, "--wait", 1.5) as url:
        yield folder, url


@pytest.fixture
def bank(served):
    return Bank(*served)


def answering(*actions):
    """An elicitation callback, and the questions that it was asked."""
    asked = []

    async def callback(context, params):
        asked.append(params.message)
        return ElicitResult(action=actions[len(asked) - 1], content={})

    return callback, asked


@each_era
async def test_results_refusals_and_bad_input(bank, era):
    async with bank.client(era=era) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert [tools[name].annotations.read_only_hint for name in ("whoami", "pay")] == [True, False]
        assert text(await client.call_tool("pay", bank.of(5))) == "Paid 5."
        for name, args, why in [
            ("pay", bank.of(900), "above the maximum of 500"),
            ("pay", bank.of("much"), "amount: Input should be a valid integer"),
            ("steal", {}, "There is no tool 'steal'"),
        ]:
            result = await client.call_tool(name, args)
            assert result.is_error and why in text(result)
    assert bank.paid() == [5]


@each_era
async def test_the_token_fixes_the_scope(bank, era):
    for who in TOKENS:
        async with bank.client(who=who, era=era) as client:
            assert (await client.call_tool("whoami", {})).structured_content == {"scope": who}


@pytest.mark.parametrize(
    "authorization", [None, "Bearer wrong-token-0123456789", f"Bearer ada:{TOKENS['ada']}"]
)
def test_a_wrong_or_missing_token_is_refused(bank, authorization):
    call = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": "pay", "arguments": bank.of(5)},
    }
    headers = {"Authorization": authorization} if authorization else {}
    assert httpx2.post(bank.url, json=call, headers=headers, trust_env=False).status_code == 401


async def test_a_call_waits_briefly_says_so_and_goes_on_by_itself(bank):
    async with bank.client() as client:
        waiting = await client.call_tool("pay", bank.of(200))
        assert waiting.is_error and "within 1.5 seconds" in text(waiting) and "is safe" in text(waiting)
        bank.journal.answer(bank.requests()[0].id, Approve())
        await until(bank.paid)
        assert text(await client.call_tool("pay", bank.of(200))) == "Paid 200."
    assert bank.paid() == [200]


@each_era
async def test_the_user_confirms_by_elicitation_and_that_is_no_approval(bank, era):
    callback, asked = answering("decline", "cancel", "accept", "accept")
    async with bank.client(era=era, elicitation_callback=callback) as client:
        declined, dismissed, accepted, large = [
            await client.call_tool("gift", bank.of(n)) for n in (5, 5, 5, 200)
        ]
    assert asked == [f"Give {n} to {bank.name}?" for n in (5, 5, 5, 200)]
    assert "said no" in text(declined) and "waiting for the user" in text(dismissed) and not accepted.is_error
    assert (
        large.is_error
        and [request.reason for request in bank.requests()] == ["approval"]
        and bank.paid() == [5]
    )


async def test_a_replayed_or_forged_answer_does_nothing(bank):
    async with bank.client(elicitation_callback=answering()[0]) as client:

        def gift(amount, request=None, state=None):
            yes = request and {request: ElicitResult(action="accept", content={})}
            return client.session.call_tool(
                "gift", bank.of(amount), input_responses=yes, request_state=state, allow_input_required=True
            )

        question = await gift(5)
        [request] = question.input_requests
        for _ in range(2):
            assert text(await gift(5, request, question.request_state)).startswith("Paid 5.")
        assert (await gift(5, request)).input_requests.keys() != {request}
        await gift(200, *(await gift(200)).input_requests)
        [approval] = [request for request in bank.requests() if request.reason == "approval"]
        assert (await gift(200, approval.id)).is_error
    assert bank.paid() == [5]


async def test_a_client_that_cannot_ask_is_told_that_the_call_waits(bank):
    async with bank.client() as client:
        assert "waiting for the user to confirm" in text(await client.call_tool("gift", bank.of(5)))


@each_era
async def test_a_cancelled_write_is_seen_through_and_its_retry_joins_it(bank, era):
    bank.hold.touch()
    async with bank.client(era=era) as client:
        call = asyncio.create_task(client.call_tool("pay", bank.of(5)))
        await until(bank.begun)
        call.cancel()
        await asyncio.wait([call])
        await client.call_tool("whoami", {})
        bank.hold.unlink()
        await until(bank.paid)
        assert text(await client.call_tool("pay", bank.of(5))) == "Paid 5."
    assert bank.paid() == [5]


async def test_so_is_one_whose_connection_drops_without_a_cancellation(bank):
    bank.hold.touch()
    headers = {"Authorization": f"Bearer {TOKENS['ada']}", "Surefoot-Conversation": bank.name}
    async with httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http:
        http.headers["Accept"] = "application/json, text/event-stream"
        http.headers["Mcp-Session-Id"] = (await http.post(bank.url, json=HANDSHAKE[0])).headers[
            "Mcp-Session-Id"
        ]
        await http.post(bank.url, json=HANDSHAKE[1])
        async with http.stream("POST", bank.url, json=tool_call("pay", bank.of(5))):
            await until(bank.begun)
    async with bank.client() as client:
        bank.hold.unlink()
        await until(lambda: bank.journal.runs(limit=1)[0].status == "completed")
        await client.call_tool("whoami", {})
        assert text(await client.call_tool("pay", bank.of(5))) == "Paid 5."
    assert bank.paid() == [5]


async def test_with_plain_replies_a_disconnection_ends_a_call_but_not_a_write_that_has_begun(tmp_path):
    with listening(tmp_path, APP.replace(":gate", ":plain")) as url:
        bank = Bank(tmp_path, url)
        bank.hold.touch()
        async with bank.client() as client:
            begun = asyncio.create_task(client.call_tool("pay", bank.of(5)))
            await until(bank.begun)
            queued = asyncio.create_task(client.call_tool("pay", bank.of(6)))
            await client.call_tool("whoami", {})
            for call in (queued, begun):
                call.cancel()
                await asyncio.wait([call])
                await client.call_tool("whoami", {})
            bank.hold.unlink()
            await until(bank.paid)
            assert text(await client.call_tool("pay", bank.of(5))) == "Paid 5."
    assert bank.paid() == [5]


async def test_over_stdio_long_and_short_replies_are_never_mixed(tmp_path):
    lengths = dict(zip("abcdefgh", [300_000, 1] * 4, strict=True))
    async with over_stdio(tmp_path, APP) as client:
        calls = (client.call_tool("statement", {"letter": k, "length": n}) for k, n in lengths.items())
        results = await asyncio.gather(*calls)
    assert [text(result) for result in results] == [letter * n for letter, n in lengths.items()]


def test_over_stdio_a_malformed_request_is_answered_and_the_next_is_served(tmp_path):
    malformed = [
        {"jsonrpc": "2.0", "id": 7, "method": "ping", "params": 1},
        tool_call("whoami", {}) | {"id": None},
    ]
    lines = [*map(json.dumps, [*HANDSHAKE, *malformed]), "", "not JSON", json.dumps(tool_call("whoami", {}))]
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen(
        command(tmp_path, APP), cwd=tmp_path, env=environment(), text=True, **pipes
    ) as gateway:
        print(*lines, sep="\n", file=gateway.stdin, flush=True)
        failed = {}
        while "whoami" not in failed:
            reply = json.loads(gateway.stdout.readline())
            failed[reply["id"]] = "error" in reply
    assert failed == {0: False, 7: True, None: True, "whoami": False}


def test_over_stdio_it_ends_quietly_once_nobody_reads_its_replies(tmp_path):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command(tmp_path, APP), cwd=tmp_path, env=environment(), **pipes) as gateway:
        gateway.stdout.close()
        gateway.stdin.write(f"{json.dumps(HANDSHAKE[0])}\n".encode())
        gateway.stdin.flush()
        assert gateway.wait(60) == 0 and b"Traceback" not in gateway.stderr.read()


HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
HANDSHAKE = [
    {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": HELLO},
    {"jsonrpc": "2.0", "method": "notifications/initialized"},
]


def tool_call(name, arguments):
    return {
        "jsonrpc": "2.0",
        "id": name,
        "method": "tools/call",
        "params": {"name": name, "arguments": arguments},
    }


@pytest.mark.parametrize("leaves_by", ["end of input", "SIGTERM"])
async def test_over_stdio_a_write_outlasts_the_client_and_the_next_gateway_knows_of_it(tmp_path, leaves_by):
    bank, pipes = Bank(tmp_path), dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    bank.hold.touch()
    with subprocess.Popen(
        command(tmp_path, APP), cwd=tmp_path, env=environment(), text=True, **pipes
    ) as gateway:
        messages = [*HANDSHAKE, tool_call("whoami", {}), tool_call("pay", bank.of(5))]
        gateway.stdin.write("".join(f"{json.dumps(message)}\n" for message in messages) + "not JSON\n")
        gateway.stdin.flush()
        await until(bank.begun)
        gateway.send_signal(signal.SIGTERM) if leaves_by == "SIGTERM" else gateway.stdin.close()
        with pytest.raises(subprocess.TimeoutExpired):
            gateway.wait(0.5)
        bank.hold.unlink()
        assert gateway.wait(60) == 0
        replies, log = [json.loads(line) for line in gateway.stdout], gateway.stderr.read()
    assert {reply["jsonrpc"] for reply in replies} == {"2.0"} and "importing" in log and "reading" in log
    assert (
        "actions.mail.args.to.seen_in needs the user's words" in log
        and "actions.mail.rules[1].require" in log
    )
    async with over_stdio(tmp_path, APP) as client:
        assert text(await client.call_tool("pay", bank.of(5))) == "Paid 5."
    assert bank.paid() == [5]


async def test_an_approval_that_comes_in_time_gives_the_result_at_once(tmp_path):
    bank, (callback, asked) = Bank(tmp_path), answering("accept")
    async with over_stdio(
        tmp_path, APP, "--scope", "ada", era="legacy", elicitation_callback=callback
    ) as client:
        call = asyncio.create_task(client.call_tool("gift", bank.of(200)))
        [request] = await until(lambda: [each for each in bank.requests() if each.reason == "approval"])
        bank.journal.answer(request.id, Approve())
        assert text(await call).startswith("Paid 200.") and len(asked) == 1
    assert {(run.scope, run.conversation) for run in bank.journal.runs()} == {("ada", "bank")}


@pytest.mark.parametrize(("token", "said"), [("", "needs a bearer token"), ("ada:short", "16 or more")])
def test_http_does_not_start_without_a_sound_token(tmp_path, token, said):
    env = environment(SUREFOOT_SERVE_TOKEN=token)
    ran = subprocess.run(
        command(tmp_path, APP, "--http", 0), env=env, capture_output=True, text=True, check=False
    )
    assert (ran.returncode, ran.stdout) == (1, "") and said in ran.stderr
