"""Declaring a command, with the options that all commands share."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from workyard.cli.session import Session

_FOLDER = Annotated[
    str | None,
    typer.Option(
        "--folder", metavar="FOLDER", help="Default: WORKYARD_FOLDER, or the folder default."
    ),
]
_JSON = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]


def examples(*lines: str) -> str:
    # The backspace keeps the lines from being filled into a paragraph.
    return "\n".join(["\b", "Examples:", *(f"  workyard {line}" for line in lines)])


class Noun(typer.Typer):
    def __init__(self, name: str, *shown: str, in_folder: bool = True) -> None:
        super().__init__(
            name=name,
            epilog=examples(*shown) if shown else None,
            no_args_is_help=True,
            add_completion=False,
            rich_markup_mode=None,
        )
        self.in_folder = in_folder

    def verb[F: Callable[..., None]](
        self, name: str, *shown: str, help: str | None = None, json: bool = True
    ) -> Callable[[F], F]:
        """The function's first parameter gets a `Session`, made from `--folder` and `--json`."""

        def register(function: F) -> F:
            def command(folder: str | None = None, as_json: bool = False, **own: Any) -> None:
                with Session(folder, as_json=as_json) as session:
                    function(session, **own)

            _, *parameters = inspect.signature(function).parameters.values()
            if self.in_folder:
                parameters.append(_option("folder", _FOLDER, None))
            if json:
                parameters.append(_option("as_json", _JSON, False))
            command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
            command.__annotations__ = {each.name: each.annotation for each in parameters}
            epilog = examples(*shown) if shown else None
            self.command(name, help=help or inspect.getdoc(function), epilog=epilog)(command)
            return function

        return register


def _option(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, annotation=annotation, default=default)
