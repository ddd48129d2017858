"""What can be told of the Python in a draft without running it."""

import builtins
import re
import symtable
import textwrap

from veroic.signals.exchange import Exchange
from veroic.signals.types import Signals
from veroic.text.code import parse, python_blocks

CHECKS = ("code_parses",)
SCORES = ()

MAX_BLOCKS = 32
MAX_CODE_CHARS = 50_000
"""More code than this is not parsed, since the parser holds the interpreter's lock."""

_MAX_FRAGMENT_CHARS = 2000
_BUILTINS = frozenset(vars(builtins))
_NOT_A_MODULE = (">>>", "In [", "\n%", "\n!", "\n$ ", "pip install", "...")
_DIFF = re.compile(r"^(?:@@ |\+\+\+ |[-+](?: |\t|[A-Za-z_#@]))", re.MULTILINE)
_DOCSTRING = re.compile(r'""".*?(?:"""|\Z)', re.DOTALL)
_OPENINGS = {
    "except": "try: pass\n",
    "finally": "try: pass\n",
    "elif": "if _: pass\n",
    "else": "if _: pass\n",
}
_FIRST_WORD = re.compile(r"\w*+")
_SIGNATURE = ("def ", "async def ", "class ")


def measure(exchange: Exchange, signals: Signals) -> None:
    blocks = python_blocks(exchange.text)
    if not 0 < len(blocks) <= MAX_BLOCKS or sum(map(len, blocks)) > MAX_CODE_CHARS:
        return
    tables = []
    num_broken = 0
    for block in blocks:
        if table := parse(textwrap.dedent(block) if block.startswith((" ", "\t")) else block):
            tables.append(table)
        elif not any(map(("\n" + block).__contains__, _NOT_A_MODULE)) and not (
            "```" in exchange.text and _is_excerpt(block, exchange)
        ):
            # A draft may quote the question's broken code before it mends it.
            num_broken += block.strip() not in exchange.question
    if tables or num_broken:
        signals.checks["code_parses"] = not num_broken
    signals.features["undefined_names"] = float(_has_undefined_names(tables))


def _is_excerpt(block: str, exchange: Exchange) -> bool:
    """Whether the block is a diff, or sound Python once the code around it is supplied."""
    if _DIFF.search(_DOCSTRING.sub("", block)):
        return True
    if len(block) > _MAX_FRAGMENT_CHARS:
        return False
    lines = [line for line in block.split("\n") if line.strip()[:1] not in ("", "#")]
    if not lines:
        return True
    code = textwrap.dedent("\n".join(lines)).rstrip()
    last = code.rpartition("\n")[2]
    header = last.partition("  #")[0].rstrip()
    if header.endswith(":"):
        is_explained = not exchange.text.startswith("```") or not exchange.text.endswith("```")
        is_unwritten = exchange.draft.is_cut_off or (
            any(line.lstrip().startswith(_SIGNATURE) for line in lines)
            and not (is_explained and len(lines) == 1 and "#" not in block)
        )
        if is_unwritten:
            return False
        code += f"\n{last[: len(last) - len(last.lstrip())]} pass"
    elif last.startswith("@"):
        code += "\ndef _(): pass"
    opening = _OPENINGS.get(_FIRST_WORD.findall(code[:8])[0], "")
    forms = (
        f"async def _():\n{textwrap.indent(opening + code, ' ')}",
        f"{code}\nfinally: pass",
        f"match _:\n{textwrap.indent(code, ' ')}",
        f"if _:\n{code}",
        f"{{{code}\n}}",
        f"_({code}\n)" if code.endswith(",") else code,
    )
    return any(map(parse, forms))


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
