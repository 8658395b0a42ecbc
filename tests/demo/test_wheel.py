import json
import subprocess
import zipfile

from support.wheels import build_wheel, install


def test_the_wheel_is_complete_and_its_plain_install_is_light_and_runs_the_gate(tmp_path):
    wheel = build_wheel(tmp_path)
    names = zipfile.ZipFile(wheel).namelist()
    for name in (
        "deploy/prometheus/rules.yml",
        "grafana/dashboards/drift.json",
        "examples/cafe/layerwatch.lock",
    ):
        assert f"layerwatch_cli/_bundled/{name}" in names
    assert not [name for name in names if name.endswith((".env", ".pyc"))]

    programs = install(wheel, tmp_path / "plain")
    (packages,) = (tmp_path / "plain").glob("lib/*/site-packages")
    assert not {"fastapi", "chdb", "numpy", "pydantic", "pytest"} & {path.name for path in packages.iterdir()}

    def layerwatch(*arguments):
        example = packages / "layerwatch_cli/_bundled/examples/cafe"
        return subprocess.run(
            [programs / "layerwatch", *arguments], cwd=example, capture_output=True, text=True
        )

    assert json.loads(layerwatch("gate", "--json").stdout)["status"] == "pass"
    demo = layerwatch("demo")
    assert (demo.returncode, demo.stdout) == (2, "") and "needs the [server] extra" in demo.stderr
