"""Evaluator and optimizer: write a query until SQLite itself accepts it.

surefoot run examples/refinement.py:flow "The five customers who spent most"
"""

import os
import sqlite3
from contextlib import closing

from surefoot import Agent, Reject
from surefoot.workflows import refine

MODEL = os.environ.get("SUREFOOT_MODEL", "local")
SCHEMA = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER, cents INTEGER, placed DATE);
"""


def compiles(query: str) -> bool | Reject:
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(SCHEMA)
        try:
            database.execute(f"EXPLAIN SELECT * FROM ({query.strip().removesuffix(';')})")
        except sqlite3.Error as error:
            return Reject(str(error))
    return True


writer = Agent(MODEL, name="writer", instructions=f"Answer with one SQLite SELECT, with no fence.{SCHEMA}")

# Where code cannot judge a draft, put an Agent in the place of `compiles`.
flow = refine(writer, compiles, name="query")
