import re

from support.gate_project import Shop
from support.shared import ROOT

AGENT = """
import layerwatch as lw

@lw.boundary("llm")
def complete(prompt): ...

@lw.layer("routing")
def route(text):
    return "human" if "refund" in text else "order"

@lw.layer("reply")
def compose(text):
    try:
        return complete(text)
    except TimeoutError:
        return complete(text)

class Cart:
    lines = ()

    @lw.layer("cart", state=["lines"])
    def add(self, item):
        self.lines = [*self.lines, item]

    @lw.turn
    def respond(self, message):
        self.add(message)
        return f"Added {message}"
"""


def test_the_manuals_cases_pass(tmp_path):
    manual = (ROOT / "docs" / "cases.md").read_text(encoding="utf-8")
    cases, [settings] = (re.findall(rf"```{kind}\n(.*?)```", manual, re.DOTALL) for kind in ("yaml", "toml"))
    shop = Shop(tmp_path, "", "".join(cases), settings)
    shop.write("shop/agent.py", AGENT)
    shop.write("shop/testing.py", "from shop.agent import Cart as new_cart\nload_catalogue = dict")
    answer = shop.gate().json
    assert (answer["failures"], answer["aggregate"]["passed"]) == ([], 4)
