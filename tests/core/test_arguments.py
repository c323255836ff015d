import hashlib
import json

import pytest

from surefoot.core.arguments import digest


@pytest.mark.parametrize("parts", [(), ("",), ("a", "b"), ('"\\', "\n\0\x7f"), ("é中😀", "\ud83d")])
def test_a_digest_is_as_format_1_stored_it(parts):
    assert digest(*parts) == hashlib.blake2b(json.dumps(parts).encode(), digest_size=16).hexdigest()
