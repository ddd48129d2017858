"""What can be told of the Python in a draft without running it."""

import builtins
import symtable
import textwrap

from veroic.signals.exchange import Exchange
from veroic.signals.types import Signals
from veroic.text.code import parse, python_blocks

MAX_BLOCKS = 32
MAX_CODE_CHARS = 50_000
"""More code than this is not parsed, since the parser holds the interpreter's lock."""

_BUILTINS = frozenset(vars(builtins))
_NOT_A_MODULE = (">>>", "In [", "\n%", "\n!", "\n$ ", "pip install", "...")


def measure(exchange: Exchange, signals: Signals) -> None:
    blocks = python_blocks(exchange.text)
    if not 0 < len(blocks) <= MAX_BLOCKS or sum(map(len, blocks)) > MAX_CODE_CHARS:
        return
    tables = []
    num_broken = 0
    for block in blocks:
        if table := parse(textwrap.dedent(block) if block.startswith((" ", "\t")) else block):
            tables.append(table)
        elif not any(map(("\n" + block).__contains__, _NOT_A_MODULE)):
            # A draft may quote the question's broken code before it mends it.
            num_broken += block.strip() not in exchange.question
    if tables or num_broken:
        signals.checks["code_parses"] = not num_broken
    signals.features["undefined_names"] = float(_has_undefined_names(tables))


def _has_undefined_names(modules: list[symtable.SymbolTable]) -> bool:
    defined: set[str] = set()
    used: set[str] = set()
    scopes = []
    for module in modules:
        used.update(module.get_identifiers())
        defined.update(symbol.get_name() for symbol in module.get_symbols() if symbol.is_local())
        scopes += module.get_children()
    for scope in scopes:
        if isinstance(scope, symtable.Function):
            used.update(scope.get_globals())
        scopes += scope.get_children()
    return bool(used - defined - _BUILTINS)
