"""The converter of the public recordings, on clones made here."""

import subprocess
import sys
from pathlib import Path

import pytest
from convert.clones import Clone, CloneError

ROOT = Path(__file__).parents[1]


def git(folder, *args):
    command = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.org", *args]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def test_a_file_is_read_at_its_commit_and_the_clone_is_left_alone(tmp_path):
    git(tmp_path, "init", "walks")
    log, commits = tmp_path / "walks/log.txt", []
    for text in ("whole", "cut"):
        log.write_text(text)
        git(log.parent, "add", ".")
        git(log.parent, "commit", "--no-gpg-sign", "-m", text)
        commits.append(git(log.parent, "rev-parse", "HEAD"))

    clone = Clone(tmp_path, "lab/walks", commits[0])
    assert clone.open("log.txt").read() == b"whole"
    assert log.read_text() == "cut"
    with pytest.raises(CloneError, match=r"cannot read other\.txt"):
        clone.open("other.txt")


def test_each_missing_or_shallow_clone_is_named_and_credited_in_the_manual(tmp_path):
    git(tmp_path, "init", "gpslam")
    command = [sys.executable, ROOT / "benchmarks/convert", tmp_path, tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True)

    assert done.returncode == 1
    assert f"{tmp_path / 'gpslam'} must be a full clone of https://github.com/gtrll/gpslam" in done.stderr
    urls = [line.split()[2] for line in done.stderr.splitlines() if line.startswith("git clone ")]
    assert len(urls) == 19
    manual = (ROOT / "docs/benchmarks.md").read_text()
    assert [url for url in urls if f"({url})" not in manual] == []
    assert not (tmp_path / "out").exists()
