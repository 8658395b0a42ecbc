import pytest

from support.gate_project import Shop

AGENT = """
ALIASES = {"flat white": "latte", "brew": "coffee"}

@lw.layer("ontology")
def resolve(word):
    return ALIASES.get(word, word)

@lw.layer("extraction")
def extract(text):
    return [resolve(word) for word in text.split(", ")]

@lw.layer("pricing")
def total(items):
    return sum(3 if item == "latte" else 2 for item in items)

@lw.layer("spelling")
def tidy(text):
    return text.lower()

@lw.layer("upsell")
def suggest(): ...

@lw.turn
def respond(message):
    return f"That is {total(extract(tidy(message)))}"

def no_aliases(result, arguments):
    return arguments["word"]
"""
CASES = """
- {id: alias, call: agent:resolve, args: {word: flat white}, expect: latte}
- {id: other-alias, call: agent:resolve, args: {word: brew}, expect: coffee}
- {id: plain, call: agent:resolve, args: {word: tea}, expect: tea}
- {id: two, call: agent:extract, args: {text: "tea, flat white"}, expect: {$subset: [latte]}}
- {id: sum, call: agent:total, args: {items: [latte, tea]}, expect: 5}
- {id: order, call: agent:respond, args: {message: "Flat white, tea"}, expect: That is 5}
"""


@pytest.fixture(scope="module")
def lock(tmp_path_factory):
    return Shop(tmp_path_factory.mktemp("shop"), AGENT, CASES).locked().read("layerwatch.lock")


@pytest.mark.parametrize(
    ("old", "new", "cause", "fell_with"),
    [
        ('"flat white": "latte", ', "", "ontology", ["end-to-end", "extraction"]),  # not the worst slice
        ("resolve(word) for", "resolve(word.upper()) for", "extraction", ["end-to-end"]),
        ('text.split(", ")]', 'text.split(", ")][-1:] * 2', "extraction", ["end-to-end"]),  # its slice passes
        ("text.lower()", "text", "spelling", ["end-to-end"]),  # uncovered, and only feeds the others
        ("That is", "It is", "end-to-end", []),
        ("return text.lower()", "while True: pass", "spelling", ["end-to-end"]),
    ],
)
def test_the_broken_layer_is_the_only_suspect(tmp_path, lock, old, new, cause, fell_with):
    shop = Shop(tmp_path, AGENT.replace(old, new), CASES, 'timeout = "1s"')
    shop.write("layerwatch.lock", lock)
    answer = shop.gate().json
    assert (answer["status"], answer["suspects"]) == ("fail", [cause])
    assert answer["causes"][0]["fell_with"] == fell_with


def test_a_change_that_fails_no_case_is_still_reported(tmp_path, lock):
    shop = Shop(tmp_path, AGENT.replace("ALIASES.get(word, word)", "ALIASES.get(word, 'tea')"), CASES)
    shop.write("layerwatch.lock", lock)
    assert shop.gate().json["moved"] == []
    shop.edit("agent.py", "text.lower()", "text.lower() + '!'")
    answer = shop.gate().json
    assert (answer["status"], answer["moved"]) == ("pass", ["spelling"])


def test_two_broken_layers_are_both_suspects(tmp_path, lock):
    shop = Shop(tmp_path, AGENT.replace('"flat white": "latte", ', "").replace("else 2", "else 9"), CASES)
    shop.write("layerwatch.lock", lock)
    assert shop.gate().json["suspects"] == ["ontology", "pricing"]


def test_a_recorded_case_is_blamed_where_it_leaves_its_recording_or_isolated_from_it(tmp_path):
    case = """
    - id: recorded
      call: agent:extract
      args: {text: brew}
      calls: [{layer: ontology, args: {word: brew}, returns: espresso}]
      expect: [espresso]
    """
    shop = Shop(tmp_path, AGENT, case)
    [failure] = shop.gate().json["failures"]
    assert failure["origin"] == "ontology"
    assert 'returned "coffee"; the recording has "espresso"' in failure["evidence"]
    assert shop.failures("--mode", "isolated") == {}


def test_injection_separates_caught_survived_and_harmless_faults(tmp_path):
    shop = Shop(tmp_path, AGENT, CASES)
    layers = [word for layer in ("extraction", "pricing", "upsell") for word in ("--layer", layer)]
    rows = {(row["layer"], row["fault"]): row for row in shop.run("inject", "--json", *layers).json["faults"]}
    assert rows["pricing", "negation"] == {
        "layer": "pricing",
        "fault": "negation",
        "outcome": "caught",
        "aggregate_change": pytest.approx(-2 / 6),
        "slices": {"end-to-end": -1.0, "pricing": -1.0},
        "suspects": ["pricing"],
        "suspect_rank": 1,
        "slice_rank": 1,
    }
    assert rows["extraction", "constant"]["outcome"] == "survived"
    assert rows["extraction", "negation"]["outcome"] == rows["pricing", "constant"]["outcome"] == "no_effect"
    assert rows["upsell", "exception"]["outcome"] == "unreached"
    assert [rows["extraction", kind]["suspect_rank"] for kind in ("identity", "drop", "exception")] == [
        1,
        1,
        1,
    ]
    assert not (tmp_path / "layerwatch.lock").exists()


def test_the_users_own_fault_and_the_matrix(tmp_path):
    shop = Shop(tmp_path, AGENT, CASES)
    report = shop.run("inject", "--layer", "ontology", "--fault", "agent:no_aliases").out
    [row] = [line.split() for line in report.splitlines() if line.startswith("ontology")]
    assert row == ["ontology", "no_aliases", "66.7", "1", "3", "100", "67", "100"]
    assert "did you mean 'ontology'" in shop.run("inject", "--layer", "ontolgy").err


def test_faults_reach_coroutines_generators_and_state(tmp_path):
    agent = """
    class Cart:
        lines = ()

        @lw.layer("cart", state=["lines"])
        async def add(self, item):
            self.lines += (item,)

        @lw.layer("cart")
        async def words(self, items):
            for item in items:
                yield item
    """
    cases = """
    - {id: add, call: agent:Cart.add, args: {item: a}, expect_state: {lines: {$tuple: [a]}}}
    - {id: words, call: agent:Cart.words, args: {items: [a, b]}, expect: [a, b]}
    """
    report = (
        Shop(tmp_path, agent, cases).run("inject", "--json", "--fault", "identity", "--fault", "drop").json
    )
    assert [row["slices"] for row in report["faults"]] == [{"cart": -0.5}, {"cart": -1.0}]
