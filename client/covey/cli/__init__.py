"""`covey`. Commands import what they need, so that `--help` is quick."""

import signal
import sys

from covey_core.commands import new_app, run_app

from . import local, site, study

app = new_app("Federated clustering, private by default.")
for command in (local.demo, local.sample, local.simulate, local.predict, local.report, local.collapse):
    app.command()(command)
app.add_typer(site.app, name="site")
app.add_typer(study.app, name="study")


def main() -> None:
    # Unwind on SIGTERM too, so that child processes are stopped and temporary files removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    run_app(app)
