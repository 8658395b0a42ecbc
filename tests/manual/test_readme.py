"""The README's way in, run as it is written, but on a free port."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from support.collectors import serve
from support.shared import ROOT


def test_five_commands_give_a_green_gate_and_a_score_on_a_page(tmp_path):
    section = (ROOT / "README.md").read_text("utf-8").partition("## On your own agent")[2]
    (agent,), (script,) = (
        re.findall(rf"```{kind}\n(.*?)```", section, re.DOTALL) for kind in ("python", "sh")
    )
    (tmp_path / "agent.py").write_text(agent)
    install, init, gate, start, run = (shlex.split(line, comments=True) for line in script.splitlines())
    assert (install[:2], start) == (["pip", "install"], ["layerwatch", "serve", "&"])

    with serve(tmp_path / ".layerwatch") as collector:
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        environment = os.environ | {"PATH": path, "LAYERWATCH_ENDPOINT": collector.url}
        for command in (init, gate, run):
            subprocess.run(command, cwd=tmp_path, env=environment, check=True, timeout=120)
        assert "shop" in collector.http.get("/").text
        page = collector.http.get("/projects/shop/conversations/c-1").text
        assert all(text in page for text in ("I want a refund", "helpful", "handed over at once"))
