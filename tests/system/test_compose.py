"""docker-compose.yml, with each service's own command and environment run as a process."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from postgres import Postgres, find_programs
from support import eventually, need

ROOT = Path(__file__).parents[2]


def configuration(*files):
    program = need(shutil.which("docker-compose"), "docker-compose")
    arguments = [program, *(f"--file={ROOT / file}" for file in files), "--profile=analyst", "config", "--format=json"]
    return json.loads(subprocess.run(arguments, capture_output=True, check=True).stdout)["services"]


def test_the_gpu_override_gives_each_agent_a_card_and_each_mount_has_a_folder_in_the_image():
    services = configuration("docker-compose.yml", "deploy/compose.gpu.yml")
    assert {name for name, one in services.items() if one.get("deploy")} == {"north", "harbour", "valley"}
    mounts = {volume["target"] for one in services.values() if "build" in one for volume in one["volumes"]}
    assert mounts - set(re.findall(r"/covey/[\w/]+", (ROOT / "deploy" / "Dockerfile").read_text())) == {"/covey/socket"}


class Containers:
    """A service sees only its own volumes. Addresses become loopback, on a free port."""

    def __init__(self, folder):
        self.folder = folder
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    def translate(self, service, text):
        paths = {volume["target"]: self.folder / volume["source"] for volume in service["volumes"]}
        if "/covey/handover/analyst" in paths:
            paths["/covey/handover"] = self.folder / "handover"
            paths["/covey/handover"].mkdir(exist_ok=True)
            for target, source in paths.items():
                if target.startswith("/covey/handover/") and not (link := self.folder / target[7:]).is_symlink():
                    source.mkdir(exist_ok=True)
                    link.symlink_to(source)
        paths |= {"/opt/covey": ROOT / "deploy", "/covey/socket": self.folder / "socket"}
        if text.startswith("/"):
            return next(f"{path}{text[len(inside) :]}" for inside, path in paths.items() if text.startswith(inside))
        return re.sub(r"(coordinator|localhost):8470", f"127.0.0.1:{self.port}", text.replace("0.0.0.0", "127.0.0.1"))

    def start(self, service, command=None, **options):
        command = command or (service.get("entrypoint") or []) + service["command"]
        environment = {name: self.translate(service, value) for name, value in service.get("environment", {}).items()}
        environment |= {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "COVEY_SERVER_PORT": str(self.port)}
        environment["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")  # So that it runs the checkout under test.
        return subprocess.Popen([self.translate(service, part) for part in command], env=environment, **options)

    def healthy(self, service):
        return self.start(service, service["healthcheck"]["test"][1:], stderr=subprocess.DEVNULL).wait(60) == 0


@pytest.mark.skipif(os.name != "posix", reason="it needs Unix sockets")
def test_the_services_enrol_themselves_and_run_the_study():
    services = configuration("docker-compose.yml")
    need(find_programs(), "PostgreSQL's server")
    analyst = services.pop("analyst")
    with ExitStack() as stack:
        containers = Containers(folder := Path(stack.enter_context(tempfile.TemporaryDirectory())))
        (folder / "socket").mkdir()
        folder.chmod(0o711)
        (folder / "socket").chmod(0o777)
        for name in TopologicalSorter(
            {name: one.get("depends_on", {}) for name, one in services.items()}
        ).static_order():
            service = services[name]
            if name == "database":  # What the image's entry point does with these variables.
                user, password = map(service["environment"].get, ("POSTGRES_USER", "POSTGRES_PASSWORD_FILE"))
                password = Path(containers.translate(service, password)).read_text()
                stack.enter_context(closing(Postgres(user, password, folder / "socket"))).new_database(user)
            elif "healthcheck" in service:
                stack.callback(stack.enter_context(containers.start(service)).terminate)
                eventually(lambda service=service: containers.healthy(service))
            else:
                assert containers.start(service).wait(60) == 0
        output, _ = containers.start(analyst, stdout=subprocess.PIPE, text=True).communicate(timeout=240)
        assert "3 cluster(s) from 3 site(s)" in output
        assert "with shared noise" in output
        kept = (folder / "coordinator" / "tls.pem").read_bytes(), (folder / "north-invitation" / "token").read_bytes()
        assert [containers.start(services[name]).wait(60) for name in ("secrets", "invite")] == [0, 0]
        assert kept == (
            (folder / "coordinator" / "tls.pem").read_bytes(),
            (folder / "north-invitation" / "token").read_bytes(),
        )
