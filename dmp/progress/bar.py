"""A progress bar on standard error."""

from dmp.progress.snapshot import Snapshot


class Bar:
    """Draws a job from when it starts to run until it is over."""

    interval: float = 0.25
    patience: tuple[float, float] | None = None

    def __init__(self) -> None:
        from rich.console import Console
        from rich.live import Live

        self._console = Console(stderr=True, highlight=False)
        self._live = Live(
            console=self._console, auto_refresh=False, redirect_stdout=False, redirect_stderr=False
        )

    def show(self, snapshot: Snapshot) -> bool:
        from rich.progress_bar import ProgressBar
        from rich.table import Table

        progress = snapshot.progress
        if snapshot.state == "running" and not self._live.is_started:
            if snapshot.skipped:
                share = snapshot.skipped / progress.total
                self._console.print(f"Skipping the {share:.0%} of pairs that the store already holds.")
            self._live.start()
        if self._live.is_started:
            line = Table.grid(padding=(0, 1))
            line.add_row(snapshot.step, ProgressBar(1, progress.fraction, width=30), snapshot.line())
            self._live.update(line, refresh=True)
            if snapshot.is_over:
                self._live.stop()
                self._console.line(0 if self._console.is_terminal else 1)
        return not snapshot.is_over
