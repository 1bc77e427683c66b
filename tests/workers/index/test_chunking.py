from hypothesis import given
from hypothesis import strategies as st

from ctxkeep.workers.index.store.chunking import MarkdownChunker, plain


def outline(text):
    return [
        (chunk.heading, text[chunk.start : chunk.end]) for chunk in MarkdownChunker().chunks(text)
    ]


def test_headings_give_titles():
    text = "intro\n# Guide\n## Setup ##\none\n### C#\ntwo\n\nUse\n---\nthree\n"
    assert outline(text) == [
        ("", "intro\n"),
        ("Guide > Setup", "# Guide\n## Setup ##\none\n"),
        ("Guide > Setup > C#", "### C#\ntwo\n\n"),
        ("Guide > Use", "Use\n---\nthree\n"),
    ]


def test_comments_in_fences_and_front_matter_are_no_headings():
    text = "---\ntitle: x\n---\n````sh\n# comment\n```\n# still code\n````\n#hashtag\n"
    assert outline(text) == [("", text)]


def test_logs_and_one_line_json_are_cut_near_the_target():
    log = "".join(f"line {n} of a log without blank lines\n" for n in range(500))
    for text, ending in (log, "\n"), ("[" + '{"id":1,"name":"x"},' * 900, "},"):
        chunks = plain(text)[:-1]
        assert all(1100 <= chunk.end - chunk.start <= 1300 for chunk in chunks)
        assert {text[: chunk.end].endswith(ending) for chunk in chunks} == {True}


lines = st.builds(
    lambda word, n: word * n + "\n", st.sampled_from(["ab ", "字", "x. "]), st.integers(0, 500)
)
fences = st.lists(lines, max_size=6).map(lambda body: f"```\n{''.join(body)}```\n")
blocks = st.lists(lines | fences | st.sampled_from(["\n", "# One\n", "## Two\n"]), max_size=25)


@given(blocks)
def test_chunks_tile_the_text_and_respect_fences(blocks):
    text = "".join(blocks)
    chunks = MarkdownChunker().chunks(text)
    assert "".join(text[chunk.start : chunk.end] for chunk in chunks) == text
    assert all(0 < chunk.end - chunk.start <= 1600 for chunk in chunks)
    start = 0
    for block in blocks:
        cuts = [chunk.start for chunk in chunks if start < chunk.start < start + len(block) - 1]
        if block.startswith("```"):
            assert not cuts if len(block) <= 1600 else all(text[cut - 1] == "\n" for cut in cuts)
        start += len(block)


def test_headings_and_fences_carry_over_to_the_next_part():
    chunker = MarkdownChunker()
    chunker.chunks("# Guide\n\n## Setup\n\n```\ncode\n")
    later = chunker.chunks("# a comment\n```\n\n## Use\n\ntext\n")
    assert [chunk.heading for chunk in later] == ["Guide > Setup", "Guide > Use"]
