"""A `cached_property` that takes no lock, as the standard one does from Python 3.12 on.

In 3.11 all instances share one lock, which is held while the value is worked out. A property that waits for
the journal then deadlocks with a writer that needs the same property, and a fork can leave the lock held.
"""

import functools
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from functools import cached_property as cached_property  # noqa: TID251
else:

    class cached_property(functools.cached_property):  # noqa: TID251
        def __get__(self, instance: object, owner: type | None = None) -> object:
            if instance is None:
                return self
            return vars(instance).setdefault(self.attrname, self.func(instance))
