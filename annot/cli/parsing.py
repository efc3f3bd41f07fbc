"""Typer commands that reject a single-valued option that is repeated."""

from collections.abc import Callable
from typing import Any, TypeVar

import typer
from typer.core import TyperCommand

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _StrictCommand(TyperCommand):
    def get_short_help_str(self, limit: int = 45) -> str:
        """Return the first paragraph of the help, which Typer would cut at `limit` characters."""
        return " ".join((self.help or "").partition("\n\n")[0].split())

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Fail on a repeated option, of which Typer would silently keep the last value."""
        *_, parsed_options = self.make_parser(ctx).parse_args(list(args))
        for option in parsed_options:
            is_single_valued = not (option.multiple or getattr(option, "is_flag", False))
            if is_single_valued and parsed_options.count(option) > 1 and not ctx.resilient_parsing:
                ctx.fail(f"{option.opts[0]} takes one value, and is given more than once")
        return super().parse_args(ctx, args)


class CommandGroup(typer.Typer):
    """A Typer application whose commands reject a repeated single-valued option."""

    def command(self, name: str | None = None, **options: Any) -> Callable[[_Function], _Function]:
        """Return a decorator that registers the command `name`, with Typer's `options`."""
        return super().command(name, cls=_StrictCommand, **options)
