"""A command's arguments, split into options and operands."""

from collections.abc import Collection, Sequence

from msgspec import Struct


class Arguments(Struct):
    options: list[tuple[str, str]]
    """Each with its value, or an empty string."""
    operands: list[str]

    def has(self, names: Collection[str]) -> bool:
        return any(name in names for name, _ in self.options)

    def values(self, names: Collection[str]) -> list[str]:
        return [value for name, value in self.options if name in names and value]

    def has_letter(self, letter: str) -> bool:
        """Whether a short option is given, alone or in a cluster such as `-rf`."""
        return any(letter in name and not name.startswith("--") for name, _ in self.options)


def split(words: Sequence[str], valued: Collection[str] = (), *, options_first: bool = False) -> Arguments:
    """`valued` names the options that take the next word. With `options_first`, the first operand ends them."""
    found = Arguments([], [])
    rest = iter(words)
    for word in rest:
        if len(word) < 2 or word[0] != "-":
            found.operands.append(word)
            if options_first:
                found.operands += rest
        elif word in valued:
            found.options.append((word, next(rest, "")))
        else:
            name, _, value = word.partition("=")
            found.options.append((name, value))
    return found
