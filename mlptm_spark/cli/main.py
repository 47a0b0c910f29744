"""`mlptm JOB ...`, and the same under spark-submit.

The slow imports wait until the command runs, so that a signal or failure in them is reported too.
"""

from __future__ import annotations

import atexit
import gc
import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from importlib.abc import MetaPathFinder

from mlptm_spark.cli import terminal
from mlptm_spark.cli.common_options import CommonOptions
from mlptm_spark.cli.interruptions import Interruptions
from mlptm_spark.cli.outcomes import BAD_INPUT, BUSY, DONE, FAILED, Outcome
from mlptm_spark.cli.result_file import ResultFile
from mlptm_spark.errors import BusyError, InputError, NeedsSpark
from mlptm_spark.pipeline.jobs import JOBS
from mlptm_spark.storage.driver import Session, has_jvm, in_cluster_mode
from mlptm_spark.storage.locations import is_local

log = logging.getLogger(__name__)

_OBJECTS_PER_COLLECTION = 200_000
_STATUS_NAMES = {BAD_INPUT: "bad_input", BUSY: "busy"}


def main(arguments: list[str] | None = None) -> int:
    """Run one job, and return the exit status."""
    owns_process = arguments is None
    if arguments is None:
        arguments = sys.argv[1:]
        # Walking the libraries' objects would take a third of a short command, also as it ends.
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
        atexit.register(gc.freeze)
    options = CommonOptions.find(arguments)
    with Interruptions() as interruptions, terminal.logging_to_terminal(options.verbose):
        return _Command(options, interruptions, owns_process).run(arguments)


def _keep_arrow_from_pandas() -> None:
    """Arrow's first array would import pandas, for 0.2 s, only to see that it is no Series.

    It looks just once, and still imports pandas when a table is converted.
    """
    import pyarrow as pa

    class NoPandas(MetaPathFinder):
        def find_spec(self, name: str, *_: object, **__: object) -> None:
            if name == "pandas":
                raise ImportError(name)

    sys.meta_path.insert(0, finder := NoPandas())
    try:
        pa.array([])
    finally:
        sys.meta_path.remove(finder)


class _Command:
    def __init__(
        self, options: CommonOptions, interruptions: Interruptions, owns_process: bool
    ) -> None:
        self._owns_process = owns_process
        self._options = options
        self._interruptions = interruptions
        self._result_file: ResultFile | None = None
        self._lasting_session = ExitStack()  # a Hadoop file system needs Spark to the end

    def run(self, arguments: list[str]) -> int:
        try:
            try:
                self._clear_result_file()
                outcome = self._run_job(arguments)
            finally:
                self._interruptions.defer_signals()
        except (Exception, KeyboardInterrupt) as error:
            outcome = self._report_failure(error)
        status = self._write_result_file(outcome)
        with suppress(Exception):  # the outcome stands, whether or not Spark stops cleanly
            self._lasting_session.close()
        return status

    def _clear_result_file(self) -> None:
        if (path := self._options.result_file) is None:
            if in_cluster_mode():
                log.warning("cluster mode hides the exit status; to keep it, add --result-file URL")
            return
        # In cluster mode the driver's disk is a container's, so Spark's rule for paths holds.
        needs_spark = not is_local(path) or in_cluster_mode()
        spark = self._lasting_session.enter_context(self._session()) if needs_spark else None
        self._result_file = ResultFile.cleared(spark, path, self._options.other_arguments)

    def _run_job(self, arguments: list[str]) -> Outcome:
        from mlptm_spark.cli.options import parse

        try:
            parsed, settings = parse(arguments)
        except NeedsSpark:
            parsed, settings = parse(
                arguments, self._lasting_session.enter_context(self._session())
            )
        if self._owns_process:
            _keep_arrow_from_pandas()
        from mlptm_spark.cli.execution import execute  # only now, so that --help is quick

        job = JOBS[parsed.job]
        result = execute(job, settings, self._session, self._options.master)
        if parsed.json:
            terminal.print_result(terminal.printable_json(result))
        else:
            terminal.print_result(job.summary(terminal.printable_values(result)))
        return Outcome.of_result(result)

    @contextmanager
    def _session(self) -> Iterator[Session]:
        from mlptm_spark.engine.spark.session import session

        options = self._options
        job = JOBS.get(options.job or "")
        needs = (job.light_jvm, job.caches_on_disk) if job else (False, False)
        with session(options.master, options.verbose, *needs) as spark:
            cancel = spark.sparkContext.cancelAllJobs if has_jvm(spark) else spark.interruptAll
            self._interruptions.reinstall_handlers(cancel)
            yield spark

    def _report_failure(self, error: BaseException) -> Outcome:
        # After a signal, any error is its consequence.
        received = self._interruptions.received
        outcome = Outcome.of_signal(received) if received else Outcome.of_error(error)
        if self._options.verbose and not isinstance(error, InputError | BusyError):
            terminal.print_trace(error)
        terminal.print_error(outcome.lines)
        if self._options.job != "refresh":
            return outcome
        result = {"status": _STATUS_NAMES.get(outcome.status, "failed"), "error": outcome.message}
        if self._options.json:
            with suppress(OSError):  # the first error is the one to report
                terminal.print_result(terminal.printable_json(result))
        return replace(outcome, result=result)

    def _write_result_file(self, outcome: Outcome) -> int:
        """Returns the exit status."""
        try:
            if self._result_file:
                self._result_file.write(outcome)
        except InputError as error:
            terminal.print_error(error.args)
            return FAILED if outcome.status == DONE else outcome.status
        return outcome.status
