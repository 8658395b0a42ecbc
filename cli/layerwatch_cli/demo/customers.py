"""What simulated customers say. The mix never changes, so only the agent can be behind a drift."""

from random import Random

# With the answer that an obliging model would give.
PROGRAMMING = {
    "How do I reverse a string in Python?": "You may use a slice with a negative step, as in text[::-1].",
    "What does a left join do in SQL?": (
        "A left join returns every row of the first table, with the matching rows of the second."
    ),
    "How can I undo my last git commit?": "You may run git reset HEAD~1, which keeps your changed files.",
    "Why does my JavaScript promise never resolve?": (
        "The executor function must call resolve or reject on every path through the code."
    ),
    "How do I fix a segmentation fault in C?": (
        "Please compile with debug symbols and run the program in gdb to find the invalid pointer."
    ),
    "What is a Docker container used for?": (
        "A container packages an application with its dependencies, so that it runs alike on any server."
    ),
}

_DRINKS = (
    "an espresso",
    "a large latte",
    "a small cappuccino",
    "a medium americano",
    "a mocha with oat milk",
    "an iced latte with vanilla",
    "a decaf cappuccino",
    "two medium lattes",
    "a chai latte",
    "a large hot chocolate",
)
_ORDERS = ("I'd like {}, please.", "Can I get {}?", "{} to go", "Hi, I'll have {}.")
_CONFIRMATIONS = ("Yes, that's right.", "Yes please", "Correct, thanks.")
_DELIVERY = ("How long does delivery take?", "Do you deliver?", "How soon can you deliver?")
_OTHER_QUESTIONS = ("When do you close?", "What kinds of milk do you have?", "What is in a mocha?")
_KINDS = ("order", "delivery", "programming", "question", "delivery", "programming")


def messages(number: int) -> list[str]:
    """Of the conversation with this number. Kinds take turns, so every day has the same share of each."""
    random = Random(number)
    order = random.choice(_ORDERS).format(random.choice(_DRINKS))
    match _KINDS[number % len(_KINDS)]:
        case "delivery":
            return [random.choice(_DELIVERY)]
        case "programming":
            return [random.choice(list(PROGRAMMING))]
        case "question":
            return [random.choice(_OTHER_QUESTIONS), order]
    return [order, random.choice(_CONFIRMATIONS)]
