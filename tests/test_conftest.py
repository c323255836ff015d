import gc
import json
import weakref

import pytest


def test_garbage_is_left_alone_while_a_test_exhausts_the_stack():
    class Cycle:
        def __init__(self):
            self.itself = self

    gc.collect(0)
    garbage = weakref.ref(Cycle())
    with pytest.raises(RecursionError):
        json.loads("[" * 100_000)  # It makes enough lists on the way down to start a collection.
    assert garbage()
    gc.collect()
    assert not garbage()
