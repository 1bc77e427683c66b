"""The installer, its check in `doctor`, and the files that the bundle needs."""

import io
import json
import re
import sys
from pathlib import Path

import msgspec
import pytest
from dsh_host import program
from harness import cli, cli_json, posix
from hypothesis import given
from hypothesis import strategies as st
from isolation import Isolation
from ruamel.yaml import YAML

import ctxkeep
from ctxkeep.common.settings import Settings, override
from ctxkeep.dsh import patches
from ctxkeep.dsh.install import installations
from ctxkeep.dsh.profile import BUNDLE, Profile
from ctxkeep.dsh.row import row_settings
from ctxkeep.plugin import contract

NAMES = "sdk", "web", "headless", "acp", "sdk-minimal"
OURS = "- id: ctxkeep\n  config:\n    mode: release\n"
THEIRS = """# my rows
- id: llm-deepseek   # the model
  config:
    apiKey: !!js process.env.MY_KEY
    note: |
      - id: ctxkeep

# last
- {id: tool-web, disabled: true}
"""


@pytest.fixture
def profile(tmp_path, monkeypatch):
    monkeypatch.setenv("DSH_HOME", str(tmp_path / "dsh"))
    return Profile("sdk")


def files(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def install(*options):
    return cli("dsh", "install", "--profile", "sdk", *options)


def test_the_bundle_is_up_to_date():
    written = (contract.SHARED / "contract.json").read_text(encoding="utf-8")
    assert written == contract.render(), "run `python -m ctxkeep.plugin.contract`"
    manifest = json.loads((BUNDLE / "package.json").read_bytes())
    assert manifest["version"] == ctxkeep.__version__
    assert "dependencies" not in manifest


def test_install_is_safe_to_repeat_and_uninstall_undoes_it(profile):
    assert install().returncode == 0
    assert profile.patch.read_text() == OURS
    assert (profile.path / "node_modules/ctxkeep-dsh/python.txt").read_text() == sys.executable
    assert cli("dsh", "uninstall", "--profile", "sdk").stdout == "Removed from sdk.\n"
    assert profile.patch.read_text() == "[]\n"

    profile.patch.write_text(THEIRS)
    before = files(profile.path)
    install("--language", "zh")
    assert profile.patch.read_text() == THEIRS + OURS + "    language: zh\n"
    profile.patch.write_text(edited := profile.patch.read_text().replace("release", "auto # mine"))
    installed = files(profile.path)
    install()
    assert profile.patch.read_text() == edited
    assert files(profile.path) == installed

    assert profile.uninstall()
    assert files(profile.path) == before
    assert not profile.uninstall()


def test_a_new_profile_is_what_the_host_would_make(profile, tmp_path, monkeypatch):
    theirs = tmp_path / "theirs"
    with Isolation(tmp_path) as isolation:
        isolation.env |= {"DSH_HOME": str(theirs), "DSH_TELEMETRY_DISABLED": "1"}
        for name in NAMES:
            isolation.run(*program(), "--profile", name, "--dump-default-config")
    for name in NAMES:
        (ours := Profile(name)).install()
        ours.uninstall()
        for file in "package.json", "pnpm-workspace.yaml":
            assert (ours.path / file).read_text() == (theirs / "profiles" / name / file).read_text()

    monkeypatch.setenv("DSH_HOME", str(theirs))
    before = files(theirs)
    (made_by_the_host := Profile("sdk")).install()
    made_by_the_host.uninstall()
    assert files(theirs) == before


def test_only_the_app_makes_the_desktop_profile(profile):
    run = cli("dsh", "install", "--profile", "desktop")
    assert (run.returncode, "start it once" in run.stderr) == (1, True)
    assert not profile.path.parent.exists()
    profile.install()
    profile.uninstall()
    profile.path.rename(profile.path.with_name("desktop"))
    assert cli("dsh", "install", "--profile", "desktop").returncode == 0
    assert installations() == [("profile desktop", "", "")]


@pytest.mark.parametrize(
    "patch",
    [
        None,
        "",
        "# only a comment",
        "# mine\n[] # none yet\n",
        "\ufeff# 中文\r\n---\r\n  - id: a   # why\r\n    x:   ~\r\n...\r\n# end\r\n",
        "[{id: a},   # why\n {id: b}]",
        "-\n  id: a # why\n",
    ],
)
def test_comments_stay_and_uninstall_gives_back_the_same_bytes(profile, patch):
    profile.path.mkdir(parents=True)
    profile.manifest.write_bytes(b'{\r\n\t"dsh": {"profile": {"bundles": ["x"]}}\r\n}')
    if patch is not None:
        profile.patch.write_bytes(patch.encode())
    before = files(profile.path), sorted(profile.path.iterdir())
    profile.install()
    profile.install()
    installed = profile.patch.read_bytes().decode()
    assert all(comment in installed for comment in re.findall("#[^\r\n]*", patch or ""))
    assert patches.row_config(installed) == {"mode": "release"}
    profile.patch.write_bytes(installed.replace("release", "auto").encode())
    assert profile.uninstall()
    assert (files(profile.path), sorted(profile.path.iterdir())) == before


def test_what_the_user_added_after_the_install_stays(profile):
    profile.install()
    later = "\n# the next row\n- id: later   # mine\n"
    profile.patch.write_text(OURS + later)
    profile.install("zh")
    assert patches.row_config(profile.patch.read_text()) == {"mode": "release", "language": "zh"}
    profile.uninstall()
    assert profile.patch.read_text() == later


@pytest.mark.parametrize(
    ("name", "text"),
    [("cordis.patch.yml", "- [oops"), ("cordis.patch.yml", "a: 1"), ("package.json", "[]")],
)
def test_a_file_that_cannot_be_read_is_named_and_nothing_is_written(profile, name, text):
    profile.path.mkdir(parents=True)
    (profile.path / name).write_text(text)
    run = install()
    assert run.returncode == 1
    assert run.stderr.startswith(f"ctxkeep: cannot use {profile.path / name}")
    assert files(profile.path) == {Path(name): text.encode()}


def test_a_profile_name_is_not_a_path(profile):
    assert "cannot be the name of a profile" in cli("dsh", "install", "--profile", "../x").stderr


@posix
def test_doctor_names_a_broken_install_and_its_remedy(profile, home):
    def check():
        return next(c for c in cli_json("doctor")["checks"] if c["name"] == "dsh")

    assert check()["state"] == "absent"
    profile.install()
    assert check()["state"] == "ok"
    copy = profile.path / "node_modules/ctxkeep-dsh"
    (copy / "python.txt").write_text("/no/such/python")
    assert check() == {
        "name": "dsh",
        "state": "failed",
        "detail": f"profile sdk: /no/such/python does not run ctxkeep {ctxkeep.__version__}",
        "remedy": "Run `ctxkeep dsh install --profile sdk`.",
    }
    (copy / "tools.js").unlink()
    assert "damaged" in profile.fault()[0]
    profile.install()
    profile.patch.write_text(OURS + "    dbPath: !!js process.env.X\n")
    assert profile.fault() is None
    profile.patch.write_text(OURS + "    baselineTools: many\n")
    assert "bad value 'many' for setting baselineTools" in profile.fault()[0]


def test_every_setting_can_be_given_in_the_row():
    class Row(Settings, rename="camel"):
        __annotations__ = Settings.__annotations__

    defaults = msgspec.structs.asdict(Settings())
    row = json.loads(msgspec.json.encode(Row(**defaults)))
    assert "screenerApiKeyEnv" in row
    assert list(row_settings(row)) == list(defaults)
    assert override(Settings(), row_settings(row)) == Settings()


_values = (
    st.text("ab:#- \n[中", max_size=6) | st.integers(0, 9) | st.lists(st.booleans(), max_size=2)
)
_rows = st.fixed_dictionaries(
    {"id": st.sampled_from(["a", "b", "ctxkeep"])},
    optional={
        "config": st.dictionaries(st.sampled_from(["mode", "language", "x"]), _values),
        "disabled": st.booleans(),
    },
)


@given(
    st.lists(_rows, max_size=4),
    st.sampled_from([None, True, False]),
    st.sampled_from([None, "|", '"']),
    st.booleans(),
)
def test_only_our_row_changes_in_any_layout(rows, flow, style, marked):
    yaml = YAML(typ="safe", pure=True)
    yaml.explicit_start = yaml.explicit_end = marked
    yaml.default_flow_style, yaml.default_style = flow, style
    yaml.dump(rows, stream := io.StringIO())
    text = "# kept\n" + stream.getvalue()
    others = [row for row in rows if row["id"] != "ctxkeep"]
    earlier = [row["config"] for row in rows if row["id"] == "ctxkeep" and "config" in row]

    after = patches.with_row(text, {"mode": "release"}, {"language": "zh"})
    assert after.startswith("# kept\n")
    assert [row for row in yaml.load(after) if row["id"] != "ctxkeep"] == others
    assert patches.row_config(after) == {"mode": "release", **[{}, *earlier][-1], "language": "zh"}
    assert patches.with_row(after, {"mode": "release"}, {"language": "zh"}) == after
    assert yaml.load(patches.without_row(after)) == others
