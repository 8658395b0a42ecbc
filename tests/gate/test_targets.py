"""A case runs the function that the agent runs under that name, or says why it cannot."""

import pytest

from support.gate_project import Shop

ROUTE = """
@lw.layer("routing")
def route():
    return "human"
"""
CASE = "- {id: a, call: agent:route, expect: human}"
GUARDS = """
def guard(name, word):
    @lw.layer(name)
    def check(text):
        return word in text
    return check

unsafe, angry = guard("safety", "bomb"), guard("escalation", "manager")
"""


def test_a_name_that_is_bound_to_another_layer_runs_that_one(tmp_path):
    shop = Shop(tmp_path, f'{ROUTE}\nroute = lw.layer("routing")(lambda: "orders")', CASE)
    assert shop.failures() == {"a": 'expected "human", got "orders"'}


@pytest.mark.parametrize("other", ['lambda: "orders"', "__import__('functools').partial(print)"])
def test_a_name_that_has_left_its_layer_decides_nothing(tmp_path, other):
    finished = Shop(tmp_path, f"{ROUTE}\nroute = {other}", CASE).gate()
    assert finished.code == 2 and "agent:route is not decorated" in finished.reasons["problem"]


@pytest.mark.parametrize(
    "decorator", ["lambda f: lambda: f()", "lambda f: __import__('argparse').Namespace(func=f)"]
)
def test_a_layer_is_found_inside_what_a_framework_made_of_it(tmp_path, decorator):
    assert Shop(tmp_path, f"{ROUTE}\nroute = ({decorator})(route)", CASE).failures() == {}


def test_an_override_that_never_calls_the_layer_fails_the_case(tmp_path):
    agent = """
    class Router:
        @lw.layer("routing")
        def route(self):
            return "human"

    class Replacing(Router):
        def route(self):
            return "orders"

    class Extending(Router):
        def route(self):
            return super().route()
    """
    cases = "\n".join(
        f"- {{id: {name}, call: agent:Router.route, factory: agent:{name}, expect: human}}"
        for name in ("Router", "Replacing", "Extending")
    )
    assert Shop(tmp_path, agent, cases).failures() == {
        "Replacing": "agent:Replacing overrides route, so agent:Router.route no longer runs"
    }


def test_layers_from_one_factory_stay_apart(tmp_path):
    shop = Shop(tmp_path, GUARDS, "- {id: a, call: agent:unsafe, args: {text: bomb}, expect: true}")
    finished = shop.locked().gate()
    assert (finished.code, finished.json["uncovered"]) == (0, ["escalation"])
    shop.edit("cases/main.yaml", "agent:unsafe", "agent:guard.<locals>.check")
    assert "several layers (escalation, safety)" in shop.gate().reasons["problem"]


def test_a_cache_around_a_layer_does_not_hide_it_from_blame(tmp_path):
    agent = """
    import functools

    @functools.cache
    @lw.layer("normalise")
    def normalise(text):
        return text.lower()

    @lw.layer("pricing")
    def price():
        return 4

    @lw.layer("reply")
    def reply(text):
        return f"{normalise(text)} {price()}"
    """
    cases = "\n".join(f"- {{id: {id}, call: agent:reply, args: {{text: Tea}}, expect: tea 4}}" for id in "ab")
    shop = Shop(tmp_path, agent, cases).locked()
    shop.edit("agent.py", "return 4", "return 9")
    assert shop.gate().json["causes"] == [{"layer": "pricing", "cases": 2, "fell_with": ["reply"]}]


def test_setup_that_cannot_apply_fails_the_case(tmp_path):
    cases = """
    - {id: state, call: agent:route, state: {x: 1}, expect: human}
    - {id: factory, call: agent:route, factory: agent:absent, expect: human}
    """
    assert Shop(tmp_path, ROUTE, cases).failures() == {
        "state": "state: agent:route is not a method",
        "factory": "factory: the configured modules define no agent:absent",
    }


def test_isolated_mode_misses_no_write_that_went_with_a_layer(tmp_path):
    cases = """
    - id: write
      call: agent:route
      calls: [{layer: audit, returns: null, calls: [{boundary: db, returns: null}]}]
      expect: human
    - {id: pure, call: agent:route, calls: [{layer: audit, returns: null}], expect: human}
    """
    shop = Shop(tmp_path, ROUTE, cases)
    gone = {"write": "the boundary db was called less often than recorded"}
    assert shop.failures() == shop.failures("--mode", "isolated") == gone


def test_lock_warns_of_slices_that_guard_little(tmp_path):
    agent = f"""{ROUTE}
import os

@lw.layer("log")
def log(text):
    if not text:
        route()

@lw.layer("dice")
def dice():
    for _ in range(8):
        log(os.urandom(8).hex())
    return 1
"""
    cases = f"""{CASE}
- {{id: b, call: agent:log, args: {{text: x}}, expect: null}}
- {{id: c, call: agent:dice, expect: 1}}"""
    shop = Shop(tmp_path, agent, cases, 'pytest = ["test_typo.py"]')
    shop.write("test_typo.py", 'import pytest\n@pytest.mark.layerwatch("ruoting")\ndef test_it(): pass')
    warned = shop.run("lock", "--json").json
    assert (warned["hollow"], warned["unknown"], warned["unsteady"]) == (["log"], ["ruoting"], ["c"])
    assert shop.run("lock").out.count("Warning:") == 3
