"""Write a nest of loops as LLVM's assembly language.

A kernel takes a table, a Python list of NumPy arrays, and the start and stop of a tile. The table
has a count, and for each cell: its start and stop on the tile axis, the length of each loop, and
for each operand its slot in the list, an offset, its stride along the tile axis and in each loop.
"""

import re
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..patterns.reduce import neutral
from .arithmetic import element
from .writer import Writer

# Both are fixed by the binary interfaces of CPython and NumPy.
LIST_ITEMS, ARRAY_DATA = object.__basicsize__ + 8, object.__basicsize__
_BYTE = np.dtype(np.uint8)
_CALLS = re.compile(r"call (.*?) (@llvm[\w.]+)\((.*)\)")
_TYPES = re.compile(r"(?:^|, )(<.*?>|\w+) ")


class Operand(NamedTuple):
    """An array that a kernel reads or writes, and how it moves in the innermost loop."""

    dtype: np.dtype
    kind: str  # "dense", "strided", "broadcast", or "constant" in all loops
    in_tile: bool


class Instruction(NamedTuple):
    """A function of inputs and earlier results. A reduction sums up the loops from ``depth`` on."""

    name: str
    args: tuple[int, ...]
    dtype: np.dtype
    output: int | None
    depth: int | None


class Nest(NamedTuple):
    """All that the code of a kernel depends on."""

    loops: int
    tiled: int  # the loop along the tile axis
    lanes: int
    run: int | None  # after so many terms, a lane's sum goes to one that keeps its rounding errors
    inputs: int
    operands: tuple[Operand, ...]
    code: tuple[Instruction, ...]


def _stored(dtype: np.dtype) -> np.dtype:
    return _BYTE if dtype.kind == "b" else dtype


def _neutral(instruction: Instruction) -> str:
    dtype = instruction.dtype
    value = neutral(getattr(np, instruction.name), dtype)
    text = f"0x{struct.pack('>d', value).hex()}" if dtype.kind == "f" else int(value)
    return f"splat ({element(dtype)} {text})"


class _Kernel(Writer):
    def __init__(self, nest: Nest) -> None:
        super().__init__(nest.lanes)
        self.nest = nest
        self.numbers = f"<{nest.lanes} x i64> <{', '.join(f'i64 {i}' for i in range(nest.lanes))}>"
        # By reduction: its lanes, and for a long sum also the earlier runs and their errors.
        self.sums = {
            each: [
                self.variable(self.vector(each.dtype))
                for _ in range(3 if self._is_long(each) else 1)
            ]
            for each in nest.code
            if each.depth is not None and each.depth < nest.loops
        }
        items = self.emit(f"load ptr, ptr {self.at('%list', LIST_ITEMS)}")
        width = 2 + nest.loops + len(nest.operands) * (3 + nest.loops)
        with self.counting(0, self.emit("load i64, ptr %table")) as cell:
            row = self.at("%table", self.emit(f"mul i64 {cell}, {width}"), "i64")
            self._cell(
                iter(
                    [self.emit(f"load i64, ptr {self.at(row, 1 + i, 'i64')}") for i in range(width)]
                ),
                items,
            )

    def _is_long(self, each: Instruction) -> bool:
        return self.nest.run is not None and each.name == "add" and each.dtype.kind == "f"

    def _cell(self, fields: Iterator[str], items: str) -> None:
        nest, low, high = self.nest, next(fields), next(fields)
        first = self.emit(f"call i64 @llvm.smax.i64(i64 {low}, i64 %start)")
        last = self.emit(f"call i64 @llvm.smin.i64(i64 {high}, i64 %stop)")
        with self.only_if(self.emit(f"icmp slt i64 {first}, {last}")):
            self.counts = [next(fields) for _ in range(nest.loops)]
            rows = self.emit(f"sub i64 {last}, {first}")
            self.counts[nest.tiled] = self.emit(f"mul i64 {self.counts[nest.tiled]}, {rows}")
            pointers, self.strides = [], []
            for operand in nest.operands:
                array = self.emit(f"load ptr, ptr {self.at(items, next(fields), 'ptr')}")
                data = self.at(
                    self.emit(f"load ptr, ptr {self.at(array, ARRAY_DATA)}"), next(fields)
                )
                skipped = self.emit(f"sub i64 {first}, {'%start' if operand.in_tile else low}")
                pointers.append(self.at(data, self.emit(f"mul i64 {skipped}, {next(fields)}")))
                self.strides.append([next(fields) for _ in range(nest.loops)])
            self.constants = {
                i: self._load(i, pointers[i], "0", None)
                for i in range(nest.inputs)
                if nest.operands[i].kind == "constant"
            }
            self._loop(0, pointers)

    def _loop(self, depth: int, pointers: Sequence[str]) -> None:
        starting = {each: names for each, names in self.sums.items() if each.depth == depth}
        for each, names in starting.items():
            self.lines += [
                f"store {self.vector(each.dtype)} {_neutral(each)}, ptr {n}" for n in names
            ]
        if depth == self.nest.loops - 1:
            self._line(pointers)
        else:
            with self.counting(0, self.counts[depth]) as index:
                offsets = [self.emit(f"mul i64 {index}, {each[depth]}") for each in self.strides]
                self._loop(depth + 1, list(map(self.at, pointers, offsets)))
        for each, names in starting.items():
            assert each.output is not None
            self._finish(each, names, pointers[each.output])

    def _line(self, pointers: Sequence[str]) -> None:
        """Write the innermost loop: whole vectors, and then one with a mask."""
        count, lanes, run = self.counts[-1], self.lanes, self.nest.run
        whole = self.emit(f"and i64 {count}, {-lanes}")
        if run is None:
            with self.counting(0, whole, lanes) as index:
                self._body(pointers, index, None)
        else:
            with self.counting(0, whole, lanes * run) as start:
                stop = self.emit(f"add i64 {start}, {lanes * run}")
                stop = self.emit(f"call i64 @llvm.smin.i64(i64 {stop}, i64 {whole})")
                with self.counting(start, stop, lanes) as index:
                    self._body(pointers, index, None)
                self._carry()
        with self.only_if(self.emit(f"icmp slt i64 {whole}, {count}")):
            rest = self.splat("i64", self.emit(f"sub i64 {count}, {whole}"))
            self._body(pointers, whole, self.emit(f"icmp slt {self.numbers}, {rest}"))
            self._carry()

    def _address(self, i: int, pointer: str, index: str) -> str:
        operand, stride = self.nest.operands[i], self.strides[i][-1]
        if operand.kind != "strided":
            return self.at(pointer, index, element(_stored(operand.dtype)))
        offsets = self.emit(f"mul {self.numbers}, {self.splat('i64', stride)}")
        first = self.at(pointer, self.emit(f"mul i64 {index}, {stride}"))
        return self.emit(f"getelementptr i8, ptr {first}, <{self.lanes} x i64> {offsets}")

    def _lanes(self, i: int, pointer: str, index: str) -> Iterator[str]:
        """Give each lane's address. Loads one by one are quicker than the processors' gathers."""
        stride = self.strides[i][-1]
        address = self.at(pointer, self.emit(f"mul i64 {index}, {stride}"))
        for _ in range(self.lanes):
            yield address
            address = self.at(address, stride)

    def _masked(self, i: int, address: str, mask: str | None) -> tuple[str, str]:
        """Return the end of the name of a masked load or store, and its common arguments."""
        operand, lanes = self.nest.operands[i], self.lanes
        pointer, name = (
            (f"<{lanes} x ptr>", f"v{lanes}p0") if operand.kind == "strided" else ("ptr", "p0")
        )
        arguments = f"{pointer} {address}, i32 1, <{lanes} x i1> {mask or 'splat (i1 true)'}"
        return f"{self.suffix(_stored(operand.dtype))}.{name}", arguments

    def _load(self, i: int, pointer: str, index: str, mask: str | None) -> str:
        dtype, kind, _ = self.nest.operands[i]
        stored = _stored(dtype)
        if kind in ("constant", "broadcast"):
            value = self.splat(
                element(stored), self.emit(f"load {element(stored)}, ptr {pointer}, align 1")
            )
        elif kind == "strided" and mask is None:
            value, scalar = "poison", element(stored)
            for lane, address in enumerate(self._lanes(i, pointer, index)):
                item = f"{scalar} {self.emit(f'load {scalar}, ptr {address}, align 1')}"
                value = self.emit(
                    f"insertelement {self.vector(stored)} {value}, {item}, i32 {lane}"
                )
        else:
            name, arguments = self._masked(i, self._address(i, pointer, index), mask)
            vector, verb = self.vector(stored), "gather" if kind == "strided" else "load"
            value = self.emit(
                f"call {vector} @llvm.masked.{verb}.{name}({arguments}, {vector} zeroinitializer)"
            )
        return self.cast(value, stored, dtype)

    def _store(self, i: int, value: str, pointer: str, index: str, mask: str | None) -> None:
        dtype, kind, _ = self.nest.operands[i]
        value = f"{self.vector(_stored(dtype))} {self.cast(value, dtype, _stored(dtype))}"
        if kind == "strided" and mask is None:
            for lane, address in enumerate(self._lanes(i, pointer, index)):
                item = self.emit(f"extractelement {value}, i32 {lane}")
                self.lines.append(f"store {element(_stored(dtype))} {item}, ptr {address}, align 1")
            return
        name, arguments = self._masked(i, self._address(i, pointer, index), mask)
        verb = "scatter" if kind == "strided" else "store"
        self.lines.append(f"call void @llvm.masked.{verb}.{name}({value}, {arguments})")

    def _body(self, pointers: Sequence[str], index: str, mask: str | None) -> None:
        nest, stores = self.nest, []
        values = [
            self.constants.get(i) or self._load(i, pointers[i], index, mask)
            for i in range(nest.inputs)
        ]
        dtypes = [x.dtype for x in nest.operands[: nest.inputs]] + [x.dtype for x in nest.code]
        for each in nest.code:
            args, output = [values[i] for i in each.args], each.output
            if each in self.sums:
                lanes, vector = self.sums[each][0], self.vector(each.dtype)
                old = self.emit(f"load {vector}, ptr {lanes}")
                value = self.apply(each.name, each.dtype, [old, *args])
                value = self.select(mask, each.dtype, value, old) if mask else value
                self.lines.append(f"store {vector} {value}, ptr {lanes}")
                output = None
            elif each.depth is not None and output is not None:
                old = self._load(output, pointers[output], index, mask)
                value = self.apply(each.name, each.dtype, [old, *args])
            elif each.name == "copy":
                value = self.cast(args[0], dtypes[each.args[0]], each.dtype)
            elif each.name == "where":
                value = self.select(args[0], each.dtype, *args[1:])
            else:
                value = self.apply(each.name, dtypes[each.args[0]], args)
            values.append(value)
            if output is not None:
                stores.append((output, value, pointers[output]))
        for output, value, pointer in stores:
            self._store(output, value, pointer, index, mask)

    def _carry(self) -> None:
        """Add each run of a long sum to the earlier ones, and keep the error (Knuth's two-sum)."""
        for each, names in self.sums.items():
            if len(names) > 1:
                vector = self.vector(each.dtype)
                run, total, error = (self.emit(f"load {vector}, ptr {name}") for name in names)
                new = self.emit(f"fadd {vector} {total}, {run}")
                taken = self.emit(f"fsub {vector} {new}, {total}")
                before = self.emit(f"fsub {vector} {new}, {taken}")
                for exact, rounded in (total, before), (run, taken):
                    lost = self.emit(f"fsub {vector} {exact}, {rounded}")
                    error = self.emit(f"fadd {vector} {error}, {lost}")
                for name, value in zip(names, ("zeroinitializer", new, error), strict=True):
                    self.lines.append(f"store {vector} {value}, ptr {name}")

    def _finish(self, each: Instruction, names: Sequence[str], pointer: str) -> None:
        """Combine the lanes of a reduction with each other, and with what is in memory."""
        dtype, lanes, stored = each.dtype, self.lanes, _stored(each.dtype)
        value, *long = (self.emit(f"load {self.vector(dtype)}, ptr {name}") for name in names)
        if long:
            is_finite = self.apply("isfinite", dtype, long[1:])
            value = self.select(is_finite, dtype, self.apply("add", dtype, long), long[0])
        while lanes > 1:
            vector, lanes = self.vector(dtype, lanes), lanes // 2
            halves = [
                self.emit(
                    f"shufflevector {vector} {value}, {vector} poison, <{lanes} x i32> <{picks}>"
                )
                for start in (0, lanes)
                for picks in [", ".join(f"i32 {start + i}" for i in range(lanes))]
            ]
            value = self.apply(each.name, dtype, halves, lanes)
        old = self.cast(
            self.emit(f"load {self.vector(stored, 1)}, ptr {pointer}, align 1"), stored, dtype, 1
        )
        value = self.cast(self.apply(each.name, dtype, [old, value], 1), dtype, stored, 1)
        self.lines.append(f"store {self.vector(stored, 1)} {value}, ptr {pointer}, align 1")


def assembly(nest: Nest, name: str) -> str:
    """Return a module with one function of that name."""
    kernel = _Kernel(nest)
    body = "\n".join([*kernel.variables, *kernel.lines])
    declarations = {
        f"declare {result} {function}({', '.join(_TYPES.findall(arguments))})"
        for result, function, arguments in _CALLS.findall(body)
    }
    head = f"define void @{name}(ptr %table, ptr %list, i64 %start, i64 %stop) nounwind {{"
    return "\n".join([head, body, "ret void", "}", *sorted(declarations)])
