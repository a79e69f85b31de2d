import json

from matplotlib.image import imread

from metaqa.runs.plots import ADVERSARY, answer_lengths, curves, plot_run

LOG = [
    {"step": 0, "val_f1": 10.0, "val_em": 5.0},
    {"step": 1, "loss": 3.0, "discriminator_accuracy": 0.6, "discriminator_chance": 0.5},
    {"step": 2, "loss": 2.0, "discriminator_accuracy": 0.7, "discriminator_chance": 0.5},
]


def test_a_run_gets_a_picture_of_each_thing_it_logged(tmp_path):
    (tmp_path / "metrics.jsonl").write_text("".join(json.dumps(line) + "\n" for line in LOG))
    plot_run(tmp_path, ["the mill", ""], ["mill", "a dry well"])
    pictures = sorted((tmp_path / "plots").iterdir())
    assert [p.stem for p in pictures] == ["adversary", "answer-lengths", "loss", "validation"]
    assert all(imread(picture).std() > 0 for picture in pictures)


def test_nothing_is_drawn_from_nothing(tmp_path):
    plot_run(tmp_path, [], [])
    assert not list(tmp_path.iterdir())


def test_accuracy_is_drawn_against_chance():
    (axes,) = curves({"arm": [LOG]}, ADVERSARY, "step").axes
    drawn = {line.get_label(): list(line.get_ydata()) for line in axes.lines}
    assert drawn == {"arm": [0.6, 0.7], "chance": [0.5, 0.5]}


def test_answer_lengths_give_the_share_of_long_answers():
    (legend,) = answer_lengths({"arm": [1, 6, 7, 40]}, [1, 2]).legends
    labels = {text.get_text() for text in legend.get_texts()}
    assert labels == {"arm (50.0%)", "gold (0.0%)"}
