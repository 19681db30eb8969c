"""A coordinator and agents as real processes on this machine, with this program as their operators."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Self

from covey.analyst import Coordinator
from covey.site import reporting, roster
from covey.site.config import Policy
from covey.site.home import Home
from covey.tables.dataset import Dataset
from covey_core.base.errors import CoveyError
from covey_core.privacy.fingerprint import fingerprint_of

_COORDINATOR = "the coordinator"


class LocalFederation:
    """Use it in a `with` block, which stops every process that it started."""

    def __init__(self, folder: Path, database: str | None = None) -> None:
        self.folder = folder
        self.state = folder / "coordinator"
        # The user's own settings could name a real coordinator's database.
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("COVEY_SERVER_")}
        if database:
            self.environment["COVEY_SERVER_DATABASE"] = database
        self.url = ""
        self.homes: dict[str, Home] = {}
        self.processes: dict[str, subprocess.Popen[str]] = {}
        self._logs: dict[str, Path] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        for process in self.processes.values():
            process.terminate()
        for process in self.processes.values():
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=5)
            process.kill()

    def _spawn(self, title: str, module: str, *arguments: object) -> subprocess.Popen[str]:
        log_path = self._logs.setdefault(title, self.folder / f"process-{len(self._logs)}.log")
        with log_path.open("a") as log:
            # -P keeps a file in the working directory from standing in for a module.
            command = [sys.executable, "-P", "-m", module, *map(str, arguments)]
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log, text=True, env=self.environment
            )
        self.processes[title] = process
        return process

    def _failure(self, title: str) -> CoveyError:
        last_line = self._logs[title].read_text(errors="replace").strip().rpartition("\n")[2]
        return CoveyError(f"{title} stopped: {last_line.removeprefix('error: ') or 'it was killed'}")

    def check_alive(self) -> None:
        """Raise an error with its last words if a process has stopped."""
        for title, process in self.processes.items():
            if process.poll() is not None:
                raise self._failure(title)

    def administer(self, command: str, *names: str, options: Sequence[str] = ()) -> list[str]:
        """Run a `covey-server` command, and return the lines that it printed."""
        process = self._spawn(command, "covey_server", command, "--state", self.state, *options, "--", *names)
        output, _ = process.communicate()
        del self.processes[command]
        if process.returncode:
            raise self._failure(command)
        return output.splitlines()

    def start_replica(self) -> tuple[subprocess.Popen[str], str]:
        """One more coordinator on the same PostgreSQL database, and its URL."""
        return self._start_server(f"replica {len(self.processes)}", 0)

    def start_coordinator(self) -> subprocess.Popen[str]:
        """Start the coordinator. A second call takes up the first one's port and database."""
        port = int(self.url.rpartition(":")[2] or 0)
        process, self.url = self._start_server(_COORDINATOR, port)
        return process

    def _start_server(self, title: str, port: int) -> tuple[subprocess.Popen[str], str]:
        process = self._spawn(title, "covey_server", "run", "--state", self.state, "--port", port)
        assert process.stdout
        announcement = process.stdout.readline()
        if not announcement:
            raise self._failure(title)
        return process, announcement.split()[-1]

    def enrol(self, sites: Mapping[str, dict[str, Dataset]], policy: Policy) -> None:
        """Join the sites. If they are several, each confirms the roster, and shares the noise if the policy does."""
        for name, invitation in zip(sites, self.administer("invite", *sites), strict=True):
            home = Home(self.folder / f"site-{len(self.homes)}")
            home.join(self.url, invitation, sites[name], policy)
            self.homes[name] = home
        fingerprint = fingerprint_of({name: home.secrets.identity_key for name, home in self.homes.items()})
        for name in sites:
            home = self.homes[name]
            if len(sites) > 1:
                roster.confirm(home, roster.fetch_matching(home, fingerprint), share_noise=policy.shared_noise)
            reporting.send_current(home)

    def start_agent(self, name: str) -> subprocess.Popen[str]:
        """Start an enrolled site's agent."""
        return self._spawn(f"the agent of {name}", "covey", "site", "run", "--home", self.homes[name].folder)

    def analyst(self, name: str = "analyst") -> Coordinator:
        """The coordinator, as an analyst with a new token sees it."""
        return Coordinator(self.url, *self.administer("token", name))
