import pytest

from twaa_uwb_localization.cli.main import main


@pytest.fixture
def command(tmp_path):
    def run(*words, out="out.csv"):
        assert main([*map(str, words), "--out", str(tmp_path / out)]) == 0
        return tmp_path / out

    return run


@pytest.fixture
def evaluate(command, capsys):
    def run(*words):
        command("evaluate", *words, out="report.html")
        return capsys.readouterr().out

    return run
