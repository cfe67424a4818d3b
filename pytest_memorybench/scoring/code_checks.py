"""MemoryCode's scoring: the share of the coding rules that a reply follows. The reply is parsed and never run."""

import ast
import re
import threading
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from pytest_memorybench.core.code_rule import CodeRule
from pytest_memorybench.core.scored import Scored
from pytest_memorybench.support.grouping import grouped

RULES_FOLLOWED = "rules_followed"
# These bound the parser's time and stack, and a pattern's time.
MOST_CODE_CHARS = 20_000
_LONGEST_NAME = 200
_FILENAME = "<memorybench reply>"
_PARSING = threading.Lock()

# For each kind, its objects; and for each object, the names or parts that it has.
_Objects = dict[str, list[Sequence[object]]]


class CodeScore(NamedTuple):
    # None where the code has nothing that a rule is about.
    share: float | None
    reason: str


def check_code(checklist: Sequence[str], reply: str) -> CodeScore:
    code = _code_in(reply)
    if len(code) > MOST_CODE_CHARS:
        return CodeScore(0.0, f"The code has more than {MOST_CODE_CHARS:,} characters, the limit.")
    try:
        tree = _parse(code)
    except SyntaxError as error:
        return CodeScore(0.0, f"The reply is not valid Python: {error.msg}.")
    except (ValueError, RecursionError, MemoryError):
        return CodeScore(0.0, "The reply is not valid Python: it is nested too deeply, or is not text.")
    # A word such as "Sorry" is valid Python, and would skip nearly every check.
    if all(isinstance(statement, ast.Expr | ast.Pass) for statement in tree.body):
        return CodeScore(0.0, "The reply has no code.")
    objects = _objects_in(tree, code)
    rules = [rule for rule in map(CodeRule.parse, checklist) if objects[rule.kind]]
    if not rules:
        return CodeScore(None, "The code has nothing that a rule is about, so it shows no rule followed.")
    broken = [f"Broken: {rule}" for rule in rules if not _follows(rule, objects[rule.kind])]
    followed = len(rules) - len(broken)
    return CodeScore(followed / len(rules), "\n".join([f"Rules followed: {followed} of {len(rules)}.", *broken]))


def official_means(questions: Iterable[Scored]) -> dict[str, float]:
    """By category: the mean over a dialogue's replies, then over the dialogues of one length, then over lengths."""

    def of_length(members: Iterable[Scored]) -> float:
        dialogues = grouped(members, lambda each: each.history).values()
        return fmean(fmean(each.metrics[RULES_FOLLOWED] for each in replies) for replies in dialogues)

    by_category = grouped((each for each in questions if RULES_FOLLOWED in each.metrics), lambda each: each.category)
    return {
        category: fmean(map(of_length, grouped(members, lambda each: tuple(each.tags)).values()))
        for category, members in sorted(by_category.items(), reverse=True)
    }


def _code_in(reply: str) -> str:
    """The first block fenced as Python, else the first fenced block, else all of the reply."""
    reply = reply.replace("\r\n", "\n")
    for opening in ("```python\n", "```"):
        code, closing, _ = reply.partition(opening)[2].partition("```")
        if closing:
            return code
    return reply


def _parse(code: str) -> ast.Module:
    with _PARSING:
        # Under `-W error` a warning would become a syntax error. `catch_warnings` is not safe in a thread.
        warnings.filterwarnings("ignore", module=re.escape(_FILENAME))
        return ast.parse(code, _FILENAME)


def _follows(rule: CodeRule, objects: Sequence[Sequence[object]]) -> bool:
    if rule.test == "is present":
        return all(objects)
    if rule.test == "includes":
        return all(rule.value in names for names in objects)
    # As the authors score it: only the first argument of a function, and the first attribute of a constructor.
    firsts, pattern = [str(names[0]) for names in objects if names], rule.pattern()
    return bool(firsts) and all(len(name) <= _LONGEST_NAME and pattern.match(name) for name in firsts)


def _objects_in(tree: ast.Module, code: str) -> _Objects:
    objects: _Objects = defaultdict(list)
    imports: list[str] = []
    pending: list[tuple[ast.AST, bool]] = [(tree, False)]
    while pending:
        node, in_class = pending.pop()
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        for kind, parts in _described(node, in_class):
            objects[kind].append(parts)
        pending += [(child, in_class or isinstance(node, ast.ClassDef)) for child in ast.iter_child_nodes(node)]
    # The whole code is the one object of these two kinds, so their rules are never skipped.
    objects["import"], objects["comment"] = [imports], [["#"] * ("#" in code)]
    return objects


def _described(node: ast.AST, in_class: bool) -> Iterator[tuple[str, Sequence[object]]]:
    if isinstance(node, ast.ClassDef):
        yield "class", [node.name]
        yield "class decorator", list(map(_decorator_name, node.decorator_list))
    elif isinstance(node, ast.Assign | ast.AnnAssign):
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            names = target.elts if isinstance(target, ast.Tuple) else [target]
            yield from (("variable", [name.id]) for name in names if isinstance(name, ast.Name))
    elif isinstance(node, ast.FunctionDef):
        if not in_class:
            yield "function argument", [argument.arg for argument in node.args.args]
            yield from _of_function("function", node)
        elif node.name == "__init__":
            targets = [target for each in node.body if isinstance(each, ast.Assign) for target in each.targets]
            attributes = [target for target in targets if isinstance(target, ast.Attribute)]
            yield "attribute", [each.attr for each in attributes if getattr(each.value, "id", None) == "self"]
        elif not node.name.startswith("__"):
            yield from _of_function("method", node)


def _of_function(kind: str, node: ast.FunctionDef) -> Iterator[tuple[str, Sequence[object]]]:
    annotations = (node.returns, *(argument.annotation for argument in node.args.args))
    yield kind, [node.name]
    yield f"{kind} annotation", list(filter(None, annotations))
    yield f"{kind} docstring", ast.get_docstring(node) or ""
    yield f"{kind} try", [each for each in node.body if isinstance(each, ast.Try)]
    yield f"{kind} assert", [each for each in node.body if isinstance(each, ast.Assert)]
    yield f"{kind} decorator", list(map(_decorator_name, node.decorator_list))


def _decorator_name(node: ast.expr) -> str | None:
    while isinstance(node, ast.Call):
        node = node.func
    return getattr(node, "id", None) or getattr(node, "attr", None)
