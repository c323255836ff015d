import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from surefoot.errors import SurefootError, ToolError
from surefoot.tools import documents
from surefoot.tools.documents import document_search

NOTHING = "No passage matches. Try other words."


def test_the_best_passage_comes_first_and_cites_its_true_lines(tmp_path):
    filler = "Parcels leave the depot daily.\n\n" * 100
    text = f"{filler}# Returns\nBroken items are refunded in full.\n\n{filler}"
    (tmp_path / "terms.md").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    (tmp_path / "other.md").write_text("Our items are blue.")
    citation, passage = document_search(tmp_path, results=1)("refund for a broken item?").split("\n", 1)
    path, lines = citation.split(":")
    first, last = map(int, lines.split("-"))
    assert path == "terms.md" and "refunded in full" in passage
    assert passage == "\n".join(text.split("\n")[first - 1 : last])


@pytest.mark.parametrize(
    ("query", "path"),
    [
        ("退款", "zh.txt"),
        ("如何申请退款呢", "zh.txt"),
        ("猫", "zh.txt"),
        ("iphone", "zh.txt"),
        ("返品", "ja.txt"),
        ("ｷｬﾝｾﾙ", "ja.txt"),
        ("환불", "ko.txt"),
        ("CAFE", "fr.txt"),
        ("A-1002", "fr.txt"),
    ],
)
def test_words_are_found_in_any_script(tmp_path, query, path):
    (tmp_path / "zh.txt").write_text("购买iPhone或猫粮后七天内可以申请退款。")
    (tmp_path / "ja.txt").write_text("商品の返品とキャンセルは七日以内です。")
    (tmp_path / "ko.txt").write_text("환불은 칠일 이내에 가능합니다")
    (tmp_path / "fr.txt").write_text("Un café, commande A-1002.")
    (tmp_path / "decoy.txt").write_text("款式后退 a 7 1002")
    found = document_search(tmp_path)(query)
    assert found.startswith(f"{path}:1\n") and "\n\n" not in found


@pytest.mark.parametrize("tick", [0, documents._CLOCK_TICK])
def test_changes_are_seen_by_the_next_search(tmp_path, monkeypatch, tick):
    monkeypatch.setattr(documents, "_CLOCK_TICK", tick)
    search, page = document_search(tmp_path), tmp_path / "a.txt"
    assert search("apple") == NOTHING
    page.write_text("apple")
    assert search("apple") == "a.txt:1\napple"
    page.write_text("banana")
    assert (search("apple"), search("banana")) == (NOTHING, "a.txt:1\nbanana")
    page.rename(tmp_path / "b.txt")
    assert search("banana") == "b.txt:1\nbanana"
    (tmp_path / "b.txt").unlink()
    assert search("banana") == NOTHING


def test_unchanged_files_are_not_read_again(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "_CLOCK_TICK", 0)
    (tmp_path / "a.txt").write_text("apple")
    search = document_search(tmp_path)
    search("apple")
    monkeypatch.setattr(documents, "load", lambda *_: pytest.fail("read again"))
    assert search("apple") == "a.txt:1\napple"


@pytest.mark.parametrize(
    "query", ['"apple', "apple AND (", "text:x apple*", "NEAR(a apple", "apple \0 \ud800"], ids=ascii
)
def test_a_query_is_never_syntax(tmp_path, query):
    (tmp_path / "a.txt").write_text("apple")
    assert document_search(tmp_path)(query) == "a.txt:1\napple"


def test_a_query_with_no_words_is_an_error(tmp_path):
    with pytest.raises(ToolError, match="no words"):
        document_search(tmp_path)(" ?! ")


def test_only_the_folder_s_own_documents_are_searched(tmp_path):
    (folder := tmp_path / "docs").mkdir()
    for path in ("outside.txt", "docs/.env", "docs/shop.db", "docs/a.md", "docs/b.txt"):
        (tmp_path / path).write_text("apple")
    (folder / "link.md").symlink_to("../outside.txt")
    (folder / "image.md").write_bytes(b"apple\0\0\1")
    os.mkfifo(folder / "pipe.md")
    assert document_search(folder)("apple") == "a.md:1\napple\n\nb.txt:1\napple"
    assert document_search(folder, glob="*.md")("apple") == "a.md:1\napple"


def test_searches_run_side_by_side(tmp_path):
    for n in range(20):
        (tmp_path / f"{n}.txt").write_text(f"word{n}")
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(document_search(tmp_path), [f"word{n}" for n in range(20)]))
    assert found == [f"{n}.txt:1\nword{n}" for n in range(20)]


def test_a_search_that_could_return_nothing_is_refused(tmp_path):
    with pytest.raises(SurefootError, match="1 or more"):
        document_search(tmp_path, results=0)
