"""The commands and their options. An option that is a setting comes from its declaration."""

import argparse
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from streamguard import __version__
from streamguard.cli import commands
from streamguard.core.errors import SettingsError
from streamguard.core.settings import Settings
from streamguard.core.settings.declare import boolean
from streamguard.core.settings.loading import declared, key_of, load_settings, nearest
from streamguard.core.settings.reference import default_of, sections


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=_Help, allow_abbrev=False, **options)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # or -1e9 would be taken for an option

    def error(self, message: str) -> NoReturn:
        raise SettingsError(f"{message[0].upper()}{message[1:]}; see '{self.prog} --help'.")


class _Help(argparse.RawDescriptionHelpFormatter):
    def __init__(self, prog: str) -> None:
        super().__init__(prog, max_help_position=32)


def parse(words: Sequence[str] | None, environ: Mapping[str, str]) -> tuple[argparse.Namespace, Settings]:
    top, parsers = _parsers()
    arguments, rest = top.parse_known_args(words)
    if arguments.command is None:
        if rest:
            _refuse(rest[0], top)
        top.print_help(sys.stderr)
        top.exit(2)
    for word in rest:
        if word.startswith("-") or not hasattr(arguments, "files"):
            _refuse(word, parsers[arguments.command])
        arguments.files.append(word)  # files may stand on both sides of an option
    return arguments, settings_of(arguments, environ)


def settings_of(arguments: argparse.Namespace, environ: Mapping[str, str]) -> Settings:
    environ = environ if commands.ALL[arguments.command].configurable else {}
    return load_settings(_given(vars(arguments)), environ=environ, as_options=True)


def _given(arguments: dict[str, Any]) -> dict[str, Any]:
    given = {name: arguments.get(f"setting_{name}") for name in declared()}
    given |= {name: _table(name, given[name]) for name, about in declared().items() if about.table}
    return given | {"config": arguments.get("config"), "source": arguments.get("source")}


def _parsers() -> tuple[_Parser, dict[str, _Parser]]:
    top = _Parser(prog="streamguard", description=commands.ABOUT, epilog=commands.EXAMPLES)
    top.add_argument("--version", action="version", version=f"streamguard {__version__}")
    choice = top.add_subparsers(dest="command", metavar="COMMAND", title="commands")
    parsers = {}
    for name, command in commands.ALL.items():
        parsers[name] = parser = choice.add_parser(
            name,
            help=command.job,
            description=command.job,
            usage=f"streamguard {name} {command.usage}",
            prog=f"streamguard {name}",
            epilog="examples:\n" + "".join(f"  {line}\n" for line in command.examples) if command.examples else None,
        )
        command.add_arguments(parser)
        if command.configurable:
            parser.add_argument("--config", metavar="FILE", help="TOML: any setting, and rules for series patterns.")
        for title, names in sections().items():
            group = parser.add_argument_group(title)
            for setting in names:
                if name in declared()[setting].commands:
                    _add_option(group, setting)
    return top, parsers


def _add_option(group: argparse._ArgumentGroup, name: str) -> None:
    about = declared()[name]
    default = default_of(name)
    text = about.help + (f" Default: {default}." if default and default != "false" else "")
    options: dict[str, Any] = {"dest": f"setting_{name}", "help": text.replace("%", "%%")}
    if about.parse is boolean:
        options["action"] = argparse.BooleanOptionalAction
    else:
        options["action"] = "append" if about.repeatable or about.table else "store"
        options["metavar"] = "KEY=VALUE" if about.table else about.metavar or "|".join(about.choices) or "N"
    group.add_argument(*(about.flags or [f"--{key_of(name)}"]), **options)


def _table(name: str, pairs: list[str] | None) -> dict[str, str] | None:
    if pairs and not all("=" in pair for pair in pairs):
        raise SettingsError(f"Wrong value for --{key_of(name)}: expected KEY=VALUE.")
    return dict(pair.split("=", 1) for pair in pairs) if pairs else None


def _refuse(word: str, parser: argparse.ArgumentParser) -> NoReturn:
    if not word.startswith("-"):
        parser.error("too many arguments")
    option = word.partition("=")[0]
    raise SettingsError(f"'{parser.prog}' has no option {option}{nearest(option, parser._option_string_actions)}")
