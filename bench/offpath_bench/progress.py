"""A sweep's progress and time left, on stderr."""

import time

from rich import progress as bars

from offpath_bench import terminal

#: In a log, a line this often takes the place of the bar.
_LINE_EVERY_S = 10
_REDRAW_EVERY_S = 0.2


def _clock(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02}"


class Progress:
    """Draws only between points: a drawing thread would take a core from the pollers."""

    def __init__(self, planned_ns: int, repetitions: int) -> None:
        self._planned_ns, self._repetitions = planned_ns, repetitions
        self._finished_ns = self._finished = 0
        self._began = self._shown = time.monotonic()
        self._bar = bars.Progress(
            bars.BarColumn(bar_width=20),
            bars.TextColumn("{task.description}", markup=False),
            console=terminal.stderr,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            disable=not terminal.stderr.is_terminal,
        )
        self._task = self._bar.add_task("", total=planned_ns)

    def __enter__(self) -> "Progress":
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def begin(self, point: str) -> None:
        now = time.monotonic()
        interval = _LINE_EVERY_S if self._bar.disable else _REDRAW_EVERY_S
        if self._finished and now - self._shown < interval:
            return
        self._shown = now
        pace = (now - self._began) / self._finished_ns if self._finished_ns else 1e-9
        left = _clock((self._planned_ns - self._finished_ns) * pace)
        line = f"{self._finished}/{self._repetitions}, {left} left: {point}"
        if self._bar.disable:
            terminal.tell(line)
        else:
            self._bar.update(
                self._task, completed=self._finished_ns, description=line, refresh=True
            )

    def finish(self, planned_ns: int) -> None:
        self._finished += 1
        self._finished_ns += planned_ns
