"""Running a command: validation, then the executor that its options ask for."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from annot.commands.base import Command, CommandContext, ParallelCommand, ResultT
from annot.parallel import Executor, ThreadExecutor
from annot.store.layout import StoreLayout


def run_command(command: Command[ResultT], context: CommandContext) -> ResultT:
    """Validate `command`, run it in `context`, and return its result."""
    command.validate()
    with ExitStack() as stack:
        if isinstance(command, ParallelCommand):
            executor = stack.enter_context(_open_executor(command, context.layout))
            context = replace(context, executor=executor)
        return command.run(context)


@contextmanager
def _open_executor(command: ParallelCommand, layout: StoreLayout) -> Iterator[Executor]:
    from annot.parallel.checkpointing import CheckpointingExecutor
    from annot.store.checkpoints import get_checkpoint_path
    from annot.store.transactions import read_store

    with ExitStack() as stack:
        if command.cluster is None:
            executor: Executor = ThreadExecutor(command.jobs)
        else:
            from annot.parallel.dask.certificates import resolve_tls_directory
            from annot.parallel.dask.connection import check_scheduler_build
            from annot.parallel.dask.executor import DaskExecutor
            from annot.parallel.dask.session import open_session

            tls_directory = resolve_tls_directory(command.tls)
            session = stack.enter_context(open_session(command.cluster, tls_directory))
            check_scheduler_build(session.fetch_identity(), command.cluster)
            # Report a misspelled name before waiting for a queue to start the workers.
            with read_store(layout) as snapshot:
                for reference in command.iter_references():
                    snapshot.get_object(reference.object_name)
            executor = DaskExecutor(session)
        checkpoint_path = get_checkpoint_path(layout, command.result_name)
        yield stack.enter_context(CheckpointingExecutor(executor, checkpoint_path))
