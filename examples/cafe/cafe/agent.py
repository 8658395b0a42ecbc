"""One conversation with one customer. The layers decide what to say, and the model words it."""

import layerwatch as lw
from cafe import catalogue
from cafe.checkout import pickup, reprice
from cafe.guards import route
from cafe.language import correct, reformulate, resolve
from cafe.models import Calendar, Model, ScriptedModel, complete, today
from cafe.ordering import Cart, Line, amend, decompose, extract, hazards, problems
from cafe.replying import DELIVERY, HOURS, OFFER, Memory, answer, envelope, suggestion

SYSTEM_MESSAGE = f"""You take orders for a coffee shop.
Only discuss the coffee shop, its menu and the customer's order, and politely decline anything else.
Always write in a formal, courteous tone, with no slang or emoji.
{DELIVERY}
{HOURS}
{OFFER}"""

_FIXED_DRAFTS = {
    "refuse": "I am afraid that I cannot do that. May I help you with an order?",
    "human": "I apologise for the trouble. A member of our staff will assist you shortly.",
    "off-topic": "I am afraid that I can only help with our menu and your order. May I offer you a coffee?",
    "greet": "It is a pleasure to serve you. What would you like to drink?",
    "reject": "I apologise. What would you like to change in your order?",
    "unknown": "I beg your pardon. Which drink from our menu would you like?",
}


class Agent:
    def __init__(
        self,
        tenant: str | None = None,
        model: Model | None = None,
        calendar: Calendar | None = None,
        system: str = SYSTEM_MESSAGE,
    ) -> None:
        self.catalogue = catalogue.load(tenant)
        self.model = model or ScriptedModel()
        self.calendar = calendar
        self.system = system
        self.cart = Cart()
        self.memory = Memory()
        self.history: list[dict[str, str]] = []
        self.misses = 0

    @lw.turn
    def respond(self, message: str) -> str:
        last_drink = self.cart.lines[-1].drink if self.cart.lines else None
        text = reformulate(correct(message, self.catalogue), last_drink)
        self.memory.note(text)
        handler = route(text, self.catalogue, bool(self.cart.lines), self.misses)
        self.misses = self.misses + 1 if handler == "unknown" else 0
        prompt = envelope(self.system, self.history, message, self._draft(handler, text))
        reply = complete(self.model, prompt)
        self.history += [{"role": "user", "content": prompt.message}, {"role": "assistant", "content": reply}]
        return reply

    def _draft(self, handler: str, text: str) -> str:
        match handler:
            case "add" | "replace":
                clauses = decompose(text, self.catalogue)
                lines = [line for clause in clauses if (line := extract(clause, self.catalogue))]
                return self._order(lines, replacing=handler == "replace")
            case "amend":
                return self._order([amend(self.cart.lines[-1], text, self.catalogue)], replacing=True)
            case "remove":
                self.cart.remove(resolve(text, self.catalogue)["drinks"])
                return self._summary()
            case "confirm":
                return self._check_out()
            case "ask":
                fact = answer(text, today(self.calendar), self.catalogue)
                return f"Thank you for asking. {fact}" if fact else _FIXED_DRAFTS["unknown"]
        return _FIXED_DRAFTS[handler]

    def _order(self, lines: list[Line], replacing: bool) -> str:
        if not lines:
            return _FIXED_DRAFTS["unknown"]
        if refusal := self._refusal(lines):
            return refusal
        if replacing:
            self.cart.lines.pop()
        for line in lines:
            self.cart.add(line)
        return self._summary()

    def _refusal(self, lines: list[Line]) -> str | None:
        for line in lines:
            if found := problems(line, self.catalogue):
                return f"I regret that {', and '.join(found)}. Would you like something else?"
            if found := hazards(line, self.memory.allergies, self.catalogue):
                return f"Please note that this {line.drink} contains {' and '.join(found)}. May I change it?"
        return None

    def _summary(self) -> str:
        lines = self.cart.lines
        if not lines:
            return "Certainly. Your order is now empty."
        bill = reprice(lines, today(self.calendar), self.catalogue)
        order = " and ".join(map(str, lines)) + (", to go" if self.memory.to_go else "")
        syrup = suggestion(lines, self.catalogue)
        return (
            f"Certainly. Your order is {order}. The total is {self.catalogue.money(bill.total)}. "
            + (f"You may add {syrup} if you wish. " if syrup else "")
            + "Is that correct?"
        )

    def _check_out(self) -> str:
        # Checked again: lines may have been joined, or an allergy mentioned, since each was added.
        if refusal := self._refusal(self.cart.lines):
            return refusal
        where = pickup(self.memory.name, self.memory.to_go)
        self.cart.remove([])
        return f"Thank you. Your order has been placed, and you may collect it {where}."
