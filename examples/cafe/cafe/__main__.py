"""Talk to the agent: `python -m cafe`."""

import argparse
import sys
import uuid

import layerwatch as lw
from cafe.agent import SYSTEM_MESSAGE, Agent
from cafe.models import OpenAICompatibleModel

parser = argparse.ArgumentParser(prog="python -m cafe", description="Order a coffee, a line a message.")
parser.add_argument("--tenant", choices=["lisbon", "seattle"], default="lisbon")
parser.add_argument("--server", metavar="URL", help="send spans to this collector")
parser.add_argument("--model", metavar="NAME", help="default: a scripted model, which needs no key")
parser.add_argument("--model-url", metavar="URL", help="an OpenAI-compatible API; its key is CAFE_MODEL_KEY")
args = parser.parse_args()
if bool(args.model) != bool(args.model_url):
    parser.error("--model and --model-url go together")

if args.server:
    lw.configure(project="cafe", endpoint=args.server)
agent = Agent(args.tenant, OpenAICompatibleModel(args.model, args.model_url) if args.model else None)
if sys.stdin.isatty():
    print("What would you like to drink? (Ctrl-D to leave)")
with lw.conversation(uuid.uuid4(), system=SYSTEM_MESSAGE, tenant=args.tenant):
    for message in sys.stdin:
        print(agent.respond(message.strip()))
