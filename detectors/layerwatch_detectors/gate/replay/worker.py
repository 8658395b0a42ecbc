"""Reads a job from standard input, and reports a line of JSON for each case as it ends.

It first reports its plan, so the supervisor knows which case was running if no more lines come.
"""

import contextlib
import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

from layerwatch import _context, _registry
from layerwatch._registry import Instrumented
from layerwatch_detectors.errors import InputError
from layerwatch_detectors.gate.faults import Fault
from layerwatch_detectors.gate.replay.agent import Agent, describe, distrust_stale_bytecode, slice_of
from layerwatch_detectors.gate.replay.breaking import ActiveFault
from layerwatch_detectors.gate.replay.purity import Guard
from layerwatch_detectors.gate.replay.session import Session
from layerwatch_detectors.gate.replay.steps import CaseRun, Failure
from layerwatch_detectors.gate.results import CRASHED, FAILED, PASSED, SKIPPED, CaseResult


class Worker:
    def __init__(self, job: Mapping[str, Any], channel: TextIO) -> None:
        self.job = job
        self._channel = channel
        self._guard = Guard(job["timeout"], job["settings"]["allow_subprocesses"])
        self._session: Session | None = None  # while a case runs
        self._fault: ActiveFault | None = None

    def send(self, **message: object) -> None:
        self._channel.write(json.dumps(message) + "\n")
        self._channel.flush()

    def enter_pure_mode(self) -> None:
        os.chdir(self.job["root"])
        sys.path[:0] = [str(Path(path).resolve()) for path in self.job["settings"]["paths"]]
        distrust_stale_bytecode()
        self._guard.install()
        _registry.interceptor = self._intercept

    def load_agent(self) -> None:
        self.agent = Agent(self.job["settings"])
        if self.job["fault"]:
            self._fault = ActiveFault(Fault(*self.job["fault"]))
        self._guard.take_breaches()  # an import that managed without the network has done no harm
        self._guard.note_native_connections()

    def announce(self, plan: Sequence[CaseResult]) -> None:
        self.send(plan=[case[:6] for case in plan], layers=self.agent.layers())

    @contextlib.contextmanager
    def running(self, case: CaseResult, isolated: bool = False) -> Iterator[Session]:
        self.report_stray_breaches()
        self._session = Session(
            case.layer,
            self._guard,
            self.agent.types,
            isolated=isolated,
            locked_trail=self.job["trails"].get(case.name, ""),
            fault=self._fault,
        )
        _context.conversation.set(_context.Conversation(case.id, tenant=case.tenant or None))
        try:
            with self._guard.case():
                yield self._session
        finally:
            self._last_session, self._session = self._session, None

    def report(self, result: CaseResult) -> None:
        """For the case that just ran. What the guard saw counts, whatever the agent made of it."""
        session, breaches = self._last_session, self._guard.take_breaches()
        if self._guard.timed_out:
            message = f"no answer within {self._guard.timeout:g} s (gate.timeout)"
            result = result._replace(outcome=CRASHED, message=message, expected="", actual="")
        elif breaches and result.outcome != CRASHED:
            result = result._replace(outcome=FAILED, message=breaches[0], expected="", actual="")
        origin, evidence = (session.trail.origin, "") if result.passed else session.origin()
        result = result._replace(
            called=tuple(layer for layer in session.called if layer != result.layer),
            origin=origin,
            evidence=evidence,
            trail=str(session.trail),
            fault_changed=bool(self._fault and self._fault.take_changed()),
        )
        self.send(result=result, timed_out=self._guard.timed_out)

    def report_stray_breaches(self) -> None:
        for breach in self._guard.take_breaches():
            self.send(problem=f"outside any case, {breach}")

    def _intercept(self, target: Instrumented, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if session := self._session:
            return session.intercept(target, args, kwargs)
        if target.kind == "boundary":
            self._guard.refuse(
                f"the boundary {target.name} was called outside any case, where nothing answers it"
            )
        return target.function(*args, **kwargs)


def _run_files(worker: Worker) -> None:
    worker.load_agent()
    plan = []
    problems: dict[str, str] = {}  # each with the first place that has it
    for case_id, tenant, digest, place, definition in worker.job["cases"]:
        try:
            for turn in () if "skip" in definition else definition.get("turns", ()):
                worker.agent.target(turn.get("call", definition["call"]))
            layer = slice_of(worker.agent.target(str(definition["call"])))
        except InputError as error:
            if "skip" not in definition:
                problems.setdefault(str(error), place)
                continue
            layer = ""
        plan.append((CaseResult(case_id, layer, tenant, digest, FAILED, place), definition))
    for problem, place in problems.items():
        worker.send(problem=f"{place}: {problem}")
    worker.announce([case for case, _ in plan])
    for case, definition in plan:
        if "skip" in definition:
            worker.send(result=case._replace(outcome=SKIPPED, message=definition["skip"]))
        else:
            worker.report(_run_case(worker, case, definition))


def _run_case(worker: Worker, case: CaseResult, definition: Mapping[str, Any]) -> CaseResult:
    isolated = definition.get("mode", worker.job["settings"]["mode"]) == "isolated"
    try:
        with worker.running(case, isolated) as session:
            worker.agent.start_case(case.tenant)
            CaseRun(worker.agent, session, definition, case.tenant).run()
    except Failure as failure:
        return case._replace(message=failure.message, expected=failure.expected, actual=failure.actual)
    except (SystemExit, KeyboardInterrupt) as error:
        return case._replace(outcome=CRASHED, message=f"it tried to end the process: {describe(error)}")
    except BaseException as error:
        return case._replace(message=describe(error))
    return case._replace(outcome=PASSED)


def main() -> None:
    # What the agent prints goes to standard error, and can never be taken for a result.
    channel = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    channel.write("\n")  # ends whatever was printed while Python started
    worker = Worker(json.load(sys.stdin), channel)
    worker.enter_pure_mode()
    try:
        if worker.job["pytest"]:
            from layerwatch_detectors.gate.replay.marked_tests import run_marked_tests

            run_marked_tests(worker)
        else:
            _run_files(worker)
        worker.report_stray_breaches()
    except InputError as error:
        worker.send(problem=str(error))
    with contextlib.suppress(Exception):
        sys.stdout.flush()
    worker.send(done=True)
    os._exit(0)  # the agent's threads and exit handlers could block, or reach the network
