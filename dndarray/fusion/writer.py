"""Write instructions on vectors in LLVM's assembly language."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from .arithmetic import conversion, element, instructions


class Writer:
    """The body of a function. Values are known by their names."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self.lines: list[str] = []
        self.variables: list[str] = []

    def emit(self, text: str) -> str:
        """Add an instruction, and return the name of its value."""
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        return name

    def variable(self, kind: str) -> str:
        """Return the address of a new variable."""
        self.variables.append(f"%a{len(self.variables)} = alloca {kind}")
        return f"%a{len(self.variables) - 1}"

    def vector(self, dtype: np.dtype, lanes: int = 0) -> str:
        """Return the type of a vector."""
        return f"<{lanes or self.lanes} x {element(dtype)}>"

    def suffix(self, dtype: np.dtype, lanes: int = 0) -> str:
        """Return that type as it ends the name of an intrinsic."""
        name = f"f{8 * dtype.itemsize}" if dtype.kind == "f" else element(dtype)
        return f"v{lanes or self.lanes}{name}"

    def at(self, pointer: str, offset: str | int, unit: str = "i8") -> str:
        """Return the address some units on."""
        return self.emit(f"getelementptr {unit}, ptr {pointer}, i64 {offset}")

    def splat(self, kind: str, value: str) -> str:
        """Return a vector that is full of one value."""
        vector = f"<{self.lanes} x {kind}>"
        first = self.emit(f"insertelement {vector} poison, {kind} {value}, i32 0")
        mask = f"<{self.lanes} x i32> zeroinitializer"
        return self.emit(f"shufflevector {vector} {first}, {vector} poison, {mask}")

    def apply(self, name: str, dtype: np.dtype, args: Sequence[str], lanes: int = 0) -> str:
        """Return the result of a ufunc on operands of ``dtype``."""
        values, mask = list(args), f"<{lanes or self.lanes} x i1>"
        names = {"t": self.vector(dtype, lanes), "f": self.suffix(dtype, lanes), "m": mask}
        for template in instructions(name, dtype.kind) or ():
            values.append(self.emit(template.format(*values, e=element(dtype), **names)))
        return values[-1]

    def cast(self, value: str, old: np.dtype, new: np.dtype, lanes: int = 0) -> str:
        """Return a vector in another dtype."""
        if (template := conversion(old, new)) is None:
            return value
        return self.emit(
            template.format(value, t=self.vector(old, lanes), n=self.vector(new, lanes))
        )

    def select(self, mask: str, dtype: np.dtype, yes: str, no: str) -> str:
        """Return the choice between two vectors, lane by lane."""
        vector = self.vector(dtype)
        return self.emit(f"select <{self.lanes} x i1> {mask}, {vector} {yes}, {vector} {no}")

    @contextmanager
    def only_if(self, condition: str) -> Iterator[None]:
        """Put what the block writes under a condition."""
        label = f"if{len(self.lines)}"
        self.lines += [f"br i1 {condition}, label %{label}, label %{label}.end", f"{label}:"]
        yield
        self.lines += [f"br label %{label}.end", f"{label}.end:"]

    @contextmanager
    def counting(self, start: str | int, stop: str, step: int = 1) -> Iterator[str]:
        """Put what the block writes in a loop, and give its index."""
        counter, label = self.variable("i64"), f"loop{len(self.lines)}"
        self.lines += [f"store i64 {start}, ptr {counter}", f"br label %{label}", f"{label}:"]
        index = self.emit(f"load i64, ptr {counter}")
        with self.only_if(self.emit(f"icmp slt i64 {index}, {stop}")):
            yield index
            following = self.emit(f"add nsw i64 {index}, {step}")
            self.lines += [
                f"store i64 {following}, ptr {counter}",
                f"br label %{label}",
                f"{label}.x:",
            ]
