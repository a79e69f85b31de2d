import json

import pytest

from metaqa.runs import fit
from runners import cli


@pytest.fixture
def metaqa(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder, checks its exit status and gives what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*argv, status=0):
        capsys.readouterr()
        found = cli.main([str(argument) for argument in argv])
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed

    return run


@pytest.fixture
def smoke(metaqa, tiny_model, tmp_path, monkeypatch):
    """A short run of the tiny model into `out`, with no plots. Gives its results or its error."""
    monkeypatch.setattr(fit, "plot_run", lambda *_: None)

    def run(command, *flags, out="run", status=0):
        common = ["--preset", "smoke", "--model", tiny_model, "--device", "cpu", "--out", out]
        printed = metaqa(command, *common, "--precision", "fp32", *flags, status=status)
        if status:
            return printed.err.splitlines()[-1]
        results = json.loads((tmp_path / out / "results.json").read_text("utf-8"))
        return results | {"stdout": printed.out, "stderr": printed.err}

    return run
