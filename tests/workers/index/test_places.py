"""A search's few places go to the passages that answer it, and JSON is read by the record."""

import json
import random

import pytest
from harness import cli, pages

WORDS = [a + b + c for a in "bdfklmnprs" for b in "aeiou" for c in "lmnrst"]


def prose(seed, lines):
    rng = random.Random(seed)
    return [" ".join(rng.choices(WORDS, k=10)) for _ in range(lines)]


@pytest.mark.parametrize("query", ["timeout", "timeouts", "gateway timeout", "check --timeout"])
def test_a_word_of_the_command_leads_to_the_line_that_has_it_too(ctx, query):
    lines = prose(0, 2000)
    lines[1200] += " the check of the gateway hit a --timeout"
    ctx.digest("\n".join(lines), command="gateway check --timeout 5")
    assert "hit a --timeout" in ctx.search(query)[0].text


def test_output_is_still_found_by_its_command_alone(ctx):
    ref = ctx.digest("\n".join(prose(0, 200)), command="terraform plan").ref
    assert ctx.search("terraform")[0].ref == ref


@pytest.mark.parametrize("gutter", ["", "{:6}\t"])
def test_a_passage_that_was_indexed_and_printed_is_one_hit(ctx, gutter):
    lines = ["# Guide", *prose(1, 60), "## Money", *prose(2, 3), "The ledger rounds half to even."]
    lines += prose(3, 60)
    indexed = ctx.index("\n".join(lines), title="guide.md").ref
    printed = "\n".join(gutter.format(n) + line for n, line in enumerate(lines, 1))
    ctx.digest(printed, command="cat guide.md")
    for query in "ledger", "how does the ledger round?":
        assert [hit.ref for hit in ctx.search(query) if "ledger" in hit.text] == [indexed]


def test_a_log_is_not_hidden_by_a_document_that_quotes_one_of_its_lines(ctx):
    line = "the ledger is locked by another writer"
    ctx.index("\n".join([*prose(1, 9), line, *prose(2, 9)]), title="runbook")
    ctx.digest("\n".join([*prose(3, 90), line, *prose(4, 90)]), command="./serve")
    assert sum(line in hit.text for hit in ctx.search(line)) == 2


def test_a_search_that_finds_nothing_names_the_way_to_other_projects(home, ctx, tmp_path):
    ctx.index("The quokka rounds half to even.", project=tmp_path)
    assert "--all" in cli("search", "quokka").stdout
    assert "half to even" in cli("search", "quokka", "--all").stdout


def records(count):
    return [
        {
            "id": n,
            "notes": prose(n, 12),
            "tags": [{"tag": '},{"'}],
            "state": "lost" if n % 150 == 7 else "paid",
        }
        for n in range(count)
    ]


@pytest.mark.parametrize("count", [600, 4000])
@pytest.mark.parametrize("wrap", [lambda items: items, lambda items: {"total": 1, "items": items}])
def test_one_line_of_json_is_grepped_a_record_at_a_time(ctx, count, wrap):
    items = records(count)
    ref = ctx.digest(text := json.dumps(wrap(items))).ref
    found = list(pages(ctx, ref, grep='"lost"'))
    rows = [
        row.removeprefix("1:…[offset ").split("] ", 1) for p in found for row in p.text.split("\n")
    ]
    assert [json.loads(record) for _, record in rows] == items[7::150]
    assert all(text.startswith(record, int(offset)) for offset, record in rows)
    assert found[0].matches == len(rows)


def test_pages_of_one_line_of_json_end_with_records_and_make_up_the_text(ctx):
    ref = ctx.digest(text := json.dumps(records(100))).ref
    first, *middle, last = [page.text for page in pages(ctx, ref)]
    assert "".join([first, *middle, last]) == text
    assert all("state" in json.loads(f"[{page[1:]}]")[-1] for page in [first, *middle])
