"""How the cost of a document search grows with the folder, on generated text.

python benchmarks/document_search.py [FILES]
"""

import itertools
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from surefoot.tools.documents import document_search

WORDS = [f"w{n}x" for n in range(30_000)]
ZIPF = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def timed(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def measure(folder, files):
    dice = random.Random(0)
    for n in range(files):
        lines = (" ".join(dice.choices(WORDS, cum_weights=ZIPF, k=15)) for _ in range(30))
        (folder / str(n % 100)).mkdir(exist_ok=True)
        (folder / str(n % 100) / f"{n}.md").write_text("\n".join(lines) + f"\nmarker{n}\n")
    time.sleep(2.1)  # A file changed within the last two seconds is always read again.
    search = document_search(folder)
    first = timed(search, "marker0")
    queries = [" ".join(dice.choices(WORDS, cum_weights=ZIPF, k=4)) for _ in range(21)]
    later = statistics.median(timed(search, query) for query in queries)
    (folder / "0" / "0.md").write_text("rewritten")
    changed = timed(search, "rewritten")
    assert search("rewritten") == "0/0.md:1\nrewritten"
    assert search(f"marker{files - 1}").startswith(f"{(files - 1) % 100}/{files - 1}.md:")
    size = sum(path.stat().st_size for path in folder.rglob("*.md")) / 1e6
    print(
        f"{files:>6,} files, {size:4.1f} MB: first search {first:5.2f} s, later {later * 1000:4.0f} ms "
        f"({later / first:.1%} of the first), after one change {changed * 1000:4.0f} ms"
    )


if __name__ == "__main__":
    most = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
    for count in (most // 10, most):
        with tempfile.TemporaryDirectory() as scratch:
            measure(Path(scratch), count)
