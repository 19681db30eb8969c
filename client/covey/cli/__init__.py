"""`covey`. Commands import what they need, so that `--help` is quick."""

import signal
import sys

from covey_core.base.commands import new_app, run_app

from . import local, site, study

app = new_app("Federated clustering, private by default.")
for command in (local.demo, local.sample, local.simulate, local.predict, local.report, local.collapse, local.with_k):
    app.command()(command)
app.add_typer(site.app, name="site")
app.add_typer(study.app, name="study")


def main() -> None:
    # Unwind on these too, so that child processes are stopped and temporary copies of rows removed.
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)  # Windows has no SIGHUP.
        if number and signal.getsignal(number) is not signal.SIG_IGN:  # As `nohup` leaves it.
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    run_app(app)
