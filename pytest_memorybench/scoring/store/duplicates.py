"""Grouping the memories of one user that state the same fact, in whatever words."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

import msgspec

from pytest_memorybench.scoring.store.statements import AND, NOT, SAYS, SELF, Statement, is_general, statement_of

_SIGNS = frozenset([AND, NOT, SAYS, SELF, ">", "/"])
# A name is an owner's if it opens this share of the memories, and of those that hold it.
_OWNER_SHARE, _OPENING_SHARE = 0.15, 0.6
# What a term costs that only one of two memories has. Each shared term after the first pays for 1.
_GENERAL_COST, _SPECIFIC_COST = 1.0, 3.5
# A specific term costs this much less where it may be a synonym of a general one.
_SYNONYM_SAVING = 1.5
# Where each has a specific term of its own, a value has changed, unless this many terms differ in all.
_REWRITTEN = 4
# A memory is compared with those that share two of its rarest terms, and only so many for each pair.
_RAREST, _MOST_COMPARED = 5, 6
# The longest parts whose exchange is looked for, as of "New York" and "Rome".
_EXCHANGED_TERMS = 3


class _Fact(msgspec.Struct, gc=False):
    """A statement, as it is compared within its store."""

    order: tuple[str, ...]
    decisive: tuple[str, ...]
    stamp: str
    # The turns that it quotes.
    quoted: tuple[str, ...]
    # The owners whom it names, and its other terms.
    people: tuple[str, ...]
    terms: frozenset[str]
    # Its numbers and negations, of which a rewording has just as many.
    counted: tuple[str, ...]


def originals(texts: Sequence[str], quoted: Mapping[str, tuple[str, ...]]) -> dict[str, str]:
    """For each of these distinct texts that rewords an earlier one, the first of its group.

    `quoted` has the turns that a text quotes word for word. The groups do not depend on the order of the texts.
    """
    if len(texts) < 2:
        return {}
    statements = list(map(statement_of, texts))
    owners = _owners(statements)
    facts = [_fact(each, owners, quoted.get(text, ())) for text, each in zip(texts, statements, strict=True)]
    del statements
    # The fullest lead their groups, so that a vague memory cannot join two that differ from each other.
    ranked = sorted(
        (place for place, fact in enumerate(facts) if fact.terms),
        key=lambda n: (-len(facts[n].terms), -len(facts[n].people), not facts[n].stamp, texts[n]),
    )
    leaders = dict(zip(ranked, _leaders([facts[place] for place in ranked]), strict=True))
    first: dict[int, str] = {}
    found = {texts[place]: first.setdefault(leaders[place], texts[place]) for place in sorted(leaders)}
    return {text: original for text, original in found.items() if text != original}


def _owners(statements: Sequence[Statement]) -> dict[str, str | None]:
    """The first names by which the store calls its user, or both people of a dialogue. Each with its surname."""
    openings = Counter(each.opening for each in statements if each.opening and SELF not in each.order[:3])
    opened: Counter[str] = Counter()
    for opening, count in openings.items():
        opened[opening[0]] += count
    owners: dict[str, str | None] = {}
    for name, count in opened.items():
        if count >= _OWNER_SHARE * len(statements) and (
            count >= _OPENING_SHARE * sum(name in each.order for each in statements)
        ):
            surnames = [(times, opening[1]) for opening, times in openings.items() if opening[:-1] == (name,)]
            times, surname = max(surnames, default=(0, None))
            owners[name] = surname if times >= 0.3 * count and 2 * times > sum(n for n, _ in surnames) else None
    for each in statements:
        if each.order[:2] == (SELF, "name") and len(each.order) in (3, 4):
            owners.setdefault(each.order[2], None)
    return owners


def _fact(statement: Statement, owners: Mapping[str, str | None], quoted: tuple[str, ...]) -> _Fact:
    order = statement.order
    people = tuple(dict.fromkeys(filter(owners.__contains__, order)))
    if any(map(owners.get, people)):
        order = tuple(term for before, term in itertools.pairwise(("", *order)) if owners.get(before) != term)
    counted = sorted([term for term in statement.decisive if term[-1].isdigit()]) + [NOT] * order.count(NOT)
    terms = frozenset(order).difference(_SIGNS, people)
    decisive = tuple(filter(terms.__contains__, statement.decisive))
    return _Fact(order, decisive, statement.stamp, quoted, people, terms, tuple(counted))


def _leaders(facts: Sequence[_Fact]) -> Iterator[int]:
    """For each fact, the place of the first that is the same and leads a group: its own, if there is none."""
    holding = Counter(itertools.chain.from_iterable(fact.terms for fact in facts))
    shared = sorted((count, term) for term, count in holding.items() if count > 1)
    ranks = {term: rank for rank, (_, term) in enumerate(shared)}
    alike: dict[object, int] = {}
    by_key: dict[object, list[int]] = defaultdict(list)
    for place, fact in enumerate(facts):
        # Nothing repeats a memory that has a value of its own.
        if not all(map(ranks.__contains__, fact.decisive)):
            yield place
            continue
        if (leader := alike.get(form := (fact.order, fact.stamp, fact.quoted))) is None:
            rarest = sorted(map(ranks.__getitem__, filter(ranks.__contains__, fact.terms)))
            pairs = itertools.combinations(rarest[: min(_RAREST, 2 + len(rarest) // 3)], 2)
            keys = [(fact.terms, fact.counted), *[one * len(ranks) + other for one, other in pairs]]
            lists = list(map(by_key.__getitem__, keys))
            rivals = dict.fromkeys(itertools.chain.from_iterable(lists))
            leader = alike[form] = next((n for n in rivals if _is_same(facts[n], fact)), place)
            if leader == place:
                for places in lists:
                    places.append(place)
                    del places[:-_MOST_COMPARED]
        yield leader


def _is_same(one: _Fact, other: _Fact) -> bool:
    if one.counted != other.counted or not (
        other.terms.issuperset(one.decisive) and one.terms.issuperset(other.decisive)
    ):
        return False
    shared = one.terms & other.terms
    if len(one.terms) + len(other.terms) - 2 * len(shared) > max(0, len(shared) - 1):
        return False
    if any(
        mine and theirs and mine != theirs for mine, theirs in ((one.stamp, other.stamp), (one.quoted, other.quoted))
    ):
        return False
    return _is_reworded(one, other, shared) and _has_same_people(one, other) and _has_same_roles(one, other, shared)


def _is_reworded(one: _Fact, other: _Fact, shared: frozenset[str]) -> bool:
    """Whether the terms that they do not share are few and general enough."""
    differing = len(one.terms ^ other.terms)
    mine, theirs = ([term for term in fact.terms - shared if not is_general(term)] for fact in (one, other))
    specific = len(mine) + len(theirs)
    if mine and theirs and (differing < _REWRITTEN or differing == specific):
        return False
    if any(_is_listed(term, fact.order) for fact, terms in ((one, mine), (other, theirs)) for term in terms):
        return False
    # "Unsafe" for "safe".
    if any(term.startswith(("un", "dis", "non", "anti")) for term in mine + theirs):
        return False
    general = len(one.terms - shared) - len(mine), len(other.terms - shared) - len(theirs)
    synonyms = min(len(mine), general[1]) + min(len(theirs), general[0])
    return _SPECIFIC_COST * specific + _GENERAL_COST * sum(general) - _SYNONYM_SAVING * synonyms <= len(shared) - 1


def _is_listed(term: str, order: Sequence[str]) -> bool:
    """Whether the term is an item of a list, and so a detail of its own."""
    place = order.index(term)
    return place > 0 and order[place - 1] == AND and (place + 1 == len(order) or order[place + 1] == AND)


def _has_same_people(one: _Fact, other: _Fact) -> bool:
    """An owner's name may stand for "the user", "I" or a subject that is left out."""
    fewer, more = sorted((one, other), key=lambda fact: len(fact.people))
    missing = set(more.people).difference(fewer.people)
    if len(missing) != len(more.people) - len(fewer.people) or len(missing) > 1:
        return False
    if missing:
        has_subject = fewer.order[0] in fewer.people or fewer.order[0] in fewer.decisive
        return SELF in fewer.order or (more.order[0] in missing and not has_subject)
    # Who acts, and who is acted on.
    return one.people == other.people or (one.terms == other.terms and any(map(_parts_its_people, (one, other))))


def _parts_its_people(fact: _Fact) -> bool:
    """Whether "and" or a clause's end stands between the first two people, whose order then says nothing."""
    return AND in fact.order[fact.order.index(fact.people[0]) : fact.order.index(fact.people[1])]


def _has_same_roles(one: _Fact, other: _Fact, shared: frozenset[str]) -> bool:
    """Whether the shared terms are denied alike, and none have changed places."""
    if NOT in one.counted:
        mine, theirs = _denied(one.order) & shared, _denied(other.order) & shared
        if not (mine <= theirs or theirs <= mine):
            return False
    unnamed = set(one.people).symmetric_difference(other.people)
    first, second = (_outline(fact, shared, unnamed) for fact in (one, other))
    if len(first) != len(second) or first == second:
        return True
    differing = [place for place, term in enumerate(first) if term != second[place]]
    if all(first[place][-1].isdigit() for place in differing):
        return False
    span = slice(differing[0], differing[-1] + 1)
    return not _is_exchange(first[span], second[span]) and not _is_shuffle(first[span], second[span])


def _outline(fact: _Fact, shared: frozenset[str], unnamed: Collection[str]) -> list[str]:
    order = (SELF if term in unnamed else term for term in fact.order)
    return [term for term in order if term in shared or term in _SIGNS or term in fact.people]


def _denied(order: Sequence[str]) -> set[str]:
    """The terms between a negation and the end of its clause."""
    denied, is_denying = set(), False
    for term in order:
        is_denying = term == NOT or (is_denying and term != AND)
        if is_denying:
            denied.add(term)
    return denied


def _is_shuffle(first: list[str], second: list[str]) -> bool:
    """Whether the same frame holds its terms in other places. Moved phrases would keep some neighbours."""
    frame = [term in _SIGNS for term in first]
    if not any(frame) or frame != [term in _SIGNS for term in second] or set(first[1::2]) == {AND}:
        return False
    mine, theirs = (set(itertools.pairwise(term for term in each if term not in _SIGNS)) for each in (first, second))
    return len(mine - theirs) > 2


def _is_exchange(first: list[str], second: list[str]) -> bool:
    """Whether the two ends have changed places around a middle that is no list."""
    for head, tail in itertools.product(range(1, _EXCHANGED_TERMS + 1), repeat=2):
        middle = first[head:-tail]
        if middle and second == first[-tail:] + middle + first[:head]:
            return not middle[0] == middle[-1] == AND
    return False
