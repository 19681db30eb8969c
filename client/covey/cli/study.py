"""`covey study`: the analyst's commands."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from covey_core.base.commands import new_app
from covey_core.base.errors import StudyFailed

if TYPE_CHECKING:
    from covey.analyst import Coordinator, SubmittedStudy
    from covey_core.wire.messages import StudyStatus
    from covey_core.wire.reports import SiteDetails

app = new_app("Submit studies to a coordinator, and fetch their results.")

Url = Annotated[str, typer.Option(envvar="COVEY_URL", help="The coordinator's URL.")]
Token = Annotated[str, typer.Option(envvar="COVEY_TOKEN", help="Your analyst token.")]
CaBundle = Annotated[
    Path | None, typer.Option(envvar="COVEY_CA_BUNDLE", exists=True, help="Certificates to trust, if not the system's.")
]
Out = Annotated[Path | None, typer.Option(help="Wait for the result, and save it in this file.")]
Wait = Annotated[bool, typer.Option(help="Wait for the study to end, and show its result.")]


def _connect(url: str, token: str, ca_bundle: Path | None) -> "Coordinator":
    from covey.analyst import Coordinator

    return Coordinator(url, token, ca_bundle)


def _stage(status: "StudyStatus") -> str:
    """The study's error, or else its stage and whom it waits for."""
    if status.error:
        return status.error
    return f"{status.stage} ({', '.join(status.waiting_for)})" if status.waiting_for else status.stage


def _warn_of_refusals(status: "StudyStatus") -> None:
    if status.refusals:
        printable = "".join(filter(str.isprintable, status.refusals))
        print(f"Note: {printable}.", file=sys.stderr)


def _tell_noise(status: "StudyStatus") -> None:
    if status.noise:
        print(status.noise.in_words, file=sys.stderr)


def _follow(study: "SubmittedStudy", out: Path | None) -> None:
    from .display import print_result, progress_bar

    with progress_bar() as on_progress:
        finished = study.wait(on_status=lambda status: on_progress(_stage(status), status.progress))
    print_result(finished.file)
    if out:
        finished.save(out)


@app.command()
def init(sample: Annotated[Path, typer.Argument(metavar="FILE")]) -> None:
    """Print a draft study for a sample file: its columns, their common levels, and rounded scales as comments."""
    from covey.tables.drafting import draft_study
    from covey.tables.sources import open_source

    sys.stdout.buffer.write(draft_study(open_source(sample), "study").encode())


@app.command()
def submit(
    study_file: Path, url: Url, token: Token, ca_bundle: CaBundle = None, wait: Wait = False, out: Out = None
) -> None:
    """Submit a study, print its id, and say which noise it will get."""
    study = _connect(url, token, ca_bundle).submit(study_file)
    print(study.id, flush=True)
    current = study.status()
    _warn_of_refusals(current)
    _tell_noise(current)
    if wait or out:
        _follow(study, out)


@app.command()
def status(study_id: str, url: Url, token: Token, ca_bundle: CaBundle = None, wait: Wait = False) -> None:
    """Show where a study stands, whom it is waiting for, and which noise it will get."""
    study = _connect(url, token, ca_bundle).study(study_id)
    current = study.status()
    if wait:
        _tell_noise(current)
        _follow(study, None)
        _warn_of_refusals(study.status())
        return
    _warn_of_refusals(current)
    if current.error:
        raise StudyFailed(f"study {study_id} failed: {current.error}")
    print(f"{current.name}: {_stage(current)}, {current.progress:.0%}")
    if current.noise:
        print(current.noise.in_words)


@app.command()
def sites(url: Url, token: Token, ca_bundle: CaBundle = None) -> None:
    """Show each site's state and version, the data sets and columns that it lists, and whether it shares noise."""
    from covey_core.wire.outlook import NoiseOutlook
    from covey_core.wire.reports import version_in_words

    from .display import print_table

    details = _connect(url, token, ca_bundle).site_details()
    rows = [
        [site.name, _state(site), version_in_words(site.version), dataset, columns, site.shared_noise or ""]
        for site in details
        for dataset, columns in _listed(site)
    ]
    print_table(["site", "state", "version", "data set", "columns", "shared noise"], rows)
    if stances := {site.name: site.shared_noise for site in details if site.shared_noise}:
        print(f"\nA private study of all sites: {NoiseOutlook.of(stances).in_words}")


def _state(site: "SiteDetails") -> str:
    return "online" if site.online else "offline"


def _listed(site: "SiteDetails") -> list[tuple[str, str]]:
    """Each of the site's data sets with its columns, as text."""
    if not site.datasets:
        return [("(not listed)" if site.datasets is None else "(none)", "")]
    lines = []
    for name, listing in site.datasets.items():
        # A name with a comma would read as two.
        columns = [repr(column) if "," in column else column for column in listing.columns]
        if not listing.complete:
            columns.append("(not all are listed)")
        lines.append((name, ", ".join(columns)))
    return lines


@app.command("list")
def list_studies(url: Url, token: Token, ca_bundle: CaBundle = None) -> None:
    """List your studies."""
    from .display import print_table

    studies = _connect(url, token, ca_bundle).studies()
    rows = ([one.id, one.name, f"{one.submitted:%Y-%m-%d %H:%M}", one.state, _stage(one)] for one in studies)
    print_table(["id", "name", "submitted (UTC)", "state", "detail"], rows)


@app.command()
def cancel(study_id: str, url: Url, token: Token, ca_bundle: CaBundle = None) -> None:
    """Stop a study. Sites get back the budget that it has not spent."""
    _connect(url, token, ca_bundle).study(study_id).cancel()
    print(f"Cancelled {study_id}.")


@app.command()
def model(
    study_id: str,
    url: Url,
    token: Token,
    ca_bundle: CaBundle = None,
    out: Annotated[Path | None, typer.Option(help="The file to write; standard output if left out.")] = None,
) -> None:
    """Fetch a finished study's result: its model, or whatever its task gives."""
    fetched = _connect(url, token, ca_bundle).study(study_id).model()
    if out:
        fetched.save(out)
    else:
        print(fetched.file.model_dump_json(indent=1))


@app.command()
def report(
    study_id: str,
    url: Url,
    token: Token,
    out: Annotated[Path, typer.Option(help="A folder for the report.")],
    ca_bundle: CaBundle = None,
) -> None:
    """Write a finished study's report.html, with its tables as CSV and its figures as SVG."""
    _connect(url, token, ca_bundle).study(study_id).model().write_report(out)
    print(f"Wrote {out / 'report.html'}.")
