"""Exact arithmetic for a model, on fractions. The expression is parsed and never run as code."""

import ast
import math
import operator
import re
import unicodedata
from collections.abc import Callable
from decimal import Context, Decimal
from fractions import Fraction

from surefoot.errors import ToolError
from surefoot.text import one_line
from surefoot.tools.tool import tool

_LONGEST = 1000  # Characters of an expression, and digits of a number on the way.
_MOST_BITS = math.ceil(_LONGEST * math.log2(10))
_SHOWN, _WORKING = Context(prec=28), Context(prec=60)
_TOO_LARGE = f"a number would have more than {_LONGEST:,} digits"
_SIGNS = str.maketrans({"\u00d7": "*", "\u00f7": "/", "\u2212": "-", "^": "**", "$": "", "€": "", "£": ""})
_PERCENT = re.compile(r"(?<![\w.])([\d_]*\.?\d+)(?:%(?!\s*[\w.(])|\s+%(?=\s*(?:[*/)]|$)))")
_GROUPED = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})+(?![\d,])")


@tool
def calculate(expression: str) -> str:
    """Work out an arithmetic expression exactly.

    Args:
        expression: Such as "(1250.50 - 200) * 3.8%". It may use + - * / // % ** and the functions
            abs, min, max, round, floor, ceil and sqrt.
    """
    if len(expression) > _LONGEST:
        raise ToolError(f"the expression is longer than {_LONGEST:,} characters")
    evaluation = _Evaluation(_tidied(expression))
    try:
        value = evaluation.value(ast.parse(evaluation.source, mode="eval").body)
    except ZeroDivisionError:
        raise ToolError("division by zero") from None
    except (RecursionError, MemoryError):
        raise ToolError("the expression is nested too deeply; work it out in parts") from None
    except (SyntaxError, ValueError, TypeError, ArithmeticError):
        raise _not_arithmetic(expression) from None
    # A fraction is a finite decimal when its denominator divides a power of ten.
    if evaluation.exact and pow(10, value.denominator.bit_length(), value.denominator) == 0:
        return format(_decimal(value, Context(prec=2 * _MOST_BITS)), "f")
    return f"about {_decimal(value, _SHOWN):f}"


def _tidied(expression: str) -> str:
    if any(unicodedata.category(character) == "No" for character in expression):
        raise _not_arithmetic(expression)  # Normalising would read 5² as 52.
    text = " ".join(unicodedata.normalize("NFKC", expression).translate(_SIGNS).split()).removesuffix("=")
    if grouped := _GROUPED.search(text):
        if re.search(r"[a-z]\s*\(", text):
            raise ToolError(f"{grouped[0]} is ambiguous; drop the comma, or put a space after it")
        text = _GROUPED.sub(lambda match: match[0].replace(",", ""), text)
    return _PERCENT.sub(r"(\1/100)", text)


def _not_arithmetic(text: str) -> ToolError:
    return ToolError(f"{one_line(text, 80)!r} is not arithmetic that I know; try the form (2 + 3.5) * 4")


def _decimal(value: Fraction, context: Context) -> Decimal:
    return context.divide(Decimal(value.numerator), Decimal(value.denominator))


def _round(value: Fraction, places: Fraction = Fraction(0)) -> Fraction:
    """Halves go away from zero, as on an invoice."""
    if places.denominator != 1 or abs(places) > _LONGEST:
        raise ToolError(f"round takes a whole number of places, up to {_LONGEST:,}")
    unit = Fraction(10) ** -places.numerator
    return math.floor(abs(value) / unit + Fraction(1, 2)) * unit * (-1 if value < 0 else 1)


_OPERATIONS: dict[object, Callable[..., Fraction | int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    "abs": abs,
    "min": min,
    "max": max,
    "round": _round,
    "floor": math.floor,
    "ceil": math.ceil,
}


class _Evaluation:
    """One evaluation, which remembers whether anything had to be approximated."""

    def __init__(self, source: str) -> None:
        self.source, self.exact = source, True

    def value(self, node: ast.expr) -> Fraction:
        result = Fraction(self._unbounded(node))
        if max(result.numerator.bit_length(), result.denominator.bit_length()) > _MOST_BITS:
            raise ToolError(_TOO_LARGE)
        return result

    def _unbounded(self, node: ast.expr) -> Fraction | Decimal | int:
        match node:
            case ast.Constant(int() | float()):
                # From the digits as written: the parser's float has already lost some.
                number = Decimal(ast.get_source_segment(self.source, node) or "")
                if abs(number.adjusted()) > _LONGEST:
                    raise ToolError(_TOO_LARGE)
                return number
            case ast.BinOp(left, ast.Pow(), right):
                return self._power(self.value(left), self.value(right))
            case ast.Call(ast.Name("sqrt"), [square], []):
                return self._power(self.value(square), Fraction(1, 2))
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATIONS:
                return _OPERATIONS[type(sign)](self.value(left), self.value(right))
            case ast.UnaryOp(prefix, operand) if type(prefix) in _OPERATIONS:
                return _OPERATIONS[type(prefix)](self.value(operand))
            case ast.Call(ast.Name(name), arguments, []) if name in _OPERATIONS:
                return _OPERATIONS[name](*map(self.value, arguments))
        raise _not_arithmetic(ast.get_source_segment(self.source, node) or self.source)

    def _power(self, base: Fraction, exponent: Fraction) -> Fraction:
        bits = max(base.numerator.bit_length(), base.denominator.bit_length())
        if exponent.denominator == 1 and (bits == 1 or bits * abs(exponent) <= _MOST_BITS):
            return base**exponent.numerator
        if base < 0 and exponent.denominator != 1:
            raise ToolError("a negative number has no real root")
        if not base:
            return base ** (1 if exponent > 0 else -1)
        near = _decimal(base, _WORKING)
        if abs(Fraction(_WORKING.log10(near.copy_abs())) * exponent) > _LONGEST - _WORKING.prec:
            raise ToolError(_TOO_LARGE)
        result = Fraction(_WORKING.power(near, _decimal(exponent, _WORKING)))
        if exponent.denominator <= 12 and abs(exponent.numerator) <= 12:
            root = result.limit_denominator(10**20)
            if root**exponent.denominator == base**exponent.numerator:
                return root
        self.exact = False
        return result
