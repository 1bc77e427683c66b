import io
import locale
import sys

import pytest
from harness import WINDOWS

from ctxkeep.client import Client
from ctxkeep.common.errors import BadInput
from ctxkeep.common.output.decoder import OutputDecoder, code_pages

CHINESE = "系统找不到指定的文件，请检查路径。\n"


class Texts(list):
    def write(self, text, *, last=False):
        self.append(text)


def decoded(data, code_pages=(), piece=65_537):
    texts = Texts()
    decoder = OutputDecoder(texts, code_pages)
    for start in range(0, len(data), piece):
        decoder.add(data[start : start + piece])
    decoder.finish()
    return "".join(texts)


def printed(ctx, project, data):
    (project / "data").write_bytes(data)
    code = "import sys; sys.stdout.buffer.write(open('data', 'rb').read())"
    return ctx.exec([sys.executable, "-c", code]).text.removesuffix("[exit code: 0]")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32", "gbk"])
def test_a_command_is_read_in_its_encoding(project, encoding):
    text = f"Error 2: {CHINESE}"
    with Client(output_encoding="gbk" if encoding == "gbk" else "") as ctx:
        assert printed(ctx, project, text.replace("\n", "\r\n").encode(encoding)) == text


def test_a_command_loses_no_row_error_or_separator(ctx, project):
    assert printed(ctx, project, b"id,name\r1,ann\r2,bob\r") == "id,name\n1,ann\n2,bob\n"
    assert printed(ctx, project, b"error: no disk\rcopied 9%\n") == "error: no disk\ncopied 9%\n"
    assert printed(ctx, project, b"12\x0134\x015") == "12␁34␁5\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gbk"])
def test_characters_survive_the_ends_of_batches(encoding):
    text = f"id {CHINESE}" * 40_000
    assert decoded(text.encode(encoding), ["gbk"]) == text


def test_utf_8_after_batches_of_ascii_is_read():
    text = "routine line\n" * 100_000 + CHINESE
    assert decoded(text.encode()) == text


@pytest.mark.parametrize(
    "data",
    [
        b"\x1b[31merror\x1b[0m\0" * 9,
        b"a\0bb\0ccc\0",
        b"\x1b[1m\xe2\x9c\x93\x1b[0m \xff",
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    ],
)
def test_odd_bytes_are_shown_as_utf_8(data):
    assert decoded(data) == data.decode(errors="backslashreplace")


def test_a_given_encoding_is_kept():
    assert decoded("café".encode("cp850"), ["cp850"]) == "café"


def test_output_ends_at_the_cap_between_characters(project):
    with Client(max_output_bytes=7) as ctx:
        assert printed(ctx, project, "中文字".encode()).startswith("中文\n[")


def test_utf_8_that_is_cut_anywhere_stays_utf_8():
    sound = f"12 {CHINESE}".encode()
    for cut in range(1, len(sound)):
        for data in (sound[:cut] + b"\n") * 3, sound[cut:] + sound:
            assert decoded(data) == data.decode(errors="backslashreplace")


@pytest.mark.skipif(WINDOWS, reason="Windows has a code page of its own")
@pytest.mark.parametrize(
    "data", ["café au lait\n".encode("latin-1"), CHINESE.encode() + CHINESE.encode("gbk")]
)
def test_bytes_that_cannot_be_read_are_escaped_and_the_setting_is_named(ctx, project, data):
    for text in printed(ctx, project, data), ctx.digest(io.BytesIO(data)).text:
        assert text.startswith(data.decode(errors="backslashreplace"))
        assert "output_encoding" in text
    assert "output_encoding" not in printed(ctx, project, rb"a real \xe9")


def test_the_systems_own_code_page_is_a_candidate(monkeypatch):
    monkeypatch.setattr(locale, "getencoding", lambda: "cp936")
    for encoding in "gbk", "utf-8":
        assert decoded(CHINESE.encode(encoding), code_pages("")) == CHINESE


def test_an_unknown_code_page_is_refused():
    with pytest.raises(BadInput, match=r"output_encoding.*gbk"):
        Client(output_encoding="klingon")
