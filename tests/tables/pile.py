"""Toy documents, whose fields even a tiny random model can learn from its tokens' identities."""

import random

FIELDS = {
    "colour": "which colour?",
    "owner": {"question": "who?", "type": "name", "several": True},
    "due": {"question": "when?", "type": "date"},
}
_FILLERS = ["people", "said", "would", "about", "their", "after", "which", "could", "many"]


def document(number):
    """Its text and its cells. Every fourth lacks a colour. A name and a date are lures."""
    draw = random.Random(number)
    colour = draw.choice(["red", "green", "blue"]) if number % 4 != 3 else ""
    owners = draw.sample(["Mill", "River", "Bridge"], 1 + number % 2)
    day = 13 + number % 15
    pieces = [colour, *owners, "Tower", f"{day} May 2014", "3 June 1999"]
    words = [f"{piece} {' '.join(draw.sample(_FILLERS, 2))} people" for piece in pieces if piece]
    cells = {"colour": colour or "-", "owner": "; ".join(owners), "due": f"5/{day}/14"}
    return " ".join(draw.sample(words, len(words))), cells


def texts(numbers):
    return {f"d{number:02}.txt": document(number)[0] for number in numbers}


def rows(numbers):
    return [{"document": f"d{number:02}.txt", **document(number)[1]} for number in numbers]


def write(folder, numbers):
    folder.mkdir(exist_ok=True)
    for name, text in texts(numbers).items():
        (folder / name).write_text(text, "utf-8")
    return folder
