"""Compiles a policy's expressions, a subset of Python, to closures. Nothing is ever passed to `eval`."""

import ast
import inspect
import operator
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from typing import Any

from surefoot.core.arguments import number
from surefoot.errors import did_you_mean
from surefoot.policy import functions, values
from surefoot.policy.values import EvaluationError, Work
from surefoot.text import one_line

MAX_CHARS = 10_000
MAX_DEPTH = 50
GIVEN = ("args", "scope", "now", "done")  # The names that every expression has.

_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_COMPARISONS: dict[type, Callable[[Any, Any, Work], bool]] = {
    ast.Eq: values.equal,
    ast.NotEq: lambda a, b, work: not values.equal(a, b, work),
    ast.In: values.contains,
    ast.NotIn: lambda a, b, work: not values.contains(a, b, work),
    ast.Is: lambda a, b, work: a is b,
    ast.IsNot: lambda a, b, work: a is not b,
    ast.Lt: values.ordering(operator.lt),
    ast.LtE: values.ordering(operator.le),
    ast.Gt: values.ordering(operator.gt),
    ast.GtE: values.ordering(operator.ge),
}
_SINGLETONS = ("None", "True", "False")
_COMMA_HINT = "write a number with no commas, as in 1000 or 12.50"
_SYNTAX_HINTS = {
    "[\u201c\u201d\u2018\u2019]": "use straight quotes, not curly ones",
    "\xa0": "retype its no-break spaces as plain ones",
    r"&&|\|\||!(?!=)": "write and, or and not as words",
    "=>|=<|[\u2264\u2265]": "write >= or <=",
    r"(?<![=!<>])(?:===| = )|!==": "compare with == or !=",
    r"\d,0\d": _COMMA_HINT,
}


class Environment(Work):
    """What a compiled expression runs against: its names, its look-ups and the count of its steps."""

    __slots__ = ()

    def name(self, name: str) -> Any:
        """The value of a `let`, or of one of the GIVEN names."""
        raise NotImplementedError

    def look_up(self, tool: str, arguments: dict[str, Any]) -> Any:
        raise NotImplementedError

    def said(self, words: Any) -> bool:
        raise NotImplementedError


Variables = dict[str, Any]  # Those of the enclosing comprehensions.
Code = Callable[[Environment, Variables], Any]


@dataclass(frozen=True, slots=True)
class Expression:
    text: str
    tree: ast.expr = field(compare=False, repr=False)
    names: frozenset[str] = field(compare=False, repr=False)  # That it needs from its environment.
    _code: Code = field(compare=False, repr=False)

    @classmethod
    def parse(cls, text: str) -> "Expression":
        """Raises ValueError, with the likely fix."""
        source, tree = _parsed(text.strip())
        compiler = _Compiler(source)
        code = compiler.compile(tree, frozenset())
        return cls(text.strip(), tree, frozenset(compiler.names), code)

    @property
    def calls_said(self) -> bool:
        """Whether it needs the user's words."""
        calls = (node.func for node in ast.walk(self.tree) if isinstance(node, ast.Call))
        return any(isinstance(function, ast.Name) and function.id == "said" for function in calls)

    def __call__(self, env: Environment) -> Any:
        return self._code(env, {})


@dataclass(frozen=True, slots=True)
class Template:
    """Text with `{expression}` in it. `{{` and `}}` stand for the braces themselves."""

    text: str
    parts: tuple[str | Expression, ...]

    @classmethod
    def parse(cls, text: str) -> "Template":
        if len(text) > MAX_CHARS:
            raise ValueError(f"is longer than {MAX_CHARS:,} characters")
        parts: list[str | Expression] = []
        place = 0
        while brace := re.compile(r"\{\{|\}\}|\{").search(text, place):
            parts.append(text[place : brace.start()])
            if brace[0] == "{":
                place = _closing_brace(text, brace.end()) + 1
                parts.append(_placeholder(text[brace.end() : place - 1]))
            else:
                parts.append(brace[0][0])
                place = brace.end()
        return cls(text, (*parts, text[place:]))

    @property
    def expressions(self) -> list[Expression]:
        return [part for part in self.parts if isinstance(part, Expression)]

    def fill(self, env: Environment, limit: int) -> str:
        """A value is put in as one printable line of at most `limit` characters, and is never read again."""
        return "".join(
            part if isinstance(part, str) else one_line(" ".join(values.shown(part(env), env).split()), limit)
            for part in self.parts
        )


def _closing_brace(text: str, start: int) -> int:
    depth = 0
    for token in re.compile(r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+"|[{}]""").finditer(text, start):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth < 0:
            return token.start()
    raise ValueError("has a { that is never closed; write {{ for the brace itself")


def _placeholder(text: str) -> Expression:
    if re.search(r":[,.\d]+[a-z%]$|![rsa]$", text):
        raise ValueError(f"cannot take a format, as in {{{text}}}; for two decimal places write round(x, 2)")
    return Expression.parse(text)


def _parsed(text: str) -> tuple[str, ast.expr]:
    if len(text) > MAX_CHARS:
        raise ValueError(f"is longer than {MAX_CHARS:,} characters; name its parts with let")
    source = f"({text}\n)" if "\n" in text else text  # So that it may run over several lines.
    try:
        with warnings.catch_warnings(action="ignore"):  # A pattern's '\d' needs no second backslash.
            return source, ast.parse(source, mode="eval").body
    except SyntaxError as error:
        hint = next((f"; {fix}" for sign, fix in _SYNTAX_HINTS.items() if re.search(sign, text)), "")
        where = f" at column {error.offset}" if error.offset and source is text else ""
        raise ValueError(f"{one_line(text, 80)!r} does not parse ({error.msg}{where}){hint}") from None
    except (RecursionError, MemoryError):
        raise ValueError("is nested too deeply; name its parts with let") from None


def is_look_up(node: ast.Call) -> bool:
    """A function has arguments by position and a look-up has none, so a tool may be called `time` or `sum`."""
    return isinstance(node.func, ast.Name) and not node.args


def keywords(node: ast.Call) -> Iterator[tuple[str, ast.expr]]:
    """`**{'from': x}` gives an argument whose name Python would not take."""
    for keyword in node.keywords:
        match keyword:
            case ast.keyword(arg=str(name)):
                yield name, keyword.value
            case ast.keyword(value=ast.Dict(keys=keys, values=given)) if all(map(text_literal, keys)):
                yield from zip((text_literal(key) or "" for key in keys), given, strict=True)
            case _:
                raise ValueError("** takes only a literal with text keys, as in **{'from': args.sender}")


def text_literal(node: ast.expr | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


class _Compiler:
    """Makes a closure of each node. `bound` is always the loop variables that are in force at that node."""

    def __init__(self, source: str) -> None:
        self.lines = source.encode().splitlines()
        self.names: set[str] = set()
        self.depth = 0

    def compile(self, node: ast.expr, bound: frozenset[str]) -> Code:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise ValueError(f"is nested more than {MAX_DEPTH} deep; name its parts with let")
        code = self._compile(node, bound)
        self.depth -= 1
        return code

    def _compile(self, node: ast.expr, bound: frozenset[str]) -> Code:
        def inner(child: ast.expr | None) -> Code:
            return self.compile(child, bound) if child else lambda env, local: None

        match node:
            case ast.Constant():
                constant = self._constant(node)
                return lambda env, local: constant
            case ast.Name(id=name) if name in bound:
                return lambda env, local: local[name]
            case ast.Name(id=name):
                self.names.add(name)
                return lambda env, local: env.name(name)
            case ast.Attribute(value=record, attr=name) if not re.fullmatch("__.+__", name):
                of = inner(record)
                return lambda env, local: values.field(of(env, local), name)
            case ast.Subscript(value=container, slice=ast.Slice(lower=lower, upper=upper, step=step)):
                of, bounds = inner(container), [inner(lower), inner(upper), inner(step)]
                return lambda env, local: values.sliced(of(env, local), [b(env, local) for b in bounds], env)
            case ast.Subscript(value=container, slice=key):
                of, at = inner(container), inner(key)
                return lambda env, local: values.index(of(env, local), at(env, local))
            case ast.Tuple() if self._splits_a_number(node):
                raise ValueError(f"{one_line(self._written(node), 60)!r} reads as a list; {_COMMA_HINT}")
            case ast.List(elts=elements) | ast.Tuple(elts=elements):
                fixed = [self._constant(e) for e in elements if isinstance(e, ast.Constant)]
                if len(fixed) == len(elements):
                    return lambda env, local: fixed  # Nothing ever changes a value.
                parts = [inner(element) for element in elements]
                return lambda env, local: [part(env, local) for part in parts]
            case ast.Set(elts=elements):
                parts = [inner(element) for element in elements]
                return lambda env, local: functions.distinct(env, (part(env, local) for part in parts))
            case ast.Dict(keys=keys, values=given) if all(keys):
                pairs = [(inner(key), inner(value)) for key, value in zip(keys, given, strict=True)]
                return lambda env, local: {values.key_of(k(env, local)): v(env, local) for k, v in pairs}
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                of = inner(operand)
                return lambda env, local: not of(env, local)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as op, operand=operand):
                of, factor = inner(operand), Decimal(-1 if isinstance(op, ast.USub) else 1)
                return lambda env, local: values.calculate("*", of(env, local), factor, env)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _SIGNS:
                sign, a, b = _SIGNS[type(op)], inner(left), inner(right)
                return lambda env, local: values.calculate(sign, a(env, local), b(env, local), env)
            case ast.BoolOp(op=op, values=operands):
                return _short_circuit(
                    [inner(operand) for operand in operands], stop_at=isinstance(op, ast.Or)
                )
            case ast.IfExp(test=test, body=body, orelse=orelse):
                holds, a, b = inner(test), inner(body), inner(orelse)
                return lambda env, local: (a if holds(env, local) else b)(env, local)
            case ast.Compare(left=left, ops=ops, comparators=others):
                for sense, other in zip(ops, others, strict=True):
                    if isinstance(sense, ast.Is | ast.IsNot) and ast.unparse(other) not in _SINGLETONS:
                        raise ValueError("`is` takes only None, True or False; compare with ==")
                steps = [
                    (_COMPARISONS[type(op)], inner(other)) for op, other in zip(ops, others, strict=True)
                ]
                return _chain(inner(left), steps)
            case ast.ListComp() | ast.GeneratorExp():
                each = self._generator(node, node.elt, bound)
                return lambda env, local: list(each(env, local))
            case ast.SetComp():
                each = self._generator(node, node.elt, bound)
                return lambda env, local: functions.distinct(env, each(env, local))
            case ast.DictComp():
                each = self._generator(node, ast.List([node.key, node.value]), bound)
                return lambda env, local: {values.key_of(key): value for key, value in each(env, local)}
            case ast.Call():
                return self._call(node, bound)
        raise self._not_allowed(node)

    def _splits_a_number(self, node: ast.Tuple) -> bool:
        """Python reads `(amount < 1,500)` as a pair, which `and` would take as true whatever the amount."""
        written = self._written(node)
        has_condition = any(isinstance(part, ast.Compare) for part in ast.walk(node))
        return bool(re.search(r"\d,\d", written)) and (has_condition or not written.startswith("("))

    def _not_allowed(self, node: ast.AST) -> ValueError:
        fix = "; the operators are + - * /, and, or, not, in and the comparisons"
        hint = fix if isinstance(node, ast.BinOp | ast.UnaryOp) else ""
        return ValueError(f"{one_line(self._written(node), 60)!r} is not allowed in a policy{hint}")

    def _written(self, node: Any) -> str:
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        line: bytes = self.lines[node.lineno - 1]
        return line[node.col_offset : end].decode()

    def _constant(self, node: ast.Constant) -> Any:
        if node.value is None or isinstance(node.value, bool | str):
            return node.value
        if self._written(node) == "000":  # As in min(order.total, 1,000).
            raise ValueError(f"has 000 as a number of its own; {_COMMA_HINT}")
        try:  # From its digits, since a float has lost some.
            found = number(Decimal(self._written(node))) if isinstance(node.value, int | float) else None
        except InvalidOperation:
            found = None
        if found is None:
            raise self._not_allowed(node)
        return found

    def _call(self, node: ast.Call, bound: frozenset[str]) -> Code:
        named = {name: self.compile(value, bound) for name, value in keywords(node)}
        if len(named) < len(list(keywords(node))):
            raise ValueError(f"{one_line(self._written(node), 60)!r} has one argument twice")
        match node.func:
            case ast.Name(id=name) if is_look_up(node):
                return lambda env, local: env.look_up(name, {k: v(env, local) for k, v in named.items()})
            case ast.Name(id=name):
                if name not in functions.FUNCTIONS:
                    known = did_you_mean(name, functions.FUNCTIONS)
                    raise ValueError(
                        f"there is no function {name!r}{known}; a look-up names its arguments, as in {name}(id=...)"
                    )
                function, given = functions.FUNCTIONS[name], node.args
            case ast.Attribute(value=text, attr=name):
                if name not in functions.METHODS:
                    known = did_you_mean(name, functions.METHODS)
                    raise ValueError(f"there is no method {name!r}{known}; a field is read without brackets")
                function, given = functions.METHODS[name], [text, *node.args]
            case _:
                raise self._not_allowed(node)
        try:
            inspect.signature(function).bind(None, *given, **named)
            if name == "matches" and (pattern := text_literal(given[1])) is not None:
                functions.compiled_pattern(pattern)
            if name == "time" and (zone := text_literal(dict(keywords(node)).get("zone"))) is not None:
                functions.time_zone(zone)
        except (TypeError, EvaluationError) as error:
            raise ValueError(f"{name}: {error}") from None
        first = given[0]
        if isinstance(first, ast.GeneratorExp) and name in functions.TAKE_GENERATORS and len(given) == 1:
            parts = [self._generator(first, first.elt, bound)]  # So that all and any stop early.
        else:
            parts = [self.compile(argument, bound) for argument in given]
        if len(parts) == 1 and not named:
            only = parts[0]
            return lambda env, local: function(env, only(env, local))
        return lambda env, local: function(
            env, *[part(env, local) for part in parts], **{k: v(env, local) for k, v in named.items()}
        )

    def _generator(self, node: Any, element: ast.expr, bound: frozenset[str]) -> Code:
        loops: list[tuple[str, Code, list[Code]]] = []
        for loop in node.generators:
            if not isinstance(loop.target, ast.Name) or loop.is_async:
                raise ValueError(f"{one_line(self._written(node), 60)!r} has to loop with one plain name")
            over = self.compile(loop.iter, bound)
            bound |= {loop.target.id}
            loops.append((loop.target.id, over, [self.compile(test, bound) for test in loop.ifs]))
        result = self.compile(element, bound)
        cost = sum(isinstance(part, ast.expr) for part in ast.walk(node)) // 4  # Of one round, in steps.

        def run(env: Environment, local: Variables, level: int = 0) -> Iterator[Any]:
            name, over, tests = loops[level]
            for item in values.items(over(env, local), env):
                env.spend(cost)
                within = local | {name: item}
                if tests and not all(test(env, within) for test in tests):
                    continue
                if level + 1 < len(loops):
                    yield from run(env, within, level + 1)
                else:
                    yield result(env, within)

        return run


def _short_circuit(operands: list[Code], stop_at: bool) -> Code:
    """`or` stops at the first true operand, and `and` at the first false one."""

    def run(env: Environment, local: Variables) -> Any:
        for operand in operands:
            if bool(value := operand(env, local)) is stop_at:
                break
        return value

    return run


def _chain(first: Code, steps: list[tuple[Callable[[Any, Any, Work], bool], Code]]) -> Code:
    """Comparisons in a row, as in `0 < amount <= 100`."""
    if len(steps) == 1:
        [(only, second)] = steps
        return lambda env, local: only(first(env, local), second(env, local), env)

    def run(env: Environment, local: Variables) -> bool:
        left = first(env, local)
        for holds, operand in steps:
            if not holds(left, right := operand(env, local), env):
                return False
            left = right
        return True

    return run
