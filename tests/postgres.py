"""A throw-away PostgreSQL server, reached through a socket in its own folder."""

import os
import shutil
import subprocess
import tempfile
from itertools import count
from pathlib import Path

import psycopg


def find_programs():
    on_path = shutil.which("initdb")
    found = [Path(on_path).resolve()] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return found[-1].parent if found else None


class Postgres:
    def __init__(self, user="covey", password="", socket_folder=None):
        self.folder, self._numbers = Path(tempfile.mkdtemp(prefix="covey-pg-")), count()
        self.user, self.password, self.socket_folder = user, password, socket_folder or self.folder
        self._account = "postgres" if os.geteuid() == 0 else None  # The server will not run as root.
        (self.folder / "password").write_text(password or "unused")
        if self._account:
            shutil.chown(self.folder, self._account)
        method = "scram-sha-256" if password else "trust"
        self._run("initdb", "--no-sync", "-E", "UTF8", "-U", user, "--pwfile", self.folder / "password", "-A", method)
        self.control("start")

    def _run(self, program, *arguments):
        command = [find_programs() / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, check=True, user=self._account, cwd=self.folder, stdout=subprocess.DEVNULL)

    def control(self, action):
        """A stop or restart is a crash: the server gets no time to tidy up."""
        options = f"-c listen_addresses= -c unix_socket_directories={self.socket_folder}"
        self._run("pg_ctl", "-m", "immediate", "-l", self.folder / "log", "-o", options, action)

    def url(self, database):
        return f"postgresql://{self.user}:{self.password}@/{database}?host={self.socket_folder}"

    def new_database(self, name=None):
        name = name or f"test{next(self._numbers)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def close(self):
        self.control("stop")
        shutil.rmtree(self.folder)
