"""A command's arguments, split into options and operands. Options are named as in the tables: "-k --keep"."""

from collections.abc import Sequence

from msgspec import Struct

from watchbill.grade.patterns import words


class Arguments(Struct):
    options: list[tuple[str, str]]
    """Each with its value, or an empty string."""
    operands: list[str]

    def named(self, names: str) -> list[tuple[str, str]]:
        return [option for option in self.options if option[0] in words(names)] if names and self.options else []

    def has(self, names: str) -> bool:
        return bool(self.named(names))

    def values(self, names: str) -> list[str]:
        return [value for _, value in self.named(names) if value]

    def last(self, names: str) -> str:
        """The value that counts, or an empty string."""
        return "".join(self.values(names)[-1:])

    def has_letter(self, letter: str) -> bool:
        """Whether a short option is given, alone or in a cluster such as `-rf`."""
        return any(letter in name and not name.startswith("--") for name, _ in self.options)


def split(given: Sequence[str], valued: str = "", *, options_first: bool = False) -> Arguments:
    """`valued` names the options that take the next word. With `options_first`, the first operand ends them."""
    found = Arguments([], [])
    rest = iter(given)
    for word in rest:
        if len(word) < 2 or word[0] != "-":
            found.operands.append(word)
            if options_first:
                found.operands += rest
        elif word in words(valued):
            found.options.append((word, next(rest, "")))
        else:
            name, _, value = word.partition("=")
            found.options.append((name, value))
    return found
