"""`layerwatch alerts`: list drift alerts, show one with its causes, accept one, or undo that."""

import argparse
import json

from layerwatch_cli import options
from layerwatch_cli.client import Client
from layerwatch_cli.drift_output import outcome, print_alert, print_table, when
from layerwatch_cli.terminal_chart import printable
from layerwatch_detectors.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", default="list", choices=("list", "show", "accept", "undo"))
    parser.add_argument("id", nargs="?", metavar="ID", help="the alert to show, accept or undo")
    parser.add_argument("--note", metavar="TEXT", help="with accept: why the change was intended")
    parser.add_argument("--open", action="store_true", help="with list: only the alerts that are open")
    options.add_server(parser)
    options.add_project(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    if args.action != "list" and not args.id:
        raise InputError(
            f"which alert? `layerwatch alerts` lists the ids for `layerwatch alerts {args.action} ID`"
        )
    if args.action == "accept" and not (args.note or "").strip():
        raise InputError('say why the change was intended, with --note "..."')
    client = Client(args.server, options.project_name(args))
    if args.action == "list":
        answer = client.get("alerts", state="open" if args.open else None)
    elif args.action == "show":
        answer = client.get("alerts", args.id)
    elif args.action == "accept":
        answer = client.request("POST", "alerts", args.id, "accept", body={"note": args.note})
    else:
        answer = client.request("DELETE", "alerts", args.id, "accept")

    if args.json:
        print(json.dumps(answer, indent=2))
    elif args.action == "show":
        print_alert(answer)
    elif args.action == "accept":
        effect = "The rule is retired" if answer["detector"] == "silence" else "The baseline starts again"
        print(
            printable(
                f"Accepted: {answer['summary']}. {effect}; `layerwatch alerts undo {args.id}` undoes that."
            )
        )
    elif args.action == "undo":
        print(printable(f"Undone: {answer['summary']} ({outcome(answer)})."))
    elif answer["alerts"]:
        rows = [
            (a["id"], a["severity"], when(a["opened"]), a["summary"], outcome(a)) for a in answer["alerts"]
        ]
        print_table([("id", "severity", "opened (UTC)", "what", "outcome"), *rows])
    else:
        print(
            printable(
                f"{client.project} has no {'open ' * args.open}alerts. `layerwatch drift` shows each rule."
            )
        )
    return 0
