"""The columns that a table has beside its fields, and the marks in its cells."""

from metaqa.data.reading import document_table
from metaqa.data.reading.columns import DOCUMENT, simplify
from metaqa.data.reading.suggestions import HEADINGS

CHECKED, NOT_READ = HEADINGS["checked"], document_table.NOT_READ
CHECK_NEXT = "check next"
EVIDENCE = "metaqa evidence"
OCR = "read by OCR"
WROTE = "metaqa_wrote"  # the model's own cells, so that they are never taken for a person's
PLACES = "metaqa_places"  # where its values are, and which parts of a long document were read
OURS = (DOCUMENT, CHECKED, CHECK_NEXT, EVIDENCE, OCR, NOT_READ, WROTE, PLACES)
RESERVED = {*map(simplify, OURS), "checked"}
ABSENT = "-"
BETWEEN_VALUES = "; "
TABLE_SHEET, EVIDENCE_SHEET, SCORES_SHEET = "table", "evidence", "column scores"
RECORD_SHEET = "metaqa record"  # hidden; a second copy of the columns `WROTE` and `PLACES`
