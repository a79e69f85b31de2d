"""Learning a reranker, and answering with it. A tiny random reader knows nothing of looks."""

import csv
import json
import random
import subprocess
import sys
from pathlib import Path

import pytest

import metaqa as library
from metaqa import Reader, UserError
from metaqa.data.layout import SAMPLE
from metaqa.errors import StoppedError
from metaqa.heads.reranking.words import WordIndex
from metaqa.storage import heads, shipped
from metaqa.store import Store
from metaqa.studies.report.results import read_results
from metaqa.tables.kinds import Kind
from metaqa.tables.training import episodes, forms
from metaqa.training.shortlists import ORIGINS
from tests import fields, tiny

PATTERNS = ["99-9", "9999", "9/99", "9.9", "99:99", "9-9-9", "99", "999/9"]
SMALL = {"rows": 16, "forms": 0, "field_tasks": 1}


def write_kind(folder, seed, rows=16):
    """Each field's values have one pattern, and lie among those of other patterns."""
    draw = random.Random(seed)
    patterns, sheet = draw.sample(PATTERNS, 4), [["document", "first", "second"]]
    (folder / "documents").mkdir(parents=True)
    for number in range(rows):
        values = ["".join(draw.choice("12345678") if c == "9" else c for c in p) for p in patterns]
        (folder / f"documents/{number}.txt").write_text(" said ".join(draw.sample(values, 4)))
        sheet.append([f"{number}.txt", *values[:2]])
    with (folder / "gold.csv").open("w", newline="") as file:
        csv.writer(file).writerows(sheet)
    (folder / "fields.toml").write_text('first = "which one?"\nsecond = "which other?"')
    return folder


@pytest.fixture(scope="module")
def kinds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    for seed, name in enumerate("abc"):
        write_kind(folder / name, seed)
    return folder


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    return write_kind(tmp_path_factory.mktemp("unseen") / "new", 9, rows=24)


@pytest.fixture(scope="module")
def train(tiny_model, kinds):
    def run(**settings):
        usual = {"algorithm": "reranker", "episodes": 150, "algorithm_settings": SMALL}
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("metaqa.runs.plots.plot_run", lambda *_: None)
            own = {"model": tiny_model, "device": "cpu", "precision": "fp32"} | usual | settings
            return library.meta_train(own.pop("train", kinds), **own)

    return run


@pytest.fixture(scope="module")
def run(train, tmp_path_factory):
    train(out=(folder := tmp_path_factory.mktemp("reranker") / "run"))
    return folder


def table_of(folder, rows=1, **options):
    labels = dict([*Kind("", folder).gold().items()][:rows])
    return library.extract(folder / "documents", folder / "fields.toml", labels, **options)


def cells(table):
    each = (cell for row in table.rows[8:] for cell in row.cells.values())
    return [(cell.shown, pytest.approx(cell.confidence, abs=0.02)) for cell in each]


def test_one_row_of_a_new_kind_teaches_more_than_it_does_the_baseline_or_the_head(
    run, train, unseen
):
    def f1(model, **settings):
        found = library.episodes(unseen, 1, model=model, episodes=3, **settings)
        return found["shots"]["1"]["f1"]

    baseline = train(algorithm="reranker-multitask")
    assert not any("like_" in name for name in baseline.models[0].heads.reranker.features)
    assert f1(run) > 15 + max(f1(baseline), f1(run, reranker="off"))


def test_off_gives_the_table_of_a_reader_with_no_reranker(run, unseen, tiny_model):
    plain = cells(table_of(unseen, model=tiny_model))
    assert cells(table_of(unseen, model=run, reranker="off")) == plain
    reranked = cells(table_of(unseen, model=run))
    assert cells(table_of(unseen, model=tiny_model, reranker=run)) == reranked != plain


@pytest.mark.parametrize("rows", [1, 4])
def test_saved_columns_keep_their_reranker_and_need_no_torch(
    run, unseen, tiny_model, tmp_path, rows
):
    table = table_of(
        unseen, rows, model=tiny_model, reranker=run, save=tmp_path / "saved", precision="fp32"
    )
    again = library.extract(unseen / "documents", model=tmp_path / "saved", precision="fp32")
    assert cells(again) == cells(table)
    Reader.load(tmp_path / "saved").export(tmp_path / "onnx", check=fields.field()[:2])
    program = f"""
import json, sys, metaqa
table = metaqa.extract({str(unseen / "documents")!r}, model={str(tmp_path / "onnx")!r})
assert "torch" not in sys.modules
print(json.dumps([(c.shown, c.confidence) for r in table.rows[8:] for c in r.cells.values()]))
"""
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert [*map(tuple, json.loads(printed.stdout))] == cells(table)


def test_a_pile_tells_which_words_of_one_row_are_too_common_to_be_private(run, tmp_path):
    texts = {str(n): f"said 12-{n} {name}" for n, name in enumerate(["mill", "river", "bridge"])}

    def held(count):
        folder, own = tmp_path / str(count), dict([*texts.items()][:count])
        own |= {f"copy {n}": texts["0"] for n in range(3)}
        library.extract(own, {"code": "which?"}, {"0": {"code": "12-0"}}, model=run, save=folder)
        [column] = heads.read_heads(folder / "heads.safetensors", None).columns
        return {
            w for w in ("said", "mill") if WordIndex.of(w).hashes[1] in column.head.profile.looks
        }

    assert (held(2), held(3)) == (set(), {"said"})


@pytest.mark.parametrize(("rows", "learns"), [(1, False), (4, False), (5, True)])
def test_a_few_rows_that_all_lack_the_field_do_not_empty_its_column(run, unseen, rows, learns):
    def shown(count):
        labels = {f"{number}.txt": {"first": "-"} for number in range(count)} or None
        table = library.extract(unseen / "documents", {"first": "which?"}, labels, model=run)
        return [row.cells["first"].values[:1] for row in table.rows if int(row.document[:-4]) > 5]

    def texts(count):
        return [value.text for values in shown(count) for value in values]

    assert texts(0) and (texts(rows) != texts(0)) == learns


def test_added_rows_join_a_saved_columns_profile(run, unseen, tmp_path):
    table_of(unseen, 4, model=run, save=tmp_path / "four")
    more = dict([*Kind("", unseen).gold().items()][4:6])
    library.extract(
        unseen / "documents", None, more, model=tmp_path / "four", save=tmp_path / "six"
    )
    columns = heads.read_heads(tmp_path / "six/heads.safetensors", None).columns
    assert [len(column.head.profile.places) for column in columns] == [6, 6]


def test_a_questions_head_is_reranked_too_and_other_questions_are_not(run, tiny_model, tmp_path):
    start, (*labels, asked), other = (
        Reader.load(run),
        fields.field(count=5),
        fields.tasks(2)["place"],
    )

    def answer(reader):
        found = reader.answer(question=asked.question, context=asked.context)
        return found.text, pytest.approx(found.confidence, abs=1e-4)

    adapted = start.adapt(labels)
    adapted.save(tmp_path / "adapted")
    assert answer(Reader.load(tmp_path / "adapted")) == answer(adapted)
    assert answer(adapted) != answer(start.adapt(labels, reranker="off"))
    assert list(adapted.answer_all(other)) == list(Reader.load(tiny_model).answer_all(other))


def test_a_stopped_run_goes_on_to_the_same_reranker(train, run, tmp_path):
    class Stop(library.Callback):
        def on_step(self, loop):
            if loop.step == 70:
                raise StoppedError("stopped")

    with pytest.raises(StoppedError):
        train(out=tmp_path / "run", checkpoint_every=50, callbacks=[Stop()])
    train(out=tmp_path / "run", checkpoint_every=50, resume=True)
    resumed, whole = (Path(f, "model/heads.safetensors") for f in (tmp_path / "run", run))
    assert resumed.read_bytes() == whole.read_bytes()


def test_field_tasks_give_columns_questions_and_forms(train):
    own = {"forms": 1, "field_tasks": 1}
    results = train(train=fields.tasks(), episodes=2, algorithm_settings=own).results
    names = [task["name"] for task in results["tasks"]]
    assert names == ["colour (fields)", "number (fields)", "place (fields)", "rule-made forms"]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"adversary": "cls"}, "takes no `adversary`"),
        ({"exclude_domains": ["d"]}, "it trains on a, b, c"),
        ({"algorithm_settings": SMALL | {"rows": 3}}, "no task has enough"),
    ],
)
def test_mistakes_in_a_run_are_named(train, settings, said):
    with pytest.raises(UserError, match=said):
        train(**settings)


def test_a_reranker_serves_its_own_reader_alone(run, unseen, tmp_path):
    other = tiny.save_model(tmp_path / "other", seed=1)
    with pytest.raises(UserError, match="fitted on other weights"):
        table_of(unseen, model=other, reranker=run)
    for name in ("multitask", "nowhere"):
        with pytest.raises(UserError, match="is no reranker for this reader"):
            table_of(unseen, model=other, reranker=name)


def test_a_study_holds_out_a_family_at_a_time(metaqa, tiny_model):
    for name, seed in (("a", 0), ("b", 1), ("c", 2)):
        write_kind(Path("kinds", name), seed)
    Path("kinds/b/kind.toml").write_text('family = "a"')
    Path("s.toml").write_text(f"""
        model = {json.dumps(str(tiny_model))}
        baseline = "learned"
        precision = "fp32"
        leave_one_out = true
        score = {{ splits = ["kinds"], shots = 1, pool = [1, 8] }}
        [arms.learned.train]
        command = "meta"
        algorithm = "reranker"
        train_splits = ["kinds"]
        episodes = 2
        algorithm_settings = {{ rows = 16 }}
    """)
    metaqa("study", "run", "s.toml", "--device", "cpu", "--out", "out", "--work", "work")
    pairs = set()
    for cell in read_results(Path("out")).results["learned"]:
        record = json.loads(Path("work", cell.stages["train"].run, "results.json").read_text())
        trained_on = "".join(task["name"] for task in record["tasks"])
        pairs.add((trained_on, "".join(cell.splits["kinds"].tables)))
    assert pairs == {("c", "ab"), ("ab", "c")}


def test_rules_relabel_a_real_field():
    tasks = [*episodes.kind_tasks(Kind("", SAMPLE / "documents/venues"), 36, Store())]
    own = [task for task in tasks if task.field.name == "caterer"]
    assert {task.origin for task in own} == {*ORIGINS} - {"form", "field", "passage"}
    values = {value for task in own for label in task.labels for value in label.values}
    assert {"Blue Door Kitchen", "Caterer: Blue Door Kitchen", "Blue", "Kitchen"} <= values
    [rare] = (task.labels for task in own if task.origin == "absent")
    assert sum(label.is_absent for label in rare) >= 0.8 * len(rare)


@pytest.mark.parametrize("seed", range(6))
def test_every_value_of_a_rule_made_form_is_on_its_page(seed):
    tasks = library.load_tasks(SAMPLE / "fields_val")
    made = [*forms.form_tasks(seed, tasks, Store())]
    assert made and all(label.can_teach for task in made for label in task.labels)


@pytest.mark.parametrize("folder", [shipped.RERANKERS, shipped.BASELINES])
def test_each_reranker_in_the_package_opens_and_has_a_card(folder):
    [path] = folder.glob("*.safetensors")
    reranker = shipped.shipped(folder, heads.reader_of(path)).reranker
    assert any("like_" in name for name in reranker.features) == (folder == shipped.RERANKERS)
    assert path.name in (shipped.RERANKERS / "README.md").read_text("utf-8")


def test_the_default_reader_learns_more_from_one_row_with_the_packages_reranker(real_reader):
    def f1(reranker):
        kind, own = SAMPLE / "documents", {"episodes": 1, "queries": 8, "reranker": reranker}
        return library.episodes(kind, 1, model=real_reader, **own)["shots"]["1"]["f1"]

    assert f1("auto") > f1("off") + 5
