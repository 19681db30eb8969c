"""docs/extending.md works as written, on a copy of the core."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import covey_core

GUIDE = Path(__file__).parents[2] / "docs" / "extending.md"


def apply_diff(path, diff):
    lines = diff.splitlines(keepends=True)
    before = "".join(line[1:] for line in lines if not line.startswith("+"))
    after = "".join(line[1:] for line in lines if not line.startswith("-"))
    text = path.read_text("utf-8")
    assert text.count(before) == 1, f"{path.name} no longer has {before!r} once"
    path.write_text(text.replace(before, after), "utf-8")


def test_the_guides_statistic_task_and_method_run(tmp_path):
    core = shutil.copytree(Path(covey_core.__file__).parent, tmp_path / "covey_core")
    scripts = []
    blocks = re.findall(r"(?:(Create|Change) `([\w./]+)`:\n\n)?```(\w+)\n(.*?)```", GUIDE.read_text("utf-8"), re.DOTALL)
    for verb, name, language, content in blocks:
        if verb:
            path = core / name
        if language == "diff":
            apply_diff(path, content)
        elif verb:
            path.parent.mkdir(exist_ok=True)
            path.write_text(content, "utf-8")
        else:
            scripts.append(content)
    assert len(scripts) == 2

    search_path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-c", "\n".join(scripts)]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": search_path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
