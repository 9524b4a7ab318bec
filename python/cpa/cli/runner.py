"""Behaviour common to all commands: strict options, UTF-8 streams, errors without tracebacks."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

from typer.core import TyperCommand

_INPUT_PARAMETERS = ("corpus", "files", "lines", "model", "patterns", "test", "texts", "vectors")
_MISSING_RUNTIME_MESSAGE = "DLL load failed"


class StrictCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Reject a repeated single-value option, of which Typer would silently keep the last."""
        _, _, parsed_options = self.make_parser(ctx).parse_args(args=list(args))
        for option in parsed_options:
            is_single_valued = not (option.multiple or getattr(option, "is_flag", False))
            if is_single_valued and parsed_options.count(option) > 1:
                ctx.fail(f"{option.opts[0]} is given twice. Keep one.")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        """Run the command so that its output files inherit the read restrictions of its inputs."""
        from cpa.utils.permissions import inherit_permissions

        values = [ctx.params[name] for name in _INPUT_PARAMETERS if name in ctx.params]
        paths = chain.from_iterable(
            value if isinstance(value, list | tuple) else [value] for value in values
        )
        with inherit_permissions(paths):
            return super().invoke(ctx)


@contextmanager
def handle_streams_and_errors() -> Iterator[None]:
    """Set the standard streams to UTF-8, and report expected errors with exit code 1."""
    # Windows defaults to a legacy code page, and an unbuffered stream ignores short writes.
    sys.stdout = open(sys.stdout.fileno(), "w", encoding="utf-8", errors="replace", closefd=False)  # noqa: SIM115
    sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        try:
            from cpa._core import CpaError

            yield
        finally:
            sys.stdout.flush()
    except ImportError as error:
        if _MISSING_RUNTIME_MESSAGE not in str(error):
            raise
        sys.exit(
            f"Error: {error}\nInstall Microsoft's Visual C++ Redistributable, which cpa's "
            "libraries need on Windows, and run the command again."
        )
    except (CpaError, OSError, MemoryError) as error:
        # Python flushes stdout again at exit, which must not raise.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            _print_error(error)
        sys.exit(1)


def _print_error(error: Exception) -> None:
    from cpa.report.terminal import make_safe_text, stderr_console
    from cpa.utils.pipes import restore_pipe_names

    message = str(error)
    if isinstance(error, MemoryError):
        message = "Out of memory. Close other programs, or split the input."
    elif isinstance(error, OSError) and error.strerror:
        path_prefix = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        message = f"{path_prefix}{error.strerror}. Fix that, and run the command again."
    stderr_console.print(
        make_safe_text("Error:", "bold red"),
        make_safe_text(restore_pipe_names(message)),
        soft_wrap=True,
    )
