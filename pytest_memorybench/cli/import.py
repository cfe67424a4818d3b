"""`memorybench import LOGS --out FILE`: chat logs as a dataset for the suite `custom`, with or without questions."""

import argparse
import shlex
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_memorybench.chat_logs import drafting, output
from pytest_memorybench.chat_logs.conversations import read_conversations
from pytest_memorybench.chat_logs.layouts import READ
from pytest_memorybench.chat_logs.log_files import log_files
from pytest_memorybench.chat_logs.omissions import Omissions
from pytest_memorybench.chat_logs.planting import plant
from pytest_memorybench.cli import shared
from pytest_memorybench.config.options import SPENDING, command_options
from pytest_memorybench.models.chat import chat_model, check_chat_model
from pytest_memorybench.support.errors import MemorybenchError, UsageError
from pytest_memorybench.support.secrets import redact
from pytest_memorybench.support.wording import count

_MOST_FACTS, _MOST_PASSAGES = 5000, 1000
# Ten results are a third of a conversation of this many turns.
_SHORT = 30


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "logs",
        nargs="+",
        type=Path,
        metavar="LOGS",
        help="files, or folders of them, in JSON, JSON Lines, CSV, .xlsx or Parquet, or ChatGPT's zip",
    )
    add("--out", required=True, type=Path, metavar="FILE", help="the dataset to write; it must not exist")
    add("--plant", type=int, default=0, metavar="N", help="add N facts in all, with near misses and a question each")
    add("--draft-with", metavar="SPEC", help="the model that drafts questions about the real turns")
    add("--draft-passages", type=int, default=50, metavar="N", help="the most passages sent to it, a call each (50)")
    add("--seed", type=int, default=0, metavar="N", help="another number gives other facts and passages (0)")
    shared.add_flags(parser, "data-option", *command_options(SPENDING))


def run(args: argparse.Namespace) -> int:
    if not 0 <= args.plant <= _MOST_FACTS:
        raise UsageError(f"--plant must be from 0 to {_MOST_FACTS:,}, not {args.plant}.")
    if not 1 <= args.draft_passages <= _MOST_PASSAGES:
        raise UsageError(f"--draft-passages must be from 1 to {_MOST_PASSAGES:,}, not {args.draft_passages}.")
    output.check_target(args.out)
    files, owner, omissions = log_files(args.logs), shared.owner_of(args), Omissions()
    settings, models = owner.settings, owner.runtime
    drafter = None
    if args.draft_with is not None:
        check_chat_model(args.draft_with, models)
        drafter = drafting.Drafter(chat_model(args.draft_with, models), omissions)
    room = output.Room(args.plant + (args.draft_passages * drafting.PER_PASSAGE if drafter else 0))
    conversations = read_conversations(files, shared.encoding_from(args), room, omissions)
    if not conversations:
        raise UsageError("\n".join(["No conversation was found.", *_left_out(omissions), READ]))
    # Planned before any call is paid for, since it can be refused, and inserted after, so that the model sees none.
    insert_facts = plant(conversations, args.plant, args.seed)
    if drafter:
        print(f"Sending passages of the logs to {redact(args.draft_with)}.", file=sys.stderr)
        drafter.draft(conversations, args.draft_passages, args.seed, settings.concurrency)
        shared.show_spending(owner)
        if not any(conversation.questions for conversation in conversations):
            cause = f"No drafted question was kept, so nothing was written. {drafter.stopped or 'Try another model.'}"
            raise MemorybenchError("\n".join([cause, *_left_out(omissions)]))
    insert_facts()
    output.write(args.out, conversations)
    print(redact("\n".join([*_summary(args.out, conversations), *_left_out(omissions)])))
    for warning in (*models.warnings, *_warnings(args.out, conversations)):
        print(f"Warning: {warning}", file=sys.stderr)
    if drafter and drafter.stopped:
        raise MemorybenchError(f"The file has only the questions drafted so far. {drafter.stopped}")
    if any(conversation.questions for conversation in conversations):
        print(f"Next: pytest suites/custom --mb-data {shlex.quote(str(args.out))} --update-snapshots")
    return 0


def _left_out(omissions: Omissions) -> list[str]:
    lines = omissions.lines()
    return ["Left out:", *(f"  {line}" for line in lines)] if lines else []


def _summary(path: Path, conversations: Sequence[output.Conversation]) -> Iterator[str]:
    sessions = [session for conversation in conversations for session in conversation.sessions]
    sizes = {"conversation": len(conversations), "session": len(sessions), "turn": sum(len(s.turns) for s in sessions)}
    yield f"Wrote {path}: {', '.join(count(number, thing) for thing, number in sizes.items())}."
    categories = Counter(asked.category for conversation in conversations for asked in conversation.questions)
    if categories:
        yield f"Questions: {', '.join(f'{number:,} {name}' for name, number in sorted(categories.items()))}."
    if pooled := [conversation for conversation in conversations if conversation.id.startswith("pooled-")]:
        number = count(sum(len(conversation.sessions) for conversation in pooled), "session")
        yield f"Without a user: {number}, pooled into {count(len(pooled), 'conversation')}."
    if undated := sum(not session.time for session in sessions):
        yield f"Without a date: {count(undated, 'session')}, kept in the logs' order."


def _warnings(path: Path, conversations: Sequence[output.Conversation]) -> Iterator[str]:
    yield (
        f"{path} holds your users' own text, which may be personal data, and so will the run folders made from it. "
        "Check before you commit or share them."
    )
    asked = [conversation for conversation in conversations if conversation.questions]
    if not asked:
        yield "It has no questions, so it cannot be run yet. Add your own, or import with --plant or --draft-with."
    elif unasked := len(conversations) - len(asked):
        yield f"A run uses only conversations with questions. Without any: {unasked:,} of {len(conversations):,}."
    if short := sum(len(conversation.turns()) < _SHORT for conversation in asked):
        yield f"Conversations of under {_SHORT} turns are easy for any memory. So short: {short:,} of {len(asked):,}."
    if any(question.tag == drafting.TAG for conversation in asked for question in conversation.questions):
        yield f"Review the questions tagged {drafting.TAG}: each quote was checked, but no question or answer."
