"""After any sequence of edits, the labels are what the person gave, or the sheet is refused."""

import random
import re
from dataclasses import replace

import pytest

from metaqa import UserError
from metaqa.tables.sheets.reading import read_sheet
from tests.tables.sheets.editing import (
    CHECKED,
    FIELDS,
    HIDDEN,
    Sheet,
    labels_in,
    next_table,
    table,
    yours,
)

SEEDS = {".xlsx": range(30), ".csv": range(120)}


def value(draw, field, is_typed=False):
    """A typed value is never one of the model's, though a dash may be."""
    number = draw.randrange(500, 900) if is_typed else draw.randrange(1, 400)
    day = f"{2040 if is_typed else 2031}-{draw.randint(1, 12):02}"
    texts = {
        "text": [f"K{number}", f"00{number}"],
        "date": [day, f"{day}-{draw.randint(1, 28):02}"],
        "money": [f"${number}0.50", f"EUR {number}"],
        "number": [f"{number}", f"{number}.5"],
    }
    return draw.choice([*texts[field.type] * 2, "-", *[""] * (not is_typed)])


def respelled(text, is_german):
    """As a spreadsheet program saves what it has read from a CSV file."""
    if found := re.fullmatch(r"(\d{4})-(\d\d)(?:-(\d\d))?", text):
        year, month, day = found.groups("01")
        return f"{day}.{month}.{year}" if is_german else f"{int(month)}/{int(day)}/{year}"
    if found := re.fullmatch(r"\$([\d.]+)", text):
        return text if is_german else f"${float(found[1]):,.2f}"
    if re.fullmatch(r"\d+(\.5)?", text):
        return text.lstrip("0").replace(".", "," if is_german else ".")
    return text


class Person:
    """Edits a sheet, and keeps track of what they were shown and what they mean."""

    def __init__(self, seed, path, is_first_format):
        self.is_first_format = is_first_format
        self.draw = draw = random.Random(seed)
        self.fields, self.dropped, self.steps = list(FIELDS), [], []
        self.typed, self.marked, self.record_is_hurt = {}, set(), False
        self.shown, cells = {}, {f"d{n}.txt": {} for n in range(draw.randint(4, 9))}
        for document, own in cells.items():
            for field in FIELDS:
                own[field.name] = self.shown[document, field.question] = value(draw, field)
                if draw.random() < 0.1:
                    text = self.typed[document, field.question] = value(draw, field, True)
                    own[field.name] = yours(text)
        self.sheet = Sheet(path, table(cells))
        if is_first_format:
            self.sheet.as_first_format()

    def correct(self):
        row, field = self.draw.choice(self.sheet.rows), self.draw.choice(self.fields)
        key, text = (row["document"], field.question), value(self.draw, field, True)
        if text != self.shown.get(key):
            row[field.name] = self.typed[key] = text

    def mark(self):
        row = self.draw.choice(self.sheet.rows)
        row[CHECKED] = "x"
        self.marked.add(row["document"])

    def sort(self, leave=()):
        self.sheet.sort(lambda _: self.draw.random(), leave)

    def sort_visible(self):
        self.sort(HIDDEN)
        self.record_is_hurt = True

    def delete_row(self):
        # Format 1 names no document, so rows sorted away from deleted records leave no trace.
        leaves_no_trace = self.is_first_format and "sort_visible" in self.steps
        if len(self.sheet.rows) > 3 and not leaves_no_trace:
            self.sheet.rows.remove(self.draw.choice(self.sheet.rows))

    def delete_hidden(self):
        self.sheet.delete(*self.draw.sample(HIDDEN, self.draw.randint(1, 2)))
        self.record_is_hurt = True

    def clear_hidden(self):
        row = self.draw.choice(self.sheet.rows)
        row |= dict.fromkeys(row.keys() & set(HIDDEN), "")
        self.record_is_hurt = True

    def copy(self):
        self.sheet.copy_to(self.draw.choice([".xlsx", ".csv"]))

    def save_in_a_locale(self):
        if "save_in_a_locale" not in self.steps:
            self.sheet.copy_to(".csv")
            is_german = self.draw.random() < 0.5
            for row in self.sheet.rows:
                for field in self.fields + self.dropped:
                    row[field.name] = respelled(str(row[field.name]), is_german)

    def add_field(self):
        name = f"new{len(self.steps)}"
        self.fields.append(replace(FIELDS[0], name=name, question=f"{name}?"))
        self.sheet.add(name)

    def drop_field(self):
        if len(self.fields) > 2:
            self.dropped.append(self.fields.pop(self.draw.randrange(len(self.fields))))

    def delete_field(self):
        if len(self.fields) > 2:
            self.sheet.delete(self.fields.pop(self.draw.randrange(len(self.fields))).name)

    def rename_field(self):
        field = self.fields.pop(self.draw.randrange(len(self.fields)))
        self.fields.append(replace(field, name=f"{field.name} again"))
        self.sheet.rename(field.name, self.fields[-1].name)

    def edit(self):
        steps = [self.correct] * 5 + [self.mark] * 2
        steps += [self.sort, self.sort_visible, self.delete_row, self.copy, self.save_in_a_locale]
        steps += [self.delete_hidden, self.clear_hidden]
        steps += [self.add_field, self.drop_field, self.delete_field, self.rename_field]
        for step in self.draw.choices(steps, k=self.draw.randint(3, 10)):
            step()
            self.steps.append(step.__name__)

    def check(self, found, fields):
        """A label may be in the spelling that the person's program gave it."""
        for document in (row["document"] for row in self.sheet.rows):
            for field in fields:
                key = document, field.question
                meant = self.typed.get(key)
                if meant is None and document in self.marked and key in self.shown:
                    meant = self.shown[key] or "-"
                spellings = {meant, *(meant and respelled(meant, de) for de in (False, True))}
                assert found.get(document, {}).get(field.name) in spellings, (key, self.steps)


@pytest.mark.parametrize("is_first_format", [False, True])
@pytest.mark.parametrize("suffix", [".xlsx", ".csv"])
def test_a_correction_stays_and_a_guess_never_becomes_one(tmp_path, suffix, is_first_format):
    refused = 0
    for seed in SEEDS[suffix]:
        person = Person(seed, tmp_path / f"first{suffix}", is_first_format)
        person.edit()
        try:
            rows = read_sheet(person.sheet.save(), person.fields)
        except UserError as error:
            has_lost_its_record = person.record_is_hurt and not person.sheet.book
            is_renamed = "If you renamed that column" in str(error)
            assert has_lost_its_record or is_renamed, (seed, person.steps, error)
            refused += 1
            continue
        person.check({row.document: row.labels for row in rows}, person.fields)
        # The next table has them too, and those of the fields that come back.
        next_table(rows, person.fields).write(second := tmp_path / "second.csv")
        fields = person.fields + person.dropped
        person.check(labels_in(second, fields), fields)
    assert refused < 0.7 * len(SEEDS[suffix])
