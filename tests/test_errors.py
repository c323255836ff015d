"""The line for a missing extra."""

import json

import pytest

from surefoot.errors import SurefootError, needs_extra

GIT = {"url": "https://example.com/surefoot.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}}


@pytest.mark.parametrize(
    ("source", "requirement"),
    [
        (GIT, "surefoot[mcp] @ git+https://example.com/surefoot.git@abc"),
        (GIT | {"url": "file:///clone"}, "surefoot[mcp] @ git+file://localhost/clone@abc"),
        ({"url": "file:///dist/s.whl", "archive_info": {}}, "surefoot[mcp] @ file:///dist/s.whl"),
        ({"url": "file:///clone", "dir_info": {"editable": True}}, ".[mcp]"),
        ({}, ".[mcp]"),
    ],
    ids=["git", "local git", "wheel", "editable", "unknown"],
)
def test_a_missing_extra_is_installed_from_where_surefoot_came(tmp_path, monkeypatch, source, requirement):
    (info := tmp_path / "surefoot-0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: surefoot\nVersion: 0\n")
    (info / "direct_url.json").write_text(json.dumps(source))
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(SurefootError) as raised, needs_extra("mcp", "This"):
        import absent_library  # noqa: F401
    assert str(raised.value).endswith(f'pip install "{requirement}"')
