"""Each field data set's own file format, as passages with the spans of their fields."""

import ast
import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from metaqa.data.alignment import align
from metaqa.data.matching import loose_matches
from metaqa.examples import Answer

_CLAUSE_WORDS = 150  # of the longest paragraph of a contract that serves as a passage


class Passage(NamedTuple):
    """A text, which is asked every field of its `group`. Those not in `fields` are absent."""

    group: str  # such as a product category or an intent
    text: str
    fields: dict[str, list[Answer]]  # an empty list: the field is there, but has no one span
    subject: str = ""  # for a question that names one


class Maker(NamedTuple):
    """How to read a data set, and how to word a question from its names."""

    read: Callable[[Sequence[Path]], Iterator[Passage]]
    question: str  # a template of {field}, {group} and {subject}


def _words(name: str) -> str:
    """`timeRange`, `time_range` and `Time Range` all give `time range`."""
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower().split())


def _lines(paths: Iterable[Path]) -> Iterator[Any]:
    return (json.loads(line) for path in paths for line in path.read_bytes().splitlines() if line)


def _from_pieces(
    group: str, pieces: Sequence[str], spans: Iterable[tuple[str, int, int]], between: str = " "
) -> Passage:
    """`spans` are a field's name, its first piece, and the piece after its last."""
    text = between.join(pieces)
    starts = [0, *accumulate(len(piece) + len(between) for piece in pieces)]
    fields = defaultdict(list)
    for name, first, after in spans:
        value = text[starts[first] : starts[after] - len(between)]
        fields[_words(name)].append(Answer(value.strip(), text.index(value.strip(), starts[first])))
    return Passage(_words(group), text, dict(fields))


def _products(paths: Sequence[Path]) -> Iterator[Passage]:
    for row in _lines(paths):
        fields = {}
        for name, values in row["target_scores"].items():
            if stated := [value for value in values if value != "n/a"]:
                found = (align(row["input"], value, None)[0] for value in stated)
                fields[_words(name)] = [answer for answer in found if answer]
        yield Passage(_words(row["category"]), row["input"], fields)


def _snips(paths: Sequence[Path]) -> Iterator[Passage]:
    for path in paths:
        # One file spells an emoji as two encoded surrogates; that request is left out.
        [(intent, requests)] = json.loads(path.read_text("utf-8", "replace")).items()
        for parts in (request["data"] for request in requests):
            spans = [(part["entity"], i, i + 1) for i, part in enumerate(parts) if "entity" in part]
            passage = _from_pieces(intent, [part["text"] for part in parts], spans, "")
            if "\ufffd" not in passage.text:
                yield passage


def _sgd(paths: Sequence[Path]) -> Iterator[Passage]:
    files = {path.name: json.loads(path.read_bytes()) for path in paths}
    described = {
        (service["service_name"], slot["name"]): _words(slot["description"]).removeprefix("the ")
        for service in files.pop("schema.json")
        for slot in service["slots"]
    }
    for turn in (t for dialogues in files.values() for d in dialogues for t in d["turns"]):
        for frame in turn["frames"]:
            service, text, fields = frame["service"], turn["utterance"], defaultdict(list)
            for slot in frame["slots"]:
                value = text[slot["start"] : slot["exclusive_end"]]
                fields[described[service, slot["slot"]]].append(Answer(value, slot["start"]))
            yield Passage(_words(service.partition("_")[0]), text, dict(fields))


def _crossner(paths: Sequence[Path]) -> Iterator[Passage]:
    for path in paths:
        for sentence in path.read_text("utf-8").strip().split("\n\n"):
            tokens, tags = zip(*(line.split("\t") for line in sentence.split("\n")), strict=True)
            spans: list[tuple[str, int, int]] = []
            for i, tag in enumerate(tags):
                if tag.startswith("B-"):
                    spans.append((tag[2:], i, i + 1))
                elif tag.startswith("I-") and spans:
                    spans[-1] = (*spans[-1][:2], i + 1)
            yield _from_pieces(path.parent.name, tokens, (s for s in spans if s[0] != "misc"))


def _fewrel(paths: Sequence[Path]) -> Iterator[Passage]:
    files = {path.name: json.loads(path.read_bytes()) for path in paths}
    for relation, rows in files["val_wiki.json"].items():
        name = files["pid2name.json"][relation][0]
        for row in rows:
            spans = [(name, places[0], places[-1] + 1) for places in row["t"][2]]
            subject = " ".join(row["tokens"][i] for i in row["h"][2][0])
            yield _from_pieces(name, row["tokens"], spans)._replace(subject=subject)


def _geneva(paths: Sequence[Path]) -> Iterator[Passage]:
    for row in _lines(paths):
        places = {each["id"]: (each["start"], each["end"]) for each in row["entity_mentions"]}
        events: dict[str, list[tuple[str, int, int]]] = defaultdict(list)
        for event in row["event_mentions"]:
            roles = [(each["role"], *places[each["entity_id"]]) for each in event["arguments"]]
            events[event["event_type"]] += roles
        yield from (_from_pieces(kind, row["tokens"], spans) for kind, spans in events.items())


def _phee(paths: Sequence[Path]) -> Iterator[Passage]:
    def roles(holder: dict[str, Any]) -> list[tuple[str, Any]]:
        return [(_words(key), part) for key, part in holder.items() if isinstance(part, dict)]

    for row in _lines(paths):
        fields: dict[str, list[Answer]] = defaultdict(list)
        for role, whole in (pair for e in row["annotations"][0]["events"] for pair in roles(e)):
            parts = [(f"{name} of the {role}", part) for name, part in roles(whole)]
            for name, part in [(role, whole), *parts]:
                mentions = zip(part["text"], part["start"], strict=True)
                found = (align(row["context"], t[0], s[0])[0] for t, s in mentions if len(t) == 1)
                fields[name] += filter(None, found)  # a mention in several pieces is no one span
        yield Passage("drug", row["context"], dict(fields))


def _cuad(paths: Sequence[Path]) -> Iterator[Passage]:
    """The short paragraphs in which a marked clause of some type is first found."""
    files = {path.stem: path.read_text("utf-8-sig") for path in paths}
    for row in csv.DictReader(io.StringIO(files.pop("master_clauses"))):
        contract = files.get(Path(row.pop("Filename")).stem, "")
        paragraphs = [" ".join(part.split()) for part in re.split(r"\n\s*\n", contract)]
        marked: list[dict[str, list[Answer]]] = [{} for _ in paragraphs]
        for name in (name for name in row if not name.endswith("Answer")):
            for clause in ast.literal_eval(row[name] or "[]"):
                pieces = [piece.strip() for piece in clause.split("<omitted>") if piece.strip()]
                is_first = len(pieces) == 1
                for text, fields in zip(paragraphs, marked, strict=True):
                    if found := [span for p in pieces for span in loose_matches(text, p)]:
                        answers = fields.setdefault(_words(name), [])
                        if is_first:
                            answers.append(Answer(text[slice(*found[0])], found[0][0]))
                        is_first = False
        for text, fields in zip(paragraphs, marked, strict=True):
            if any(fields.values()) and len(text.split()) <= _CLAUSE_WORDS:
                yield Passage("contract", text, fields)


MAKERS = {
    "oa-mine": Maker(_products, "What is the {field} of the {group}?"),
    "ae-110k": Maker(_products, "What is the {field} of the {group}?"),
    "snips": Maker(_snips, "What is the {field} in this request to {group}?"),
    "sgd": Maker(_sgd, "What is the {field} ({group})?"),
    "crossner": Maker(_crossner, "Which {field} is named in this text on {group}?"),
    "fewrel": Maker(_fewrel, "What is the {field} of {{{subject}}}?"),
    "geneva": Maker(_geneva, "What is the {field} in the {group} event?"),
    "phee": Maker(_phee, "What is the {field} in the {group} event?"),
    "cuad": Maker(_cuad, "What is the {field} clause of the {group}?"),
}
