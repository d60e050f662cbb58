"""Declaring a command, with the options that commands share."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from workyard.cli.session import Session

_FOLDER = Annotated[
    str | None,
    typer.Option("--folder", metavar="FOLDER", help="Default: WORKYARD_FOLDER, or 'default'."),
]
_JSON = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]


def examples(*lines: str) -> str | None:
    # The backspace keeps the lines from being filled into a paragraph.
    shown = ["\b", "Examples:", *(f"  workyard {line}" for line in lines)]
    return "\n".join(shown) if lines else None


class Noun(typer.Typer):
    def __init__(self, *shown: str, in_folder: bool = True) -> None:
        super().__init__(epilog=examples(*shown), no_args_is_help=True, rich_markup_mode=None)
        self._in_folder = in_folder

    def verb[F: Callable[..., None]](
        self, name: str, *shown: str, help: str | None = None, json: bool = True
    ) -> Callable[[F], F]:
        """The function's first parameter gets a `Session`, made from `--folder` and `--json`.

        A parameter whose type is a dataclass stands for an option for each of its fields.
        """

        def register(function: F) -> F:
            _, *own = inspect.signature(function).parameters.values()
            groups = [each for each in own if dataclasses.is_dataclass(each.annotation)]

            def command(folder: str | None = None, as_json: bool = False, **given: Any) -> None:
                for group in groups:
                    fields = {each.name: given.pop(each.name) for each in _options_of(group)}
                    given[group.name] = group.annotation(**fields)
                with Session(folder, as_json=as_json) as session:
                    function(session, **given)

            parameters = [*(_options_of(each) if each in groups else [each]) for each in own]
            parameters += [_option("folder", _FOLDER, None)] * self._in_folder
            parameters += [_option("as_json", _JSON, False)] * json
            parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in parameters]
            command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
            command.__annotations__ = {each.name: each.annotation for each in parameters}
            text = help or inspect.getdoc(function)
            self.command(name, help=text, epilog=examples(*shown))(command)
            return function

        return register


def _options_of(group: inspect.Parameter) -> list[inspect.Parameter]:
    fields = dataclasses.fields(group.annotation)
    return [_option(field.name, field.type, field.default) for field in fields]


def _option(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, annotation=annotation, default=default)
