from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surefoot.errors import ToolError
from surefoot.tools.calculator import calculate


@pytest.mark.parametrize(
    ("expression", "answer"),
    [
        ("0.1 + 0.2", "0.3"),
        ("1 / 3 * 3", "1"),
        ("12345678901234567890.123456789 + 1", "12345678901234567891.123456789"),
        ("2 ** 100", "1267650600228229401496703205376"),
        ("2 ^ 10 * 2", "2048"),
        ("2 ** -2", "0.25"),
        ("-7 // 2", "-4"),
        ("10 % 3", "1"),
        ("10%3", "1"),
        ("7 % -2", "-1"),
        ("200 * 3.8%", "7.6"),
        ("(1 + 5%) ** 2 - 1", "0.1025"),
        ("$1,250.50 \u00d7 2 =", "2501"),
        ("\uff11\uff12 \u00f7 4", "3"),
        ("1e3 + 1_000", "2000"),
        ("round(2.5)", "3"),
        ("round(-2.675, 2)", "-2.68"),
        ("max(1, 250) + min(3, 2) + abs(-1) + floor(1.9) + ceil(0.1)", "255"),
        ("sqrt(2.25)", "1.5"),
        ("27 ** (1/3)", "3"),
        ("0 ** 0.5", "0"),
        ("1 / 3", "about 0.3333333333333333333333333333"),
        ("sqrt(2)", "about 1.414213562373095048801688724"),
        ("round(1000 * (1 + 0.05/365) ** 3650, 2)", "about 1648.66"),
    ],
)
def test_answers_are_exact_or_say_that_they_are_not(expression, answer):
    assert calculate(expression) == answer


@pytest.mark.parametrize(
    ("expression", "why"),
    [
        ("1 / 0", "division by zero"),
        ("0 ** -0.5", "division by zero"),
        ("9 ** 9 ** 9", "digits"),
        ("1e999999999", "digits"),
        ("1e-999999999", "digits"),
        ("1e900 * 1e900", "digits"),
        ("round(1, 10**9)", "places"),
        ("sqrt(-1)", "no real root"),
        ("1+" * 600 + "1", "longer than"),
        ("-" * 999 + "1", "nested"),
        ("max(1,250)", "ambiguous"),
        ("1,5 + 2", "not arithmetic"),
        ("5² + 1", "not arithmetic"),
        ("True + 1", "not arithmetic"),
        ("'a' * 3", "not arithmetic"),
        ("__import__('os').getpid()", "not arithmetic"),
        ("(1).real", "not arithmetic"),
        ("", "not arithmetic"),
    ],
)
def test_what_is_not_bounded_arithmetic_is_refused(expression, why):
    with pytest.raises(ToolError, match=why):
        calculate(expression)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.decimals(-(10**20), 10**20, places=6), min_size=3, max_size=3))
def test_sums_and_products_lose_no_digit(numbers):
    a, b, c = numbers
    assert Fraction(calculate(f"({a}) * ({b}) - ({c})")) == Fraction(a) * Fraction(b) - Fraction(c)
