"""NumPy's simple functions as LLVM instructions on vectors. Each rounds exactly as NumPy's does."""

import numpy as np

from .graph import copy
from .nodes import Node

# By the kinds of the operands, which are {0} and {1}. Each instruction makes a value, {2} and
# so on. {t} is the operands' type, {m} that of a mask, and {f} the suffix of an intrinsic.
_ZERO = "zeroinitializer"
_ABSOLUTE = "call {t} @llvm.fabs.{f}({t} {0})"
_INSTRUCTIONS: dict[str, dict[str, list[str]]] = {
    "add": {"f": ["fadd {t} {0}, {1}"], "iu": ["add {t} {0}, {1}"], "b": ["or {t} {0}, {1}"]},
    "subtract": {"f": ["fsub {t} {0}, {1}"], "iu": ["sub {t} {0}, {1}"]},
    "multiply": {"f": ["fmul {t} {0}, {1}"], "iu": ["mul {t} {0}, {1}"], "b": ["and {t} {0}, {1}"]},
    "divide": {"f": ["fdiv {t} {0}, {1}"]},
    "square": {"f": ["fmul {t} {0}, {0}"], "iu": ["mul {t} {0}, {0}"]},
    "reciprocal": {"f": ["fdiv {t} splat ({e} 1.0), {0}"]},
    "negative": {"f": ["fneg {t} {0}"], "iu": [f"sub {{t}} {_ZERO}, {{0}}"]},
    "positive": {"fiu": []},
    "absolute": {"f": [_ABSOLUTE], "i": ["call {t} @llvm.abs.{f}({t} {0}, i1 false)"], "ub": []},
    "fabs": {"f": [_ABSOLUTE]},
    "isnan": {"f": ["fcmp uno {t} {0}, {0}"]},
    "isinf": {"f": [_ABSOLUTE, "fcmp oeq {t} {1}, splat ({e} 0x7FF0000000000000)"]},
    "isfinite": {"f": [_ABSOLUTE, "fcmp olt {t} {1}, splat ({e} 0x7FF0000000000000)"]},
    "invert": {"iub": ["xor {t} {0}, splat ({e} -1)"]},
    "logical_not": {"b": ["xor {t} {0}, splat (i1 true)"]},
}
for _name in "sqrt", "floor", "ceil", "trunc", "rint":
    _INSTRUCTIONS[_name] = {"f": [f"call {{t}} @llvm.{_name}.{{f}}({{t}} {{0}})"]}
for _name in "and", "or", "xor":
    _INSTRUCTIONS[f"bitwise_{_name}"] = {"iub": [f"{_name} {{t}} {{0}}, {{1}}"]}
    _INSTRUCTIONS[f"logical_{_name}"] = {"b": [f"{_name} {{t}} {{0}}, {{1}}"]}
for _name, _tests in {
    "equal": "oeq eq eq",
    "not_equal": "une ne ne",
    "less": "olt slt ult",
    "less_equal": "ole sle ule",
    "greater": "ogt sgt ugt",
    "greater_equal": "oge sge uge",
}.items():
    _INSTRUCTIONS[_name] = {
        kinds: [f"{compare} {test} {{t}} {{0}}, {{1}}"]
        for kinds, compare, test in zip(
            ("f", "i", "ub"), ("fcmp", "icmp", "icmp"), _tests.split(), strict=True
        )
    }
for _name, _test, _short in ("maximum", "ogt", "max"), ("minimum", "olt", "min"):
    _INSTRUCTIONS[_name] = {
        "f": [
            f"fcmp {_test} {{t}} {{0}}, {{1}}",
            "select {m} {2}, {t} {0}, {t} {1}",
            "fcmp uno {t} {0}, {0}",
            "select {m} {4}, {t} {0}, {t} {3}",
        ],
        "i": [f"call {{t}} @llvm.s{_short}.{{f}}({{t}} {{0}}, {{t}} {{1}})"],
        "ub": [f"call {{t}} @llvm.u{_short}.{{f}}({{t}} {{0}}, {{t}} {{1}})"],
    }


def instructions(name: str, kind: str) -> list[str] | None:
    """Return the templates for a ufunc on operands of one kind, if it has any."""
    return next((v for k, v in _INSTRUCTIONS.get(name, {}).items() if kind in k), None)


def element(dtype: np.dtype) -> str:
    """Return LLVM's name for a dtype."""
    if dtype.kind == "f":
        return "float" if dtype.itemsize == 4 else "double"
    return "i1" if dtype.kind == "b" else f"i{8 * dtype.itemsize}"


def conversion(old: np.dtype, new: np.dtype) -> str | None:
    """Return the template for a cast, to the type {n}; None if the bits stay as they are."""
    if element(old) == element(new):
        return None
    if new.kind == "b":
        return f"{'fcmp une' if old.kind == 'f' else 'icmp ne'} {{t}} {{0}}, {_ZERO}"
    if new.kind == "f":
        wider = "fpext" if new.itemsize > old.itemsize else "fptrunc"
        name = {"f": wider, "i": "sitofp"}.get(old.kind, "uitofp")
    else:
        name = "trunc" if new.itemsize < old.itemsize else "sext" if old.kind == "i" else "zext"
    return name + " {t} {0} to {n}"


def is_native(node: Node) -> bool:
    """Return whether a loop computes a node itself. NumPy's own vector code does the others."""
    function, dtypes = node.function, [x.dtype for x in node.args]
    if not all(each.kind in "biu" or each.char in "fd" for each in (node.dtype, *dtypes)):
        return False
    if function is copy:  # what a float out of range becomes depends on NumPy's build
        return dtypes[0].kind != "f" or node.dtype.kind in "fb"
    if function is np.where:
        return True
    is_numpys = getattr(np, function.__name__, None) is function and len(set(dtypes)) == 1
    return (
        is_numpys
        and node.reduced != ()
        and instructions(function.__name__, dtypes[0].kind) is not None
    )
