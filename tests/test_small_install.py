"""An export fills tables and learns from corrections, with the package's own requirements alone."""

import json
import subprocess
import venv
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from metaqa import Reader
from tests.tables import pile


def required(distribution, found):
    """Every distribution that this one needs with no extra, by name."""
    for own in map(Requirement, distribution.requires or ()):
        if own.name not in found and (not own.marker or own.marker.evaluate({"extra": ""})):
            found[own.name] = metadata.distribution(own.name)
            required(found[own.name], found)
    return found


def test_an_export_works_in_an_environment_with_no_extra(site, tiny_model, tmp_path):
    venv.create(home := tmp_path / "venv", symlinks=True)
    [packages], [ours] = home.glob("lib/*/site-packages"), metadata.distributions(path=[str(site)])
    for own in (ours, *required(ours, {}).values()):
        for name in {file.parts[0] for file in own.files} - {"..", "__pycache__"}:
            if not (packages / name).exists():
                (packages / name).symlink_to(own.locate_file(name))
    assert not {"torch", "transformers"} & {path.name for path in packages.iterdir()}
    Reader.load(tiny_model).export(tmp_path / "export")
    pile.write(tmp_path / "pile", range(24))
    (tmp_path / "fields.toml").write_text('[colour]\nquestion = "which colour?"')
    lines = [f"{row['document']},{row['colour']}" for row in pile.rows(range(16))]
    (tmp_path / "labels.csv").write_text("\n".join(["document,colour", *lines]))

    def extract(*flags):
        command = [home / "bin/python", "-I", "-m", "metaqa", "extract", "--documents", "pile"]
        return subprocess.run(
            [*command, *map(str, flags)], cwd=tmp_path, capture_output=True, text=True
        )

    learn = ["--fields", "fields.toml", "--labels", "labels.csv", "--out", "table.xlsx"]
    assert "the `train` extra" in extract("--model", tiny_model, *learn).stderr
    done = extract("--model", "export", *learn, "--save", "columns")
    assert done.returncode == 0, done.stderr
    assert extract("--model", "columns", "--jobs", 2, "--out", "next.jsonl").returncode == 0
    rows = map(json.loads, Path(tmp_path, "next.jsonl").read_text().splitlines())
    found = [own[0]["value"] if (own := row["fields"]["colour"]) else "-" for row in rows]
    assert found == [row["colour"] for row in pile.rows(range(24))]
