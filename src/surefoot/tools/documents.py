"""Full-text search over a folder of documents, on SQLite's FTS5, with each passage cited by file and line."""

import os
import re
import sqlite3
import threading
import time
import unicodedata
import weakref
from collections.abc import Iterator
from pathlib import Path

from surefoot.errors import SurefootError, ToolError
from surefoot.text import well_formed
from surefoot.tools.files import decode, existing_folder, load
from surefoot.tools.tool import Tool, tool
from surefoot.tools.walk import matcher, walk

_PASSAGE = 1200  # Characters, at most.
_MOST_TERMS = 64
_CLOCK_TICK = 2 * 10**9  # Nanoseconds: the coarsest time stamps that a file system keeps.

# Thai, Lao, kana, Han and Hangul, where spaces do not mark off words. Each character is indexed as a word.
_UNSPACED = "\u0e00-\u0eff\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U000323af"
_CHARACTER = re.compile(f"[{_UNSPACED}]")
_TERM = re.compile(f'([{_UNSPACED}]+)|[^\\s"{_UNSPACED}]+')

_SCHEMA = """
CREATE TABLE passages (id INTEGER PRIMARY KEY, path TEXT, first INTEGER, last INTEGER, text TEXT);
CREATE INDEX passages_of_file ON passages (path);
CREATE VIRTUAL TABLE words USING fts5(
    path, text, tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'"
);
"""


def document_search(
    folder: str | Path,
    *,
    name: str = "search_documents",
    description: str | None = None,
    glob: str = "",
    results: int = 5,
) -> Tool:
    """A read that finds the `results` best passages in the text files of `folder`, or those matching `glob`.

    The index is built by the first search, and each later one takes in the files that changed.
    """
    if type(results) is not int or results < 1:
        raise SurefootError(f"results must be a whole number, 1 or more, not {results!r}")
    index = _Index(existing_folder(folder), glob)

    def search(query: str) -> str:
        """Search the documents by keywords. Each passage comes with its file and lines: cite them.

        Args:
            query: Words that the passage is likely to hold.
        """
        return "\n\n".join(index.search(query, results)) or "No passage matches. Try other words."

    return tool(name=name, description=description, timeout=600)(search)


class _Index:
    def __init__(self, root: Path, glob: str) -> None:
        self._root, self._wanted = root, matcher(glob)
        self._stamps: dict[str, object] = {}
        self._lock = threading.Lock()
        # No name means a private temporary database: it spills to disk when large, and leaves no copy behind.
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(_SCHEMA)
        weakref.finalize(self, self._db.close)

    def search(self, query: str, most: int) -> list[str]:
        expression = _any_term(query)
        with self._lock:
            self._refresh()
            rows = self._db.execute(
                "SELECT path, first, last, text FROM passages JOIN"
                " (SELECT rowid, rank FROM words WHERE words MATCH ? ORDER BY rank LIMIT ?) AS best"
                " ON id = best.rowid ORDER BY best.rank",
                (expression, most),
            ).fetchall()
        return [f"{path}:{a}{f'-{b}' if b > a else ''}\n{text}" for path, a, b, text in rows]

    def _refresh(self) -> None:
        if not self._root.is_dir():
            raise ToolError("the folder of documents is gone")
        stamps: dict[str, object] = {}
        with self._db:
            for relative, entry in walk(self._root, self._root):
                if entry.is_file(follow_symlinks=False) and self._wanted(relative):
                    stamps[relative] = _stamp(entry)
                    if stamps[relative] != self._stamps.get(relative):
                        self._forget(relative)
                        self._learn(relative, entry.path)
            for relative in self._stamps.keys() - stamps.keys():
                self._forget(relative)
        self._stamps = stamps

    def _forget(self, relative: str) -> None:
        path = (well_formed(relative),)
        self._db.execute("DELETE FROM words WHERE rowid IN (SELECT id FROM passages WHERE path = ?)", path)
        self._db.execute("DELETE FROM passages WHERE path = ?", path)

    def _learn(self, relative: str, place: str) -> None:
        try:
            text = decode(load(place, relative), relative).text
        except ToolError:
            return
        path = well_formed(relative)
        for first, last, passage in _passages(text):
            row = self._db.execute(
                "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?)", (path, first, last, passage)
            )
            self._db.execute(
                "INSERT INTO words (rowid, path, text) VALUES (?, ?, ?)",
                (row.lastrowid, _spaced(path), _spaced(passage)),
            )


def _stamp(entry: os.DirEntry[str]) -> object:
    """Equal to an earlier stamp only if the file is unchanged since."""
    try:
        found = entry.stat(follow_symlinks=False)
    except OSError:
        return object()
    if abs(time.time_ns() - found.st_ctime_ns) < _CLOCK_TICK:
        return object()  # It could change again within the same tick, unseen.
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _passages(text: str) -> Iterator[tuple[int, int, str]]:
    """Runs of whole paragraphs where they fit, else of lines, else of words; each with its lines."""
    start, line = 0, 1
    while start < len(text):
        end = start + _PASSAGE
        if end < len(text):
            gaps = (
                text.rfind(gap, start + _PASSAGE // 4, end) for gap in ("\n#", "\n\n", "\n", "\u3002", " ")
            )
            end = next((gap + 1 for gap in gaps if gap >= 0), end)
        piece = text[start:end]
        if passage := piece.strip():
            first = line + piece.count("\n", 0, len(piece) - len(piece.lstrip()))
            yield first, first + passage.count("\n"), passage
        start, line = end, line + piece.count("\n")


def _spaced(text: str) -> str:
    return text if text.isascii() else _CHARACTER.sub(r" \g<0> ", unicodedata.normalize("NFKC", text))


def _any_term(query: str) -> str:
    """An FTS5 query in which every term is quoted, so that nothing in `query` is syntax."""
    terms = []
    for match in _TERM.finditer(unicodedata.normalize("NFKC", well_formed(query[:2000]))):
        if run := match[1]:
            terms += [" ".join(run[i : i + 2]) for i in range(max(len(run) - 1, 1))]
        elif any(character.isalnum() for character in match[0]):
            terms.append(match[0].removesuffix("'s"))
    if not terms:
        raise ToolError("the query holds no words; give some keywords")
    return " OR ".join(f'"{term}"' for term in list(dict.fromkeys(terms))[:_MOST_TERMS])
