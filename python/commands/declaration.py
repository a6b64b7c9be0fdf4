"""Declares a GDB command once: its words, help, completion and errors come from the declaration."""

from __future__ import annotations

import contextlib
import glob
import os
import shlex
from textwrap import dedent
from typing import Callable, Iterable, NamedTuple, Sequence, TypeVar

import gdb

import usample
from usample.output import printable

Action = TypeVar("Action", bound=Callable[..., None])

after_each_command: list[Callable[[], None]] = []
_usages: list[str] = []


class Argument(NamedTuple):
    name: str
    optional: bool = False
    is_file: bool = False
    suggestions: Sequence[str] | Callable[[], Iterable[str]] = ()
    is_expression: bool = False
    takes_line: bool = False  # It is the only argument, and gets the line as it was typed.

    def __str__(self) -> str:
        return f"[{self.name}]" if self.optional else self.name


def note(text: str) -> None:
    """Tells the user something that is not a command's result."""
    gdb.write(f"usample: {printable(text)}\n", gdb.STDERR)


def quoted(word: str) -> str:
    """The word as one argument of a GDB command."""
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"') + '"'


def split_words(line: str) -> list[str]:
    # GDB's own splitting would drop an unmatched quote, and so name another file.
    try:
        shlex.split(line)
    except ValueError:
        raise usample.Error("unmatched quote or backslash: write it's as \"it's\"") from None
    return gdb.string_to_argv(line)


def _files_starting(prefix: str) -> list[str]:
    """GDB's own completer would take all the arguments for one name."""
    expanded = os.path.expanduser(prefix)
    paths = glob.glob(glob.escape(expanded) + "*")
    if len(paths) == 1 and os.path.isdir(paths[0]):
        paths = glob.glob(glob.escape(paths[0]) + "/*") or paths
    return [prefix + path[len(expanded):] for path in paths]


class Command(gdb.Command):
    def __init__(
        self, name: str, arguments: Sequence[Argument], action: Callable[..., None], repeats: bool
    ):
        self.repeats = repeats
        self.usage = " ".join([name, *map(str, arguments)])
        _usages.append(self.usage)
        self.arguments = arguments
        self.action = action
        summary, _, details = (action.__doc__ or "").partition("\n")
        self.__doc__ = f"{summary}\nUsage: {self.usage}\n{dedent(details)}".rstrip()
        is_topic = name.startswith(("info ", "uinfo "))
        super().__init__(name, gdb.COMMAND_STATUS if is_topic else gdb.COMMAND_RUNNING)

    def invoke(self, argument: str, from_tty: bool) -> None:
        if not self.repeats:
            self.dont_repeat()
        try:
            self.action(*self.parse(argument))
        except (usample.Error, gdb.error) as error:
            raise gdb.GdbError(printable(str(error))) from None
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise gdb.GdbError(printable(f"{place}{error.strerror}")) from None
        finally:
            for action in after_each_command:
                action()

    def parse(self, line: str) -> list[str]:
        if self.arguments and self.arguments[0].takes_line:
            return [line]
        words = split_words(line)
        required = sum(not argument.optional for argument in self.arguments)
        if len(words) < required:
            raise usample.Error(f"Usage: {self.usage}")
        if len(words) > len(self.arguments):
            has_file = any(argument.is_file for argument in self.arguments)
            hint = " (put a name with spaces in quotes)" if has_file else ""
            raise usample.Error(f"Usage: {self.usage}{hint}")
        return [
            os.path.expanduser(word) if argument.is_file else word
            for argument, word in zip(self.arguments, words)
        ]

    def complete(self, text: str, word: str | None) -> object:
        *earlier, last = text.split(" ")
        takes_line = self.arguments and self.arguments[0].takes_line
        index = 0 if takes_line else len([each for each in earlier if each])
        if index >= len(self.arguments):
            return gdb.COMPLETE_NONE
        argument = self.arguments[index]
        if argument.is_expression:
            return gdb.COMPLETE_EXPRESSION
        if argument.is_file and not earlier:
            return gdb.COMPLETE_FILENAME
        source = _files_starting(last) if argument.is_file else argument.suggestions
        choices = source() if callable(source) else source
        # GDB replaces only `word`, which starts after the last punctuation.
        kept = len(last) - len(word or "")
        return [choice[kept:] for choice in choices if choice.startswith(last)]


class Prefix(gdb.Command):
    """A command that only has subcommands."""

    def __init__(self, name: str, category: int, summary: str):
        self.name = name
        self.__doc__ = summary
        super().__init__(name, category, prefix=True)

    def invoke(self, argument: str, from_tty: bool) -> None:
        usages = [usage for usage in _usages if usage.startswith(f"{self.name} ")]
        raise gdb.GdbError(f"Usage: {' | '.join(usages)}")


def command(name: str, *arguments: Argument, repeats: bool = False) -> Callable[[Action], Action]:
    """Makes a function a command. It gets a string for each argument that was given.

    If it `repeats`, an empty line runs it again.
    """

    def declare(action: Action) -> Action:
        Command(name, arguments, action, repeats)
        return action

    return declare


def topic(name: str, *arguments: Argument) -> Callable[[Action], Action]:
    """Makes a function both `info NAME` and `uinfo NAME`."""
    info, uinfo = command(f"info {name}", *arguments), command(f"uinfo {name}", *arguments)
    return lambda action: info(uinfo(action))


def alias(name: str, meaning: str) -> None:
    """A command of the user's own with that name stays."""
    with contextlib.suppress(gdb.error):
        gdb.execute(f"alias {name} = {meaning}")


Prefix("uinfo", gdb.COMMAND_STATUS, "Show things about the loaded recording.")
Prefix("ugo", gdb.COMMAND_RUNNING, "Go to another time in the loaded recording.")
