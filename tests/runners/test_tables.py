from metaqa import Answer, Example
from metaqa.evaluation.metrics import score
from runners.tables import print_scores


def test_escape_characters_in_names_do_not_reach_the_terminal(capsys):
    example = Example("0", "red", "what?", (Answer("red", 0),), domain="mills\x1b[2J")
    print_scores("gold\x1b[2J.csv", score([example], {"0": "red"}))
    printed = capsys.readouterr().out
    assert "\x1b" not in printed and printed.count(r"\x1b[2J") == 2
