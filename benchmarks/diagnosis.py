"""Score diagnosis on labelled transcripts: how often it reports a fault in failed and in successful runs.

    python benchmarks/diagnosis.py RUNS.jsonl --actions NAME,NAME

Each line of the file is an object with `id`, `messages` and a boolean `succeeded`.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from surefoot.review.diagnosis import examine
from surefoot.review.transcripts import trace_of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--actions", help="the tools that write, with commas between")
    options = parser.parse_args()
    actions = options.actions.split(",") if options.actions else None

    runs, flagged, by_kind = Counter(), Counter(), Counter()
    for line in filter(str.strip, options.path.read_text(encoding="utf-8").split("\n")):
        run = json.loads(line)
        label = "successful" if run["succeeded"] else "failed"
        kinds = {finding.kind for finding in examine(trace_of(run, actions)) if finding.severity == "fault"}
        runs[label] += 1
        flagged[label] += bool(kinds)
        by_kind.update((kind, label) for kind in kinds)
        if kinds:
            print(f"{run['id']:<16}{label:<12}{', '.join(sorted(kinds))}")

    print(f"\n{'runs with the fault':<24}{'failed':>8}{'successful':>12}")
    for kind in sorted({kind for kind, _ in by_kind}):
        print(f"{kind:<24}{by_kind[kind, 'failed']:>8}{by_kind[kind, 'successful']:>12}")
    for label, count in sorted(runs.items()):
        print(f"A fault in {flagged[label]} of {count} {label} runs ({flagged[label] / count:.0%})")


if __name__ == "__main__":
    main()
