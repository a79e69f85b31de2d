"""Episodes of columns: a head learns some rows, and gives its shortlists for others."""

from collections.abc import Iterable, Iterator, Sequence
from random import Random

from metaqa.documents.reading import Document, Folder
from metaqa.heads.reranking.shortlist import Shortlist
from metaqa.store import Store
from metaqa.tables.fields import Field
from metaqa.tables.kinds import MORE, Kind
from metaqa.tables.learning.columns import COMPARED, ColumnTask, distinct
from metaqa.tables.learning.encoder import CachedEncoder
from metaqa.tables.learning.labels import Label
from metaqa.tables.training.tasks import TableTask, variants
from metaqa.training.shortlists import ORIGINS, Query

_FEWEST_QUERIES = 4
_WITH_A_PILE = 0.85  # the share of episodes whose labels come with unlabelled documents


def kind_tasks(kind: Kind, rows: int, store: Store) -> Iterator[TableTask]:
    """Each field of a kind's first rows, with its variants; and then its further fields."""
    folder = Folder(kind.folder / "documents", "utf-8", store)
    documents: dict[str, Document | None] = {}
    for subfolder in ("", MORE) if (kind.folder / MORE).is_dir() else ("",):
        gold, fields = dict([*kind.gold(subfolder).items()][:rows]), kind.fields(subfolder)
        for name in sorted(gold.keys() & set(folder.names) - documents.keys()):
            documents[name] = folder.read(name)
        for field in (field for field in fields if not field.kind.choices):
            cells: dict[Document, str] = {
                document: row[field.name]
                for name, row in gold.items()
                if field.name in row and (document := documents.get(name))
            }
            yield (task := TableTask.of("real", field, cells, store))
            if not subfolder:
                yield from variants(task, [other for other in fields if other != field], store)


def task_queries(task: TableTask, encoder: CachedEncoder, random: Random) -> Iterator[Query]:
    """Those of a few episodes, each with its own draw of rows."""
    recipe, labels = ORIGINS[task.origin], distinct(task.labels)
    for shots in recipe.draw_shots(random):
        random.shuffle(labels)
        if (shots := min(shots, len(labels) - _FEWEST_QUERIES)) >= min(recipe.shots):
            support, others = labels[:shots], labels[shots:]
            pile = others[: max(COMPARED - shots, 0)] if random.random() < _WITH_A_PILE else []
            yield from episode(task.field, encoder, support, others[::-1][: recipe.queries], pile)


def episode(
    field: Field,
    encoder: CachedEncoder,
    support: Sequence[Label],
    others: Iterable[Label],
    pile: Iterable[Label],
) -> Iterator[Query]:
    """The other documents are read as they would be without their labels, as are the `pile`'s."""
    task = ColumnTask(field, encoder)
    unlabelled = [label.document for label in pile if label.document]
    column = task.fit(task.zero_shot(), distinct(support), unlabelled, scored=False)
    assert column.head.profile
    for label in others:
        assert label.document
        found = task.candidates(
            column, label.document, encoder.parts(label.document, task.field, column)
        )
        shortlist = found and Shortlist.of(
            found.scored(column.head), field.asked, column.head.profile
        )
        if found and shortlist:
            wanted = len(label.spelled) if field.several else not label.is_absent
            yield Query(shortlist, found.spelling(label)[shortlist.chosen], wanted)
