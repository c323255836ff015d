import json

import pytest

from surefoot.errors import SurefootError
from surefoot.review.transcripts import Broken, read_transcripts, trace_of
from tests.review.chat import call, chat, say, user

RUN = chat(user("Café rate?"), call("rate", {"apy": 0.038}, pool="a"), call("pay", "Error: no"), say("6.8%"))
LINE = json.dumps(RUN, ensure_ascii=False)
CLEAN = trace_of(RUN).entries


def read(tmp_path, data):
    path = tmp_path / "runs.jsonl"
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return list(read_transcripts(path))


@pytest.mark.parametrize(
    ("data", "runs"),
    [
        (json.dumps(RUN, indent=2), 1),
        (json.dumps({"Messages": RUN}), 1),
        (json.dumps([RUN, {"messages": RUN}], indent=2), 2),
        (f"\ufeff{LINE}\r\n\r\n  \r\n\ufeff{LINE}\r\n", 2),
        (f"{LINE}\n{LINE}".encode("utf-16"), 2),
        ("\n".join(map(json.dumps, RUN)), 1),
    ],
    ids=["indented", "object", "list of runs", "marks and blank lines", "utf-16", "a message a line"],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, data, runs):
    traces = read(tmp_path, data)
    assert [trace.entries for trace in traces] == [CLEAN] * runs
    assert runs == 1 or [trace.id for trace in traces] == ["1", "2"]


def test_content_in_parts_reads_like_a_string():
    parts = [m | {"content": [{"type": "text", "text": m["content"]}] if m["content"] else []} for m in RUN]
    assert trace_of(parts).entries == CLEAN


def test_anthropic_messages_read_like_chat_messages():
    def used(name, result, **arguments):
        return [
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "t", "name": name, "input": arguments}],
            },
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": result}]},
        ]

    run = chat(
        user("Café rate?"), used("rate", '{"apy": 0.038}', pool="a"), used("pay", "Error: no"), say("6.8%")
    )
    assert trace_of(run).entries == CLEAN
    run[2]["content"][0]["is_error"] = True
    assert not trace_of(run).calls[0].ok


def test_responses_items_read_like_chat_messages():
    def used(name, output, arguments):
        return [
            {"type": "function_call", "call_id": "c", "name": name, "arguments": arguments},
            {"type": "function_call_output", "call_id": "c", "output": output},
        ]

    calls = used("rate", '{"apy": 0.038}', '{"pool": "a"}') + used("pay", "Error: no", "")
    assert trace_of(chat(user("Café rate?"), calls, say("6.8%"))).entries == CLEAN


@pytest.mark.parametrize(("ids", "results"), [("ab", ["second", "first"]), ("aa", ["first", "second"])])
def test_parallel_results_are_paired_by_id_and_then_by_position(ids, results):
    asked = [{"id": id, "function": {"name": "get", "arguments": "{}"}} for id in ids]
    answers = [
        {"role": "tool", "tool_call_id": i, "content": t}
        for i, t in zip(ids[::-1], ("first", "second"), strict=True)
    ]
    assert [
        call.text for call in trace_of([{"role": "assistant", "tool_calls": asked}, *answers]).calls
    ] == results


@pytest.mark.parametrize(
    "bad",
    [
        LINE[:40].encode(),
        b"7",
        b"[1]",
        b'{"id": 3}',
        b"[" * 100_000,
        LINE.encode("latin-1"),
        b'[{"role": "ai", "tool_calls": [3]}]',
    ],
    ids=["cut", "number", "no role", "no messages", "deep", "latin-1", "nameless call"],
)
def test_a_broken_line_is_named_and_the_rest_are_read(tmp_path, bad):
    named = json.dumps({"id": "last", "messages": RUN}).encode()
    first, broken, last = read(tmp_path, b"\n".join([LINE.encode(), b"", bad, named]))
    assert (first.id, last.id) == ("1", "last")
    assert isinstance(broken, Broken)
    assert "line 3: " in broken.message


def test_a_broken_indented_file_is_one_fault(tmp_path):
    [broken] = read(tmp_path, json.dumps(RUN, indent=1).replace('"user"', "user"))
    assert "line 3: not valid JSON" in broken.message


def test_an_empty_file_is_refused(tmp_path):
    with pytest.raises(SurefootError, match="empty"):
        read(tmp_path, "\n")


def test_named_actions_replace_the_guess_from_verbs():
    assert [call.is_action for call in trace_of(RUN).calls] == [False, True]
    assert [call.is_action for call in trace_of(RUN, ["rate"]).calls] == [True, False]


def test_a_first_line_cut_down_to_its_bracket_spoils_no_other(tmp_path):
    broken, *rest = read(tmp_path, f"[\n{LINE}\n{LINE}\n")
    assert "line 1" in broken.message
    assert [trace.entries for trace in rest] == [CLEAN, CLEAN]
