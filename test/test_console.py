"""What the commands print is harmless on any terminal, in any encoding, and to a reader that has left."""

import errno
import io
import os
import re
import subprocess
import sys
from base64 import b64decode
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from twaa_uwb_localization.cli.main import COMMANDS, main
from twaa_uwb_localization.files.site import read_site

CODE, SPELLED = "\x1b]0;x\x07\x9b2J", r"\x1b]0;x\x07\x9b2J"
ANCHORS = np.array([[0, 0, 2.5], [7, 0, 2.5], [7, 5, 2.5], [0, 5, 2.5]])
LOCATE = "locate ranges.csv --site anchors.csv --method ls --out -"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_walk(anchor="A", tag="T0"):
    names, times = [anchor, "B", "C", "D"], np.arange(0, 40, 0.2)
    path = np.column_stack([3.5 + 3 * np.sin(0.33 * times), 2.5 + 2 * np.sin(0.47 * times), times * 0 + 1])
    tables = {
        "anchors.csv": ["id,x,y,z", *zip(names, *ANCHORS.T, strict=True)],
        "truth.csv": ["time,x,y,z", *zip(times, *path.T, strict=True)],
        "ranges.csv": ["time,tag,anchor,range"]
        + [
            (time, tag, name, np.linalg.norm(place - at))
            for time, place in zip(times, path, strict=True)
            for name, at in zip(names, ANCHORS, strict=True)
        ],
    }
    for name, (header, *rows) in tables.items():
        Path(name).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows), ""]), "utf-8")


def twaa_uwb(*words, stdout=subprocess.PIPE):
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    command = [sys.executable, "-m", "twaa_uwb_localization", *words]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True, env=buffered)


def in_cp1252(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "cp1252"))
    return written


@pytest.mark.parametrize("command", COMMANDS)
def test_help_prints_in_a_windows_code_page(command, monkeypatch):
    written = in_cp1252(monkeypatch)
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"usage: twaa-uwb {command}".encode() in written.getvalue()


def test_a_printed_table_is_utf8_as_a_file_is(monkeypatch):
    write_walk(tag="台車")
    written = in_cp1252(monkeypatch)
    assert main(LOCATE.split()) == 0
    assert written.getvalue().decode().count(",台車,") == 200


@pytest.mark.parametrize("command", [LOCATE, "locate --help"])
def test_a_closed_pipe_ends_a_command_quietly(command):
    write_walk()
    reader, writer = os.pipe()
    os.close(reader)
    done = twaa_uwb(*command.split(), stdout=writer)
    os.close(writer)
    assert done.returncode == 0 and not re.search("Error|pipe", done.stderr), done.stderr


@pytest.mark.parametrize(("number", "status"), [(errno.EPIPE, 0), (errno.EINVAL, 0), (errno.ENOSPC, 1)])
def test_a_reader_that_has_left_costs_no_file_but_a_full_disk_is_a_failure(number, status, monkeypatch):
    class Failing(io.TextIOWrapper):
        def write(self, text):
            raise OSError(number, os.strerror(number))

    write_walk()
    with Failing(io.FileIO("output", "w")) as stream:
        monkeypatch.setattr(sys, "stdout", stream)
        assert main(["survey", "ranges.csv", "--out", "site.yaml"]) == status
    assert status or Path("site.html").exists()


@pytest.mark.parametrize(
    "command",
    [
        "survey ranges.csv --out site.yaml",
        "calibrate ranges.csv --site anchors.csv --truth truth.csv --kind offsets --out kit.onnx",
        "evaluate ranges.csv --site anchors.csv --truth truth.csv --method ls",
        LOCATE,
    ],
)
def test_escape_codes_in_ids_are_spelled_out(command, capsys):
    write_walk(f"A{CODE}", f"T{CODE}")
    assert main(command.split()) == 0
    printed = capsys.readouterr().out
    assert SPELLED in printed and printed.replace("\n", "").isprintable()
    for page in Path().glob("*.html"):
        for figure in re.findall(r"base64,([^\"]+)", page.read_text("utf-8")):
            ElementTree.fromstring(b64decode(figure))


def test_a_site_surveyed_from_such_ids_locates_their_log(capsys):
    write_walk(f"A{CODE}")
    assert main(["survey", "ranges.csv", "--out", "site.yaml"]) == 0
    assert f"A{SPELLED}" in read_site(Path("site.yaml")).anchors
    capsys.readouterr()
    assert main(["evaluate", "ranges.csv", "--site", "site.yaml", "--method", "ls"]) == 0
    assert f"A{SPELLED}" in capsys.readouterr().out


def test_survey_refuses_an_id_that_no_site_can_hold(capsys):
    write_walk("A\N{ZERO WIDTH SPACE}1")
    assert main(["survey", "ranges.csv", "--out", "site.yaml"]) == 1
    assert r"A\u200b1" in capsys.readouterr().err and not Path("site.yaml").exists()


@pytest.mark.parametrize(
    "command",
    [
        f"locate {CODE} --out a.csv",  # an error
        f"locate a --out a.csv --{CODE}",  # the parser's
        f"survey ranges.csv --out {CODE}.yaml",  # a notice, and a result
    ],
)
def test_escape_codes_in_other_text_are_spelled_out(command):
    write_walk()
    Path(f"{CODE}.yaml").write_text("older")
    done = twaa_uwb(*command.split())
    assert SPELLED in done.stderr and (done.stdout + done.stderr).replace("\n", "").isprintable()
