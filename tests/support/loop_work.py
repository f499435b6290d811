"""Imports a copy of regraft that counts its work: each call and turn of a loop, and each item that it copies."""

import ast
import importlib
import sys
from collections.abc import Callable, Iterable, Iterator
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType


class CountingCopy:
    def __init__(self, *names: str) -> None:
        """Import the modules with these names. The rest of the process keeps the plain ones."""
        self._work, plain = 0, _take_out_modules()
        sys.meta_path.insert(0, self)
        try:
            self.modules = [importlib.import_module(name) for name in names]
        finally:
            sys.meta_path.remove(self)
            _take_out_modules()
            sys.modules.update(plain)

    def work_of(self, function: Callable[..., object], *arguments: object) -> int:
        self._work = 0
        function(*arguments)
        return self._work

    def find_spec(self, name: str, path: list[str] | None, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] != "regraft" or not (spec := PathFinder.find_spec(name, path)):
            return None
        spec.loader = _Loader(name, spec.origin)
        spec.loader.counters = {"_count_size": self._count_size, "_count_turns": self._count_turns}
        return spec

    def _count_size(self, value: object) -> object:
        self._work += 1 + (len(value) if isinstance(value, str | bytes | list | tuple | set) else 0)
        return value

    def _count_turns(self, items: Iterable[object]) -> Iterator[object]:
        for item in items:
            self._work += 1
            yield item


def _take_out_modules() -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in [*sys.modules] if name.partition(".")[0] == "regraft"}


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        tree = _AddCounters().visit(ast.parse(self.get_data(self.path)))
        vars(module).update(self.counters)
        exec(compile(ast.fix_missing_locations(tree), self.path, "exec"), vars(module))


class _AddCounters(ast.NodeTransformer):
    def generic_visit(self, node: ast.AST) -> ast.AST:
        match node := super().generic_visit(node):
            case ast.For() | ast.comprehension(is_async=0):
                node.iter = _call("_count_turns", node.iter)
            case ast.Call(
                func=ast.Attribute(attr="count" | "index"), args=[_]
            ):  # these read all that they are called on
                node.func.value = _call("_count_size", node.func.value)
            case ast.Call(func=ast.Attribute(attr="setdefault" | "get")):  # these return what is there
                pass
            case ast.Call() | ast.BinOp(op=ast.Add()) | ast.Subscript(slice=ast.Slice(), ctx=ast.Load()):
                return _call("_count_size", node)
        return node


def _call(name: str, argument: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), [argument], [])
