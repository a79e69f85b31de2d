"""The order in which a person reads a page's lines.

Most programs draw text in reading order, so that order is kept unless the page's shape
contradicts it.
"""

import re
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import compress, pairwise, takewhile

from metaqa.documents.formats.pdf.geometry import Box, Line, Page

_MAX_LINES = 1500  # a page with more is a map or a large table, and is left in its own order
_LABEL = re.compile(r"(?:[:：?]|__|\.\.\.)$")
_AMOUNT = re.compile(r"\W{0,3}\d[\d\W]*(?:\w{1,8})?")
_MARKER = re.compile(r"\(?\w{1,4}[.)]|(?:[A-Z]\w+ )?\d+(?:\.\d*)+|[•◦▪]")
_BLANK = re.compile(r"_{3,}|\.{5,}")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff]")


def reading_order(page: Page) -> list[Line]:
    if len(page.lines) + len(page.values) > _MAX_LINES:
        return page.lines + page.values
    lines: list[Line] = []
    for block in _blocks(_unweave(_with_markers_placed(page.lines))):
        if not lines or not _fill_rows(lines, block):
            at = _place(lines, block)
            lines[at:at] = block
    for value in sorted(page.values, key=lambda value: value.box.left):
        _add_value(lines, value)
    return lines


def _with_markers_placed(lines: Sequence[Line]) -> list[Line]:
    """Put before its item each list number that was drawn apart from it, as browsers do."""
    placed = list(lines)
    is_marker = [bool(_MARKER.fullmatch(line.text)) for line in lines]
    for index in compress(range(len(lines)), is_marker):
        box = lines[index].box
        group = [box, *takewhile(box.level_with, (n.box for n in lines[index + 1 : index + 3]))]
        end = index + len(group)
        if len(group) > 1 and not (
            lines[end - 1].text.endswith(".") and any(is_marker[end : end + 1])
        ):
            continue  # it has its item, which is more than a heading that was drawn with it
        wraps = index > 0 and 0 < lines[index - 1].box.bottom - box.bottom < 1.5 * box.height
        if wraps and not is_marker[index - 1]:
            continue  # the last word of a paragraph
        near = (
            line
            for line in lines
            if group[-1].left < line.box.left < group[-1].right + 4 * box.height
            and line.box.level_with(box)
        )
        if item := min(near, key=lambda line: line.box.left, default=None):
            for line in lines[index:end]:
                if line is not item:
                    placed.remove(line)
                    placed.insert(placed.index(item), line)
    return placed


def _unweave(lines: Sequence[Line]) -> list[Line]:
    """Set one after another the columns of prose that were drawn a row at a time."""
    rows: list[list[Line]] = []
    for line in lines:
        if (
            rows
            and rows[-1][-1].box.level_with(line.box)
            and rows[-1][-1].box.right < line.box.left
        ):
            rows[-1].append(line)
        else:
            rows.append([line])
    ordered: list[Line] = []
    start = 0
    while start < len(rows):
        columns, end = [[line] for line in rows[start]], start + 1
        while len(columns) > 1 and end < len(rows) and _extend(columns, rows[end], rows[end - 1]):
            end += 1
        woven = end - start > 1 and _are_passages(columns)
        ordered += (line for group in (columns if woven else rows[start:end]) for line in group)
        start = end
    return ordered


def _extend(columns: list[list[Line]], row: list[Line], above: list[Line]) -> bool:
    """Add a row to the columns, if it comes next and each of its lines is under only one."""
    if not -0.5 < (above[0].box.bottom - row[0].box.top) / (row[0].box.height or 1) < 1.2:
        return False
    under = [
        [
            i
            for i, column in enumerate(columns)
            if line.box.gap(column[0].box.union(column[-1].box)) < 0
        ]
        for line in row
    ]
    if any(len(places) != 1 for places in under):
        return False
    for line, [place] in zip(row, under, strict=True):
        columns[place].append(line)
    return True


def _are_passages(columns: list[list[Line]]) -> bool:
    """Whether each column reads on downwards, unlike those of a table."""
    if all(column[0].text.endswith(":") for column in columns):  # two parties, side by side
        return not all(line.text.endswith(":") for line in columns[0])

    def flows(column: list[Line]) -> bool:
        wraps = sum(
            len(upper.text.split()) > 2 and lower.text[:1].islower()
            for upper, lower in pairwise(column)
        )
        return wraps > 0 and wraps >= (len(column) - 1) / 3

    return all(map(flows, columns))


def _blocks(lines: Sequence[Line]) -> Iterator[list[Line]]:
    """Stretches of lines in which each lies after the one before it: level with it, or lower."""
    block: list[Line] = []
    for line in lines:
        if block:
            last = block[-1].box
            drop = last.bottom - line.box.top
            if (
                line.box.top > last.top and not last.level_with(line.box)
            ) or drop > 8 * last.height:
                yield block
                block = []
        block.append(line)
    if block:
        yield block


def _place(lines: Sequence[Line], block: Sequence[Line]) -> int:
    """A block goes before the first line that is under it, or in a column to its right."""
    box = reduce(Box.union, (line.box for line in block))
    rightwards = not _RIGHT_TO_LEFT.search(block[0].text)
    for index, line in enumerate(lines):
        other = line.box
        if other.top < box.bottom + 1 and box.gap(other) < 0:
            return index
        if rightwards and other.left > box.right and other.level_with(block[0].box):
            return index
    return len(lines)


def _fill_rows(lines: list[Line], block: Sequence[Line]) -> bool:
    """If a block is a column of values that was drawn after its labels, put each by its label."""
    pairs = []
    for line in block:
        if (at := _left_neighbour(lines, line.box)) is None:
            return False
        pairs.append((at, line))
    if any(lines[at + 1].text[:1].islower() for at, _ in pairs if at + 1 < len(lines)):
        return False  # the label is a cell of several lines
    labelled = all(_LABEL.search(lines[at].text) and not _LABEL.search(v.text) for at, v in pairs)
    amounts = sum(bool(_AMOUNT.fullmatch(line.text)) for line in block)
    if not labelled and amounts <= len(block) / 2 - (len(block) == 2):
        return False
    for line in block:
        _add_value(lines, line)
    return True


def _left_neighbour(lines: Sequence[Line], box: Box) -> int | None:
    """The line that is level with a box and starts nearest to its left; the top one of equals."""
    level = [
        (round(line.box.left), line.box.top, index)
        for index, line in enumerate(lines)
        if line.box.bottom < box.top and line.box.left < box.left and line.box.level_with(box)
    ]
    return max(level)[2] if level else None


def _add_value(lines: list[Line], value: Line) -> None:
    """Put a value after the label to its left, before the one to its right, or under one."""
    box = value.box
    if (at := _left_neighbour(lines, box)) is not None:
        label = lines[at]
        if blanks := list(_BLANK.finditer(label.text)) if box.left < label.box.right else []:
            spot = len(label.text) * (box.left - label.box.left) / label.box.width
            start, end = min(blanks, key=lambda blank: abs(blank.start() - spot)).span()
            label.text = f"{label.text[:start]} {value.text} {label.text[end:]}"
        else:
            lines.insert(
                at + 1, Line(value.text, Box(box.left, label.box.bottom, box.right, label.box.top))
            )
        return
    beside = [i for i, line in enumerate(lines) if line.box.level_with(box)]
    above = [i for i, line in enumerate(lines) if line.box.top > box.top and line.box.gap(box) < 0]
    if beside and (len(value.text) == 1 or not above):
        at = min(beside, key=lambda i: lines[i].box.left)
    elif above:
        at = min(above, key=lambda i: lines[i].box.bottom) + 1
    else:
        at = next((i for i, line in enumerate(lines) if line.box.top < box.top), len(lines))
    lines.insert(at, value)
