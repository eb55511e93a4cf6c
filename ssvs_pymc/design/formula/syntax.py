"""The algebra of formulas: text in, terms out. Nothing is evaluated here.

formulaic's own parser is not used because its cost per term rules out wide tables.
"""

import re
from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

MAX_INTERACTIONS = 250_000

QUOTED = r"""`[^`]*`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_TOKEN = re.compile(r"\s*(`[^`]*`|\*\*|[^\s+\-*/:^()~|`{}\[\]]+|\S)")
_BRACKET = re.compile(rf"{QUOTED}|[(\[{{]|[)\]}}]")
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, ":": 3, "**": 4, "^": 4}


class Atom(NamedTuple):
    """A column, or Python code that computes something from columns."""

    text: str
    is_code: bool = False


type Term = tuple[Atom, ...]
type _Sum = dict[frozenset[Atom], Term]  # an ordered set in which b:a is a:b


def split(formula: str) -> tuple[str, str]:
    """The two sides of a formula."""
    if not isinstance(formula, str):
        raise TypeError(f"The formula must be text such as 'y ~ .', not {type(formula).__name__}.")
    start = 0
    for token, start_after in _tokens(formula):
        if token == "~" and start:
            return formula[:start].strip(), formula[start_after:].strip()
        start = start_after
    raise ValueError(f"The formula {formula!r} has no response. Write it as 'y ~ a + b'.")


def single_atom(text: str) -> Atom:
    """The left side of a formula."""
    tokens = [token for token, _ in _tokens(text)]
    if len(tokens) > 1:
        raise ValueError(
            f"The response must be one column or one call, not {text!r}. Write I({text}) "
            "for arithmetic, and put a name with spaces or signs in backticks. For successes out "
            "of several attempts, make the successes the response and pass the attempts as trials=."
        )
    return _atom(tokens[0])


def _tokens(text: str) -> Iterator[tuple[str, int]]:
    """Each token and where it ends. A call, with all its arguments, is one token."""
    end = 0
    while match := _TOKEN.match(text, end):
        start, end = match.span(1)
        if match[1] == "{":
            end = _closed(text, start)
        elif match[1][0].isalpha() or match[1][0] in "_`":
            while tail := re.match(r" *[(\[]|\.\w+", text[end : end + 80]):
                end = end + tail.end() if tail[0][0] == "." else _closed(text, end)
        yield text[start:end], end


def _closed(text: str, start: int) -> int:
    depth = 0
    for match in _BRACKET.finditer(text, start):
        depth += (match[0] in "([{") - (match[0] in ")]}")
        if depth == 0:
            return match.end()
    raise ValueError(f"A bracket is never closed in the formula, at {text[start:][:40]!r}.")


def _atom(token: str) -> Atom:
    if quoted := re.fullmatch(r"""`([^`]*)`|Q\(\s*(?:"([^"]*)"|'([^']*)')\s*\)""", token):
        return Atom(quoted[quoted.lastindex or 1].strip())
    return Atom(token, is_code=token[-1] in ")]}" or token[0] == "`")


class Parser:
    """Expands the right side of a formula.

    `dot` gives the columns that `.` stands for; `is_column` tells numbers that name columns.
    """

    def __init__(
        self, text: str, dot: Callable[[], list[str]], is_column: Callable[[str], bool]
    ) -> None:
        self._text, self._dot, self._is_column = text, dot, is_column
        self._pending = [token for token, _ in _tokens(text)][::-1]
        self._spellings: dict[str, Atom] = {}
        self.written: set[Atom] = set()  # subtracted atoms too, so that a misspelt one is caught
        self.squared: set[Atom] = set()  # crossed with themselves, as in a:a

    def terms(self) -> list[Term]:
        """The terms, lower orders first and otherwise as written."""
        terms = self._expression(1)
        if self._pending:
            raise self._unexpected(self._pending[-1])
        return sorted(filter(None, terms.values()), key=len)

    def _expression(self, lowest: int) -> _Sum:
        signed = lowest == 1 and self._pending[-1:] in (["-"], ["+"])
        left = {} if signed else self._operand()
        while self._pending and _PRECEDENCE.get(self._pending[-1], 0) >= lowest:
            operator = self._pending.pop()
            if operator in ("**", "^"):
                left = self._power(left)
            else:
                right = self._expression(_PRECEDENCE[operator] + 1)
                self.squared |= _squared(left, operator, right)
                left = _combine(left, operator, right)
        return left

    def _power(self, base: _Sum) -> _Sum:
        order = self._pending.pop() if self._pending else ""
        if not order.isdecimal() or int(order) < 1:
            raise ValueError(f"In a formula, ** needs a positive whole number, not {order!r}.")
        if len(base) == 1 and int(order) > 1:
            name = "*".join(atom.text for atom in next(iter(base.values())))
            raise ValueError(
                f"In a formula, ** crosses terms, so {name}**{order} would be just {name}. "
                f"For the power, write I({name}**{order})."
            )
        terms = base
        for _ in range(min(int(order), len(base)) - 1):
            terms = terms | _crossed(terms, base)
        return terms

    def _operand(self) -> _Sum:
        token = self._pending.pop() if self._pending else ""
        if token == "(":
            inner = self._expression(1)
            if (closing := self._pending.pop() if self._pending else "") != ")":
                raise self._unexpected(closing)
            return inner
        if token == ".":
            atoms = map(Atom, self._dot())
            return {frozenset((atom,)): (atom,) for atom in atoms}
        if token in ("0", "1") and self._is_column(token):
            raise ValueError(
                f"In a formula, {token} stands for the intercept. Write `{token}` for the column."
            )
        if token == "0" or (token == "-" and self._pending[-1:] == ["1"]):
            raise _no_intercept()
        if token == "1":
            return {frozenset(): ()}
        if token in _PRECEDENCE or token in "~|)[]}`":
            raise self._unexpected(token)
        atom = _atom(token)
        if atom.is_code:
            unspaced = re.sub(rf"({QUOTED})|\s", r"\1", token)
            atom = self._spellings.setdefault(unspaced, atom)
        self.written.add(atom)
        return {frozenset((atom,)): (atom,)}

    def _unexpected(self, token: str) -> ValueError:
        if token == "|":
            return ValueError(
                "A formula can't hold '|'. For random effects, use spike_slab in a PyMC model."
            )
        if token == "%in%":
            return ValueError("A formula can't hold %in%. For b within a, write a/b or a:b.")
        if token[:1] in ("<", ">", "=", "!", "&"):
            return ValueError(
                f"Can't read the terms {self._text[:200]!r}: an unexpected {token!r}. Put a "
                "condition inside I(), as in I((a > 0) & (b < 1)), and a name with signs in "
                "backticks."
            )
        found = f"an unexpected {token!r}" if token else "it ends too soon"
        return ValueError(
            f"Can't read the terms {self._text[:200]!r}: {found}. Join terms with +, close every "
            "bracket, and put a name with spaces or signs in backticks, as in `body mass`."
        )


def _no_intercept() -> ValueError:
    return ValueError(
        "The model always has an intercept, under a flat prior. "
        "Remove '0 +' or '- 1' from the formula."
    )


def _squared(left: _Sum, operator: str, right: _Sum) -> frozenset[Atom]:
    """The atoms that a crossing repeats to no effect, so that their square must be meant."""
    if operator in "+-" or len(right) != 1:
        return frozenset()
    (term,) = right
    if operator == ":":
        return term & next(iter(left)) if len(left) == 1 else frozenset()
    adds_nothing = term in left and all(key | term in left for key in left)
    return term if adds_nothing else frozenset()


def _combine(left: _Sum, operator: str, right: _Sum) -> _Sum:
    """Apply an operator. `left` is reused, so that a long sum takes linear time."""
    if operator == ":":
        return _crossed(left, right)
    if operator == "-":
        if frozenset() in right:
            raise _no_intercept()
        for key in right:
            left.pop(key, None)
        return left
    if operator == "*":
        right = right | _crossed(left, right)
    elif operator == "/":
        outer = tuple(dict.fromkeys(atom for term in left.values() for atom in term))
        right = _crossed({frozenset(outer): outer}, right)
    for key, term in right.items():
        left.setdefault(key, term)
    return left


def _crossed(left: _Sum, right: _Sum) -> _Sum:
    too_many = ValueError(
        f"Crossing {len(left):,} terms with {len(right):,} gives more than the limit of "
        f"{MAX_INTERACTIONS:,} interactions. Cross fewer columns, as in '. + (a + b + c)**2'."
    )
    if len(left) * len(right) > 8 * MAX_INTERACTIONS:
        raise too_many
    terms: _Sum = {}
    for (key, first), (other, second) in product(left.items(), right.items()):
        if (both := key | other) not in terms:
            terms[both] = first + tuple(atom for atom in second if atom not in key)
            if len(terms) > MAX_INTERACTIONS:
                raise too_many
    return terms
