"""`layerwatch inject`: breaks layers on purpose, in a process of their own. No file is changed."""

import argparse
import json

from layerwatch_cli import options
from layerwatch_cli.gate_reports import injection, text
from layerwatch_cli.progress import progress
from layerwatch_detectors.gate.faults import BUILT_IN
from layerwatch_detectors.gate.injection import inject
from layerwatch_detectors.gate.project import Project


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config(parser)
    options.add_json(parser)
    parser.add_argument(
        "--layer", action="append", default=[], metavar="NAME", help="can be repeated (default: every layer)"
    )
    parser.add_argument(
        "--fault",
        action="append",
        default=[],
        metavar="KIND",
        help=f"{', '.join(BUILT_IN)}, or your own module:function; can be repeated (default: the five)",
    )


def run(args: argparse.Namespace) -> int:
    report = inject(
        Project.load(args.config),
        layers=args.layer,
        kinds=args.fault,
        progress=lambda faults: progress(faults, "faults tried", len(faults)),
    )
    text.emit(json.dumps(report) if args.json else injection.render(report, text.use_colour()))
    return 0
