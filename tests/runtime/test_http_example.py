"""The HTTP example of docs/actions.md, as it is printed there, against a payments API on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import httpx2
import pytest

from surefoot.testing import FakeClock, call
from tests.runtime.desk import ALLOWED, results, scripted
from tests.test_docs import BLOCK, ROOT


class Payments(ThreadingHTTPServer):
    """Remembers keys, and settles a payment once it has been looked up. Each POST meets the next of `faults`."""

    def __init__(self, faults):
        super().__init__(("127.0.0.1", 0), Endpoint)
        self.faults, self.keys, self.payments, self.in_flight = list(faults), [], [], {}

    def post(self, key, body):
        """The status and the body, or None to drop the connection."""
        self.keys.append(key)
        fault = self.faults.pop(0) if self.faults else None
        if fault in (422, 503):
            return fault, "no such account" if fault == 422 else "try later"
        if key in self.in_flight:  # The repeat is turned away, and only then does the first request land.
            self.payments.append(self.in_flight.pop(key))
            return 409, "a request with this key is in progress"
        if known := [payment for payment in self.payments if payment["key"] == key]:
            return 200, known[0]
        payment = body | {"key": key, "id": f"p{len(self.payments) + 1}", "state": "accepted"}
        payment["fate"] = "declined" if fault == "declined" else "settled"
        if fault == "late":
            self.in_flight[key] = payment
        elif fault != "request lost":
            self.payments.append(payment)
        return None if fault in ("late", "request lost", "reply lost") else (201, payment)

    def get(self, reference):
        found = [payment for payment in self.payments if payment["reference"] == reference]
        shown = [dict(payment) for payment in found]
        for payment in found:
            payment["state"] = payment["fate"]
        return 200, shown


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if reply := self.server.post(self.headers["Idempotency-Key"], body):
            self.reply(*reply)

    def do_GET(self):
        self.reply(*self.server.get(parse_qs(urlsplit(self.path).query)["reference"][0]))

    def reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.mark.parametrize(
    ("faults", "posts", "settled", "told"),
    [
        ([], 1, 1, "p1"),
        (["reply lost"], 1, 1, "p1"),
        (["request lost"], 2, 1, "p1"),
        (["late"], 2, 1, "p1"),
        ([503, 503], 3, 1, "p1"),
        ([422], 1, 0, 'pay failed, and had no effect: "no such account"'),
        (["declined"], 1, 0, "pay failed, and had no effect: the bank declined it"),
    ],
)
def test_the_payment_lands_once_or_is_known_to_have_failed(faults, posts, settled, told):
    page, example = (ROOT / "docs/actions.md").read_text(), {}
    exec(next(text for _, _, text in BLOCK.findall(page) if "Idempotency-Key" in text), example)
    agent = scripted([call("pay", to="ann", amount="49.90"), "Done."], example["pay"], policy=ALLOWED)

    with Payments(faults) as api, FakeClock():
        threading.Thread(target=api.serve_forever, args=[0.01], daemon=True).start()
        with httpx2.Client(base_url=f"http://127.0.0.1:{api.server_port}", trust_env=False) as client:
            result = agent.run_sync("Pay ann", deps=client)
        api.shutdown()

    paid = [(p["key"], p["to"], p["amount"]) for p in api.payments if p["state"] == "settled"]
    assert paid == [(deed.key, "ann", "49.90") for deed in result.actions] and len(paid) == settled
    assert (result.status, results(agent)[0].text) == ("completed", told)
    assert api.keys == api.keys[:1] * posts
