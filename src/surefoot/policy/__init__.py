"""The policy: its file, its expressions, and the pure function that rules on a call. See docs/policy.md.

`file.py` reads the TOML, and `names.py` checks it against the tools. `evaluation.py` rules on a call, with the
help of `arguments.py` for the rules under `args`, `expressions.py` for `rules`, and `provenance.py` for `seen_in`.
"""
