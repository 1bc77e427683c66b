import random
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxkeep.common.text.decode import decode

CHINESE = "校验用户身份失败，请检查数据库连接。\n"
JAPANESE = "設定ファイル C:\\app\\設定.ini が見つかりません。\n"
KOREAN = "데이터베이스에 연결할 수 없습니다.\n"
RUSSIAN = "Не удалось подключиться к базе данных.\n"
TEXTS = [CHINESE, JAPANESE, KOREAN, RUSSIAN, "Le café a échoué.\n", "✓ passed\n", "plain words\n"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CHINESE, "gbk"),
        ("中文\n", "gbk"),
        ("無法連線到資料庫，請檢查網路設定。\n", "big5"),
        (JAPANESE, "shift_jis"),
        (JAPANESE, "euc_jp"),
        (KOREAN, "euc_kr"),
    ],
)
def test_east_asian_code_pages_are_read(text, encoding):
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("text", TEXTS)
def test_a_byte_order_mark_is_followed(text, encoding):
    assert decode((text * 3).encode(encoding)) == text * 3


@pytest.mark.parametrize(
    "form",
    [
        b"%s",
        b"\x1b[31m%s\x1b[0m",
        b"%s\0next",
        b"\x1b[1m%s\0\x1b[0m",
        b"%sraw \xff\n",
        b"bad \xff\xfe nul\0 ................................................ %s",
        b"\x1b[1m%s\x1b[0m caf\xe9\n",
        pytest.param(b"routine line\n" * 30_000 + b"%s", id="late"),
        b"# coding: gbk\n%s",
    ],
)
@pytest.mark.parametrize("text", TEXTS)
def test_utf_8_is_not_misread(text, form):
    data = form % text.encode()
    assert decode(data) == data.decode(errors="replace")


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters(exclude_categories=["Cc", "Cs", "Cf"])))
def test_any_sound_utf_8_comes_back(text):
    assert decode(text.encode()) == text


def test_a_damaged_byte_anywhere_spoils_only_its_character():
    for text in TEXTS:
        sound = (text * 5).encode()
        for at in range(len(sound)):
            data = sound[:at] + b"\xff" + sound[at + 1 :]
            assert decode(data) == data.decode(errors="replace")


def test_text_that_would_be_stored_as_garbage_is_refused():
    assert decode(RUSSIAN.encode("cp1251")) is None
    assert decode("no byte order mark".encode("utf-16-le")) is None


def test_binary_data_is_not_text():
    noise = random.Random(0).randbytes(5000)
    for data in noise, zlib.compress(noise), bytes(4096), b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + noise:
        assert decode(data) is None


def test_stray_bytes_do_not_make_utf_8_japanese():
    data = b"bad \xff\xfe " + "中".encode()
    assert decode(data) == "bad \ufffd\ufffd 中"
