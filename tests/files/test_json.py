import json

import pytest

from tests.files.samples import items, outcomes, payloads, refusal

EXACT = r'{"a":12345678901234567.89,"b":1e400,"c":-0,"d":["\u0000",1.10]}'


@pytest.mark.parametrize(("content", "name"), [(f"[{EXACT}]", "a.json"), (EXACT, "a.jsonl")])
def test_values_keep_their_spelling(content, name):
    [item] = items(content, name)
    assert bytes(item.payload) == EXACT.encode()


def test_a_long_array_is_read_whole():
    objects = [{"n": n, "text": '"],{é' * (n % 7) ** 5} for n in range(60)]
    assert payloads(json.dumps(objects, indent=2), "a.json") == objects


def test_fields_are_found_in_each_object():
    first, second = items(
        '{"REFERENCE":17,"Priority":3,"Deadline":null,"n":1}\n{"key":"k","payload":[2]}', "a.jsonl"
    )
    assert (first.reference, first.priority, bytes(first.payload)) == ("17", "high", b'{"n":1}')
    assert (second.key, bytes(second.payload)) == ("k", b"[2]")


def test_a_bad_line_spoils_only_its_row():
    deep = '{"a":' + "[" * 64 + "]" * 64 + "}"
    content = f'{{"a":1}}\n\n{{"a":\n3\n{{"reference":[]}}\n{deep}\n{{"a":2}}\n'
    assert outcomes(content, "a.jsonl") == {
        1: None,
        3: "invalid_json",
        4: "invalid_json",
        5: "not_text",
        6: "payload_too_deep",
        7: None,
    }


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('[{"a":1},{"a":', "Row 2: the JSON is broken"),
        ('[{"a":1}', "not the end of the file"),
        ('[{"a":1} {"a":2}]', "a comma or ] must follow"),
        ('[{"a":1}]\n[{"a":2}]', "Keep to one array"),
        ('{"items":[{"a":1}]}', "not an array"),
        ('"text"', "must hold an array"),
    ],
)
def test_a_broken_array_is_refused(content, words):
    assert words in refusal(content, "a.json").detail
