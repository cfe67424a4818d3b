"""What a provider's source shows of it, before it is imported."""

import ast
import sys
from pathlib import Path

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def defines_an_agent(target: str, root: Path) -> bool:
    """Whether the target is a class with `chat(thread, message)`, or extends or returns one of its own file."""
    where, _, attribute = target.rpartition(":")
    if where.startswith("pytest_memorybench."):
        return False
    module = where.replace(".", "/")
    folders = [*sys.path, str(root)]
    files = (Path(folder, module + ending) for folder in folders for ending in (".py", "/__init__.py"))
    try:
        file = root / where if where.endswith(".py") else next(filter(Path.is_file, files))
        body = ast.parse(file.read_bytes()).body
    except (OSError, StopIteration, SyntaxError, ValueError):
        return False
    defined = {node.name: node for node in body if isinstance(node, (ast.ClassDef, *_FUNCTIONS))}
    names = [attribute.partition(".")[0]]
    while names:
        if (node := defined.pop(names.pop(), None)) is None:
            continue
        if isinstance(node, ast.ClassDef):
            if any(isinstance(n, _FUNCTIONS) and n.name == "chat" and len(n.args.args) >= 3 for n in node.body):
                return True
            leads = node.bases
        else:
            results = (each.value for each in ast.walk(node) if isinstance(each, ast.Return) and each.value)
            leads = [result.func for result in results if isinstance(result, ast.Call)]
        names += [lead.id for lead in leads if isinstance(lead, ast.Name)]
    return False
