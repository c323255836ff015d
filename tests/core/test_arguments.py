import hashlib
import json
from decimal import Decimal

import pytest

from surefoot.core.arguments import digest, fingerprint


@pytest.mark.parametrize("parts", [(), ("",), ("a", "b"), ('"\\', "\n\0\x7f"), ("é中😀", "\ud83d")])
def test_a_digest_is_as_format_1_stored_it(parts):
    assert digest(*parts) == hashlib.blake2b(json.dumps(parts).encode(), digest_size=16).hexdigest()


@pytest.mark.parametrize("number", [0, -7, 100, 10**99, 10**100, 10**120, -(10**120)])
def test_a_whole_number_has_the_fingerprint_of_the_same_decimal(number):
    assert fingerprint("pay", {"n": number, "to": "a'b"}) == fingerprint(
        "pay", {"to": "a'b", "n": Decimal(number)}
    )


def test_a_fingerprint_is_as_format_1_stored_it():
    arguments = {"to": "Ada", "n": 100, "ok": True, "lines": [{"sum": Decimal("1.50")}]}
    leaves = ["('lines', 0, 'sum')=1.5", "('n',)=100", "('ok',)=True", "('to',)=Ada"]
    assert fingerprint("pay", arguments) == digest("pay", *leaves)
