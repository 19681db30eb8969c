"""Schemathesis finds no server error on any route of the OpenAPI document, with any role."""

import subprocess
import sys
from pathlib import Path

from covey.demo.local_federation import LocalFederation
from covey.site.config import Policy
from harness import study_of

ROUTES = {
    "site": "^/v1/agent/",
    "analyst": "^/v1/(studies|models|sites)",
    "invitation": "^/v1/sites",
    "admin": "^/(?!v1/agent|v1/studies)",
}


def test_no_request_causes_a_server_error(tmp_path):
    with LocalFederation(tmp_path) as local:
        local.start_coordinator()
        local.enrol({"a": {}}, Policy())
        tokens = {"site": local.homes["a"].secrets.token, "invitation": local.administer("invite", "b")[0]}
        tokens |= {role: local.administer("token", role, options=["--role", role])[0] for role in ("analyst", "admin")}
        study = local.analyst("analyst").submit(study_of(1, {"k": 1}))
        # Without a real id most requests would end at a 404, and with a wait most would take half a minute.
        (tmp_path / "schemathesis.toml").write_text(f'[parameters]\nstudy_id = "{study.id}"\nwait = 0\n')
        for role, routes in ROUTES.items():
            options = "--checks not_a_server_error --phases coverage,fuzzing --max-examples 15 --seed 1 --no-color"
            command = [
                Path(sys.executable).with_name("schemathesis"),
                "run",
                f"{local.url}/v1/openapi.json",
                *options.split(),
            ]
            command += (
                "--suppress-health-check",
                "all",
                "--include-path-regex",
                routes,
                "-H",
                f"Authorization: Bearer {tokens[role]}",
            )
            done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
            assert done.returncode == 0, done.stdout[-4000:]
        assert '"level": "error"' not in (tmp_path / "process-0.log").read_text()
