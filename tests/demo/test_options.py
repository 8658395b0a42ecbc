from dataclasses import replace

import pytest

from layerwatch_cli.demo import monitoring
from layerwatch_cli.demo.screen import Screen
from layerwatch_detectors.config import load_config
from layerwatch_detectors.errors import InputError
from support.shared import ROOT


def test_without_the_model_the_demo_says_so_and_keeps_the_other_judges(tmp_path, capsys, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples/cafe")
    from layerwatch_cli.demo.drift_story import usable_config

    config = load_config(ROOT / "examples/cafe/layerwatch.toml")
    config = replace(config, judge=replace(config.judge, embedding_model=str(tmp_path)))
    assert [rule.kind for rule in usable_config(Screen(), config).rules if rule.enabled] == ["tone", "fact"]
    assert "No topic judge: the embedding model" in capsys.readouterr().out


def test_monitoring_names_the_missing_program(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="needs prometheus on PATH"):
        monitoring.Programs.on_path()
