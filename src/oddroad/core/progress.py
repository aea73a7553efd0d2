"""The progress of every long job, on standard error: a bar with the time left or, in a log, a line now and then."""

import time
from datetime import timedelta
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeRemainingColumn


class _Logged(Progress):
    def __init__(self, console: Console, seconds: float) -> None:
        super().__init__(console=console, disable=True, auto_refresh=False, speed_estimate_period=300)
        self._seconds, self._said = seconds, time.monotonic()

    def advance(self, task_id: TaskID, advance: float = 1) -> None:
        self.update(task_id, advance=advance)

    def update(self, task_id: TaskID, **changes: Any) -> None:
        super().update(task_id, **changes)
        if time.monotonic() - self._said >= self._seconds:
            self._said, task = time.monotonic(), next(task for task in self.tasks if task.id == task_id)
            share = f"{task.percentage:.0f} %" if task.total else f"{task.completed:,.0f} done"
            left = f", {timedelta(seconds=task.time_remaining)} left" if task.time_remaining else ""
            self.console.print(f"oddroad: {task.description}: {share}{left}")


def progress_bar(*, hidden: bool = False, log_seconds: float = 60) -> Progress:
    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    if not (hidden or console.is_terminal):
        return _Logged(console, log_seconds)
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=console,
        redirect_stdout=False,
        disable=hidden,
    )
