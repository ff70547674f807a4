"""Our own Python functions as CUDA C++, so that each loss and formula is written once and rounds alike on both devices.

`cupyx.jit` cannot serve: it has no records or bit casts, and gives no way to turn fused multiply-adds off.

A variable has the type of its first value. One that is first set in a branch and read after it needs a bare
annotation before the branch. A record can be written to only if it is a parameter. Indices, and the operands of `//`
and `%`, must not be negative.
"""

import ast
import inspect
import re
import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np

from emberboost.jit import from_bits, to_bits

_SCALARS = {"float": "double", "int": "i64", "bool": "bool"}
_TYPES = {"f8": "double", "f4": "float", "b1": "bool"} | {
    f"{kind}{size}": f"{kind}{8 * size}" for kind in "iu" for size in (1, 2, 4, 8)
}
# What the prelude has under another name.
_PROVIDED: dict[Any, str] = {abs: "absolute", min: "least", max: "most", len: "length"}
_PROVIDED |= {to_bits: "to_bits", from_bits: "from_bits"}
_PROVIDED |= {np.dtype(code).type: name for code, name in _TYPES.items()}
_OPERATORS = dict(
    zip(
        "Add Sub Mult FloorDiv Mod LShift RShift BitOr BitXor BitAnd And Or Not USub Invert".split()  # noqa: SIM905
        + "Eq NotEq Lt LtE Gt GtE".split(),  # noqa: SIM905
        "+ - * / % << >> | ^ & && || ! - ~ == != < <= > >=".split(),  # noqa: SIM905
        strict=True,
    )
)


def type_name(dtype: np.dtype) -> str:
    return _TYPES[dtype.str[1:]]


def struct(name: str, dtype: np.dtype) -> str:
    """The C++ type of a record, whose fields must be aligned."""
    fields = "".join(
        f" {type_name(dtype[field].base)} {field}{''.join(f'[{n}]' for n in dtype[field].shape)};"
        for field in dtype.names or ()
    )
    return f"struct {name} {{{fields} }};\nstatic_assert(sizeof({name}) == {dtype.itemsize});"


class Translation:
    """Functions and all that they call, callees first."""

    def __init__(self) -> None:
        self.definitions: dict[str, str] = {}

    def name_of(self, function: Any) -> str:
        if function in _PROVIDED:
            return _PROVIDED[function]
        function = getattr(function, "py_func", function)
        name = re.sub(r"\W+", "_", f"{function.__module__.rpartition('.')[2]}.{function.__qualname__}")
        if name not in self.definitions:
            self.definitions[name] = _Function(function, self).definition(name)
        return name


class _Function:
    def __init__(self, function: Callable[..., Any], translation: Translation) -> None:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
        assert isinstance(tree, ast.FunctionDef)
        self._tree, self._translation, self._locals = tree, translation, set(function.__code__.co_varnames)
        self._outer = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
        self._parameters = {own.arg: ast.unparse(own.annotation or ast.Constant(None)) for own in tree.args.args}
        self._n_temporaries = 0

    def definition(self, name: str) -> str:
        generic = [f"class T_{own}" for own, kind in self._parameters.items() if kind not in _SCALARS]
        listed = [
            f"{_SCALARS.get(kind, f'T_{own}')}{'&&' * (kind == 'np.void')} {own}_"
            for own, kind in self._parameters.items()
        ]
        returned = _SCALARS.get(ast.unparse(self._tree.returns or ast.Constant(None)), "auto")
        head = f"template <{', '.join(generic)}> " * bool(generic) + f"DEVICE {returned} {name}({', '.join(listed)})"
        return f"{head} {self._block(self._tree.body, set(self._parameters))}"

    def _block(self, statements: list[ast.stmt], outer: set[str]) -> str:
        declared = set(outer)
        body = "\n".join(self._statement(statement, declared) for statement in statements)
        return "{\n" + textwrap.indent(body, "  ") + "\n}"

    def _statement(self, node: ast.stmt, declared: set[str]) -> str:
        value = self._value
        match node:
            case ast.Expr(ast.Constant()):
                return ""
            case ast.Expr(call):
                return f"{value(call)};"
            case ast.Return(result):
                return f"return {value(result) if result else ''};"
            case ast.Break():
                return "break;"
            case ast.Continue():
                return "continue;"
            case ast.AnnAssign(ast.Name(name), ast.Name(kind), None):
                declared.add(name)
                return f"{_SCALARS[kind]} {name}_;"
            case ast.Assign([target], source):
                return self._assignment(target, value(source), declared)
            case ast.AugAssign(target, operator, source):
                return self._assignment(target, value(ast.BinOp(target, operator, source)), declared)
            case ast.If(test, body, others):
                return f"if ({value(test)}) {self._block(body, declared)} else {self._block(others, declared)}"
            case ast.While(test, body, []):
                return f"while ({value(test)}) {self._block(body, declared)}"
            case ast.For(ast.Name(name), ast.Call(ast.Name("range"), bounds), body, []):
                start, stop = ["0", *map(value, bounds[:2])][-2:]
                step = ast.literal_eval(bounds[2]) if len(bounds) == 3 else 1
                goes_on = f"{name}_ {'<' if step > 0 else '>'} {name}_stop"
                head = f"for (i64 {name}_ = {start}, {name}_stop = {stop}; {goes_on}; {name}_ += {step})"
                return f"{head} {self._block(body, declared | {name})}"
        raise NotImplementedError(f"No CUDA for {ast.unparse(node)!r}")

    def _assignment(self, target: ast.expr, source: str, declared: set[str]) -> str:
        match target:
            case ast.Tuple(parts):
                self._n_temporaries += 1
                whole = f"t{self._n_temporaries}"
                unpacked = (self._assignment(part, f"at<{i}>({whole})", declared) for i, part in enumerate(parts))
                return " ".join([f"auto {whole} = {source};", *unpacked])
            case ast.Name(name) if name not in declared:
                declared.add(name)
                return f"auto {name}_ = {source};"
            case ast.Subscript(ast.Name(name), ast.Constant(str())) if name not in self._parameters:
                raise NotImplementedError(f"{ast.unparse(target)!r} would write to a copy of the record")
        return f"{self._value(target)} = {source};"

    def _value(self, node: ast.expr) -> str:
        value = self._value
        if not any(isinstance(own, ast.Name) and own.id in self._locals for own in ast.walk(node)):
            return self._constant(eval(ast.unparse(node), self._outer))
        match node:
            case ast.Name(name):
                return f"{name}_"
            case ast.Tuple(parts):
                return f"tuple({', '.join(map(value, parts))})"
            case ast.Call(function, arguments, []):
                return f"{value(function)}({', '.join(map(value, arguments))})"
            case ast.IfExp(test, first, second):
                return f"({value(test)} ? {value(first)} : {value(second)})"
            case ast.UnaryOp(operator, operand):
                return f"({_symbol(operator)}{value(operand)})"
            case ast.BinOp(left, ast.Div(), right):
                return f"(double({value(left)}) / {value(right)})"
            case ast.BinOp(left, operator, right):
                return f"({value(left)} {_symbol(operator)} {value(right)})"
            case ast.BoolOp(operator, operands):
                return f"({f' {_symbol(operator)} '.join(map(value, operands))})"
            case ast.Compare(array, [ast.IsNot()], [ast.Constant(None)]):
                return f"({value(array)}.data != nullptr)"
            case ast.Compare(left, [operator], [right]):
                return f"({value(left)} {_symbol(operator)} {value(right)})"
            case ast.Attribute(record, field) | ast.Subscript(record, ast.Constant(str(field))):
                return f"{value(record)}.{field}"
            case ast.Subscript(array, ast.Constant(int(index))):
                return f"at<{index}>({value(array)})"
            case ast.Subscript(array, ast.Slice(first, stop, None)):
                end = value(stop) if stop else f"length({value(array)})"
                return f"{value(array)}.slice({value(first) if first else 0}, {end})"
            case ast.Subscript(array, ast.Tuple([*others, last])):
                inner = ast.Subscript(array, ast.Tuple(others) if len(others) > 1 else others[0])
                return value(ast.Subscript(inner, last))
            case ast.Subscript(array, index):
                return f"{value(array)}[{value(index)}]"
        raise NotImplementedError(f"No CUDA for {ast.unparse(node)!r}")

    def _constant(self, constant: Any) -> str:
        if callable(constant):
            return self._translation.name_of(constant)
        if isinstance(constant, tuple):
            return f"tuple({', '.join(map(self._constant, constant))})"
        if isinstance(constant, float | np.float32):
            return f"({float(constant).hex()})" if np.isfinite(constant) else f"from_bits({to_bits(float(constant))}LL)"
        if isinstance(constant, bool):
            return str(constant).lower()
        return f"({constant}{'ULL' if isinstance(constant, np.uint64) else 'LL'})"


def _symbol(operator: ast.AST) -> str:
    return _OPERATORS[type(operator).__name__]
