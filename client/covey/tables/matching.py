"""Match a study's columns to a data set's, from the stored form and the column maps alone."""

from collections import Counter
from dataclasses import dataclass
from difflib import get_close_matches

from covey_core.columns.names import plain
from covey_core.design.study import Study

from .columns import ColumnFinder, listed
from .dataset import Dataset
from .form import Form
from .limits import MAX_SPELLINGS


@dataclass(frozen=True)
class Match:
    """Both are by the study's names. A column that the site does not record is in neither."""

    positions: dict[str, int]
    problems: dict[str, str]  # Why the data set cannot supply it. These may name the site's own columns.


def match_columns(dataset: Dataset, study: Study) -> Match:
    """Find each of the study's columns in the data set."""
    form = dataset.settled_form
    if study.method.needs_features and all(dataset.map_of(name).absent for name in study.features):
        return Match({}, dict.fromkeys(study.features, "records none of the study's features"))
    finder = ColumnFinder(form.columns)
    n_spellings = Counter(map(plain, study.column_names))
    match = Match({}, {})
    for name in study.column_names:
        own = dataset.map_of(name)
        if own.absent:
            continue
        title = own.source or name
        found = finder.matches(title)
        if problem := problem_with(title, found):
            match.problems[name] = problem
        elif form.types[found[0]] == "unusable":
            match.problems[name] = f"has values in column {title!r} that are not numbers or text"
        elif n_spellings[plain(name)] > MAX_SPELLINGS:
            match.problems[name] = f"is asked for column {plain(name)!r} in more than {MAX_SPELLINGS} spellings"
        else:
            match.positions[name] = found[0]
    return match


def problem_with(title: str, found: list[int]) -> str | None:
    """What is wrong if `title` leads to these positions."""
    if not found:
        return f"has no column {title!r}"
    return f"has {len(found)} columns called {title!r}" if len(found) > 1 else None


def explain_problems(dataset: Dataset, match: Match) -> str:
    """The message for someone at the site."""
    form = dataset.settled_form
    finder = ColumnFinder(form.columns)
    titles = [dataset.map_of(name).source or name for name in match.problems if not dataset.map_of(name).absent]
    unknown = [title for title in titles if not finder.matches(title)]
    if not unknown:
        return f"{dataset.source_name} {next(iter(match.problems.values()))}"
    return f"{dataset.source_name} has no column {listed(unknown)}{hint_for(unknown[0], form)}"


def hint_for(title: str, form: Form) -> str:
    """The likeliest reason why the table seems to lack a column."""
    unit = "line" if form.kind == "text" else "row"
    header = f"its header, {unit} {form.header_line}," if form.header_line else "it"
    if form.encoding and not title.isascii():
        accented = [name for name in form.columns if not name.isascii()]
        if garbled := get_close_matches(title, accented, n=1, cutoff=0):
            return (
                f"; read as {form.encoding}, {header} has {listed(garbled)}. "
                'If that is garbled, set the data set\'s `encoding`, such as "cp1250", or save the file as UTF-8'
            )
    if not form.header_line:
        return f"; it has {listed(form.columns)}"
    sheet = f" of sheet {form.sheet!r}" if form.sheet else ""
    return (
        f"; its header, {unit} {form.header_line}{sheet}, has {listed(form.columns)}. "
        "If that is not the header, set the data set's `header_row` or `header`"
    )
