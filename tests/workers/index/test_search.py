"""Indexing documents, and what search finds first."""

import random
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ctxkeep
from ctxkeep import Client


def titles(hits):
    return [hit.title for hit in hits]


def prose(seed, words=200):
    rng = random.Random(seed)
    return " ".join("".join(rng.choices("bcdfghjklmnpqrstvwxz", k=6)) for _ in range(words))


def test_a_hit_has_its_title_ref_and_line(ctx):
    stored = ctx.index("# Guide\n\nIntro.\n\n## Setup\n\nRun the installer.\n", title="Guide")
    (hit,) = ctx.search("installer")
    assert (stored.chunks, hit.title, hit.ref, hit.line) == (2, "Guide > Setup", stored.ref, 5)
    assert [hit.text[start:end] for start, end in hit.matches] == ["installer"]


def test_the_same_title_replaces_and_no_title_never_does(ctx):
    old = ctx.index("the walrus edition", title="Notes")
    ctx.search("walrus")
    ctx.index("the narwhal edition", title="Notes")
    ctx.index("an untitled edition")
    ctx.index("another untitled edition, at some length")
    assert ctx.search("walrus") == []
    assert len(ctx.search("edition", limit=10)) == 3
    with pytest.raises(ctxkeep.NotFound, match="indexed again"):
        ctx.read(old.ref)


@pytest.mark.parametrize("query", ["用户身份", "身份", "份", "败", "为什么用户身份校验会失败？"])
def test_chinese_down_to_one_character(ctx, query):
    ctx.index("校验用户身份失败", title="right")
    ctx.index("数据库连接成功", title="wrong")
    assert titles(ctx.search(query)) == ["right"]


LITERALS = ["node-07", "a::b", "C++", "->", "*", '"', "NOT NULL", "100%", "go test", "UserName"]
LITERALS += ["NEAR(x y)", "title:z", "^q", "'; DROP", "_w_", "\\"]


def test_a_query_is_never_syntax_and_the_exact_text_wins(ctx):
    for n, literal in enumerate(LITERALS):
        text = "getUserName" if literal == "UserName" else literal
        ctx.index(f"{prose(n, 30)} {text} {prose(-n, 30)}", title=str(n))
    ctx.index("07 node b a C null not 100 test go name user y x near z title q drop w", title="x")
    for n, literal in enumerate(LITERALS):
        hit = ctx.search(literal)[0]
        assert (hit.title, literal in hit.text) == (str(n), True)


@pytest.mark.parametrize(
    "query",
    [
        "connecting",
        "user names",
        "get_user_name",
        "retryCount",
        "handlers",
        "who can close the socket?",
    ],
)
def test_stems_and_parts_of_identifiers_match(ctx, query):
    ctx.index(
        "connected: getUserName() retry_count src/http/handler.py closes sockets", title="code"
    )
    ctx.index("the cat can sit", title="other")
    assert titles(ctx.search(query)) == ["code"]


def test_exact_then_all_terms_then_any(ctx):
    ctx.index(f"{prose(1)} connection refused", title="exact")
    ctx.index(f"refused {prose(2, 50)} connection", title="all")
    ctx.index("refused refused refused", title="any")
    assert titles(ctx.search("Connection Refused")) == ["exact", "all", "any"]


def test_a_term_inside_a_word_counts_towards_all(ctx):
    ctx.index(f"xmalloc {prose(1, 50)} failed", title="all")
    ctx.index("failed failed", title="any")
    assert titles(ctx.search("failed malloc")) == ["all", "any"]


def test_titles_outweigh_bodies(ctx):
    ctx.index(prose(1, 20), title="deployment")
    ctx.index(f"deployment {prose(2, 19)}", title="body")
    assert titles(ctx.search("deployment")) == ["deployment", "body"]


def test_repeats_leave_room_and_the_newer_wins(ctx):
    ctx.index(f"{prose(1, 150)}\nconnection refused by the proxy", title="different")
    noise = "".join(f"attempt {n}: connection refused, retrying\n" for n in range(5000))
    ctx.index(noise, title="noise")
    assert sorted(titles(ctx.search("connection refused"))) == ["different", "noise", "noise"]
    for title in "older", "newer":
        ctx.index("the same words", title=title)
    assert titles(ctx.search("same words")) == ["newer", "older"]


def test_the_snippet_answers_and_full_gives_the_chunk(ctx):
    filler = "The weather was discussed at length. " * 15
    text = f"{filler}The bridge was opened in 1932 by the mayor. {filler}"
    ctx.index(text)
    (hit,) = ctx.search("When did the bridge open?")
    assert "opened in 1932" in hit.text
    assert 300 < len(hit.text) <= 450
    assert ctx.search("bridge", full=True)[0].text == text


def test_projects_are_apart_unless_the_scope_is_all(ctx, tmp_path):
    (other := tmp_path / "b").mkdir()
    word = f"ALPHA9{tmp_path.name}"
    ref = ctx.index(word, title="Notes").ref
    ctx.index("beta", title="Notes", project=other)
    assert ctx.search(word, project=other) == []
    assert ref not in [source.ref for source in ctx.sources(project=other)]
    for reach in ctx.read, ctx.forget:
        with pytest.raises(ctxkeep.NotFound, match="no ref"):
            reach(ref, project=other)
    assert ctx.read(ref).text == word
    with Client(other, scope="all") as everywhere:
        assert everywhere.search(word)[0].ref == ref


def test_a_repository_is_one_project(ctx, project):
    for name in ".git/objects", "src":
        (project / name).mkdir(parents=True)
    (project / ".git/HEAD").write_text("ref: refs/heads/main\n")
    ctx.index("shared by the repository", project=project / "src")
    assert ctx.search("repository")


@pytest.mark.parametrize("stored", ["NFC", "NFD"])
@pytest.mark.parametrize("asked", ["NFC", "NFD"])
def test_any_normal_form_or_width_finds_any_other(ctx, stored, asked):
    text = unicodedata.normalize(
        stored, f"{prose(1, 90)}\n회의록을 ガイド ＯＡＵＴＨ２ ｶﾞｽ café, x\n"
    )
    ref = ctx.index(text).ref
    assert ctx.read(ref).text == text
    for word, found in (
        ("회의록", "회의록"),
        ("ガイド", "ガイド"),
        ("auth2", "ＡＵＴＨ２"),
        ("ガス", "ｶﾞｽ"),
        ("ＣＡＦÉ", "café"),
    ):
        (hit,) = ctx.search(query := unicodedata.normalize(asked, word))
        assert [hit.text[a:b] for a, b in hit.matches] == [unicodedata.normalize(stored, found)]
        assert "\n2:" in ctx.read(ref, grep=query.lower()).text
    assert "\n2:" in ctx.read(ref, grep=unicodedata.normalize(asked, r"회의.을 \S+ OAUTH\d")).text
    assert ctx.search(unicodedata.normalize(asked, "oauth2 회의록"))


def test_half_an_emoji_is_stored_as_a_replacement(ctx):
    assert ctx.read(ctx.index("a\ud83d b", title="t\ud83d").ref).text == "a� b"
    assert titles(ctx.search("a\ud83d")) == ["t�"]


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda ctx: ctx.search(" "), "query is empty"),
        (lambda ctx: ctx.search("x" * 10_001), "10,000"),
        (lambda ctx: ctx.search("x", limit=0), "limit"),
        (lambda ctx: ctx.index("\n"), "text is empty"),
        (lambda ctx: ctx.index(b"bytes"), "text must be a string"),
    ],
)
def test_bad_arguments_are_named(ctx, call, named):
    with pytest.raises(ctxkeep.BadInput, match=named):
        call(ctx)


@pytest.mark.parametrize("markdown", [True, False])
def test_every_substring_is_found_where_its_hit_says(ctx, markdown):
    rng = random.Random(1)
    alphabet = 'abcdeXYZ019    \n\n#`-_."*ßİςΣé用户身份한😀'
    text = "".join(rng.choices(alphabet, k=100_000))
    ref = ctx.index(text, markdown=markdown).ref
    lines = text.split("\n")
    block_end = text.rfind("\n", 0, 32_768) + 1

    @settings(max_examples=150)
    @given(
        st.integers(0, len(text) - 1) | st.integers(block_end - 40, block_end),
        st.integers(1, 40) | st.integers(1, 3000),
        st.sampled_from([str, str.upper, str.lower]),
    )
    def check(start, length, case):
        if needle := text[start : start + length].strip():
            hit = ctx.search(case(needle), full=True)[0]
            assert hit.ref == ref
            assert needle.casefold() in f"{hit.title}\n{hit.text}".casefold()
            assert hit.text.split("\n")[0] in lines[hit.line - 1]

    check()


def test_a_long_needle_with_a_common_start_is_found_across_blocks(ctx):
    path = "/home/builder/project/src/module/file"
    text = "".join(f"{path}{n:07}x" for n in range(30_000))
    ctx.index(text, markdown=False)
    for block in range(1, 40, 3):
        start = text.rfind(path, 0, 32_768 * block + len(path) - 1)
        needle = text[start + 1 : start + len(path) + 7]
        assert needle in ctx.search(needle)[0].text


def test_substrings_are_found_in_sealed_bands_and_not_after_erasing(home, ctx):
    rng = random.Random(2)
    texts = [rng.randbytes(700_000).hex() for _ in range(5)]
    refs = [ctx.index(text, markdown=False).ref for text in texts]
    ctx.forget(refs[1])
    for ref, text in zip(refs, texts, strict=True):
        for start in rng.sample(range(len(text) - 20), 5):
            found = [hit.ref for hit in ctx.search(text[start : start + 20])]
            assert found == ([] if ref == refs[1] else [ref])
