import pytest

from support.gate_project import Shop

AGENT = """
import os
assert os.environ.get("SET_BY_CONFTEST")

@lw.boundary("llm")
def complete(): return "live"

@lw.layer("routing")
def route(text):
    return "human" if "refund" in text else "order"
"""
TESTS = """
import contextlib, os, pytest, agent

@pytest.mark.layerwatch("routing", tenant="porto")
@pytest.mark.parametrize("text", ["refund", "a refund"])
def test_refund(text):
    assert agent.route(text) == "human"

@pytest.mark.layerwatch("billing")
def test_sum():
    assert 1 + 1 == 2

def test_unmarked():
    raise AssertionError
"""
SUM = "tests/test_agent.py::test_sum"


def make_shop(root, options=""):
    shop = Shop(root, AGENT, settings='pytest = ["tests"]')
    shop.write("conftest.py", "import os\nos.environ['SET_BY_CONFTEST'] = '1'")
    shop.write("pytest.ini", f"[pytest]\naddopts = --strict-markers {options}")
    shop.write("tests/test_agent.py", TESTS)
    return shop


@pytest.fixture(scope="module", autouse=True)
def no_other_plugins():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
        yield


@pytest.fixture(scope="module")
def lock(tmp_path_factory, no_other_plugins):
    return make_shop(tmp_path_factory.mktemp("shop")).locked().read("layerwatch.lock")


def test_marked_tests_share_slices_with_case_files_even_under_xdist(tmp_path, lock, monkeypatch):
    monkeypatch.setenv("SET_BY_CONFTEST", "1")
    shop = make_shop(tmp_path, "-p xdist.plugin -n 2")
    shop.write("layerwatch.lock", lock)
    shop.write("cases/a.yaml", "- {id: latte, call: agent:route, args: {text: latte}, expect: order}")
    finished = shop.gate()
    assert finished.code == 0, finished.reasons
    assert {name: counts["passed"] for name, counts in finished.json["slices"].items()} == {
        "billing": 1,
        "routing": 3,
    }
    assert finished.json["slices"]["routing"]["tenants"]["porto"]["total"] == 2


@pytest.mark.parametrize(
    ("old", "new", "options", "reasons"),
    [
        ("def test_sum", "@pytest.mark.skip\ndef test_sum", "", {"skipped"}),
        ("", "", "-k refund", {"skipped"}),
        ('@pytest.mark.layerwatch("billing")', "", "", {"removed"}),
        ("assert 1 + 1 == 2", "pass", "", {"edited"}),
        ("assert 1 + 1 == 2", "pytest.xfail()", "", {"edited", "regression"}),
        (
            "assert 1 + 1 == 2",
            "with contextlib.suppress(BaseException): agent.complete()",
            "",
            {"edited", "regression"},
        ),
        ("assert 1 + 1 == 2", "os._exit(0)", "", {"edited", "crashed"}),
    ],
)
def test_a_locked_test_cannot_slip_out(tmp_path, lock, old, new, options, reasons):
    shop = make_shop(tmp_path, options)
    shop.write("layerwatch.lock", lock)
    shop.edit("tests/test_agent.py", old, new)
    finished = shop.gate()
    assert (finished.code, finished.reasons) == (1, {reason: [SUM] for reason in reasons})


@pytest.mark.parametrize(
    ("addition", "options"),
    [
        ("import nowhere", ""),
        ("@pytest.mark.layerwatch\ndef test_no_layer(): pass", ""),
        ("@pytest.fixture(autouse=True)\ndef leave(): pytest.exit('bye', returncode=0)", ""),
        ("", "--collect-only"),
        ("", "--setup-only"),
        ("", "--no-such-option"),
    ],
)
def test_pytest_not_running_the_tests_is_never_green(tmp_path, lock, addition, options):
    shop = make_shop(tmp_path, options)
    shop.write("layerwatch.lock", lock)
    shop.write("tests/test_agent.py", TESTS + addition)
    finished = shop.gate()
    assert finished.code != 0 and finished.json["aggregate"]["passed"] == 0


def test_plain_pytest_knows_the_marker(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD")
    finished = make_shop(tmp_path).python("-m", "pytest", "-m", "layerwatch")
    assert "3 passed, 1 deselected" in finished.out
