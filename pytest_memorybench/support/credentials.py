"""Finding keys, passwords and card numbers in prose by their shape. `secrets.py` hides those that we were given."""

import re
import string
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pytest_memorybench.support.secrets import HIDDEN, known_secrets, redact_if_holding

_VENDORS_KEY = re.compile(
    r"""(?<![A-Za-z0-9])(?:
        (?:sk|pk-lf|xai|pplx|tvly|m0|pa|fc|key|glpat|pypi|nvapi|xox[a-z]|xapp|GOCSPX)-[\w-]{16,}
      | (?:[sr]k_(?:live|test)|sk|whsec|gh[pousr]|github_pat|hf|gsk|r8|npm|lsv2|pcsk|shp(?:at|ss|ca)|do[op]_v1|lin_api
          |ntn|secret|sbp|glsa|re)_[\w-]{16,}
      | (?:AKIA|ASIA)[A-Z0-9]{16} | AIza[\w-]{30,} | ya29\.[\w.-]{20,} | SG\.[\w-]{16,}\.[\w-]{16,}
      | (?:SK|dapi)[0-9a-f]{32} | \d{8,10}:AA[\w-]{30,} | eyJ[\w-]{8,999}\.[\w-]{8,}\.[\w-]*
      | (?<=hooks\.slack\.com/services/)[\w/]{20,} | (?<=/api/webhooks/)\d+/[\w-]{20,}
    )""",
    re.VERBOSE | re.ASCII,
)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?-----END [A-Z ]*-----|.+)")
_URL_PASSWORD = re.compile(r"://[^/\s'\":]*:(?!\d*/)([^\s'\"]{1,500})@")
_CARD = re.compile(
    r"(?<![\w.#-])(?:4\d|5[1-5]|2[2-7]|3[04-8]|6[025])\d\d(?:\d{9,15}|([ -])\d{4,6}\1\d{4,5}(?:\1\d{4})?)(?![\w-]|\.\d)"
)
_OTHER_NUMBER = re.compile(r"(?i)\b(?:order|tracking|invoice|imei|serial|ticket|id|reference|timestamp|isbn|parcel)\b")
_SOCIAL_SECURITY = re.compile(r"(?i)(?:\bssn\b|social security)\D{0,30}(\d{3}[- ]?\d\d[- ]?\d{4})\b")
_PASSWORD_WORDS = (
    "passwort",
    "kennwort",
    "contraseña",
    "mot de passe",
    "senha",
    "пароль",
    "密码",
    "密碼",
    "パスワード",
    "비밀번호",
)
_NAME = re.compile(
    rf"(?P<password>pass(?:word|wd|phrase|code)s?(?![a-z])|(?<![a-z])(?:pwd|pw|pass(?= ?[:=]))(?![a-z])|"
    rf"{'|'.join(_PASSWORD_WORDS)})"
    r"|(?<![a-z])(?P<pin>pin|cv[vc]|(?:security|access|door|alarm|gate|recovery|backup) code)(?![a-z])"
    r"|(?:key|token|secret|bearer|credentials?|authorization)(?![a-z])",
    re.IGNORECASE,
)
_VALUE = re.compile(r"""(["'`“‘])([^\n"'`”’]{3,200})["'`”’]|[!#-&(-9;<>-_a-~][!-~]*""")
_ASSIGNS = re.compile(r"(?:[:=：是为はが]|\b(?:is|was|to|as|now|ist|lautet|es|est))\W{0,3}$", re.IGNORECASE)
_NO_VALUE = re.compile(
    r"[$<{\[%]\W?[A-Za-z_ -]+\W{0,2}|[*xX•.]+|.*(?:\*\*\*|\.\.\.|://).*|(?i:your|my)[_-][A-Za-z_-]+|[A-Z]+(?:_[A-Z]+)+|[~.]?/[a-z./_-]+"
    r"|(?i:1password|none|null|true|false|redacted|[a-z]+-?(?:256|512|2fa)|argon2\w*|pbkdf2)|[\w.+-]+@[\w-]+\.[a-z.]+"
    r"|\d{4}-\d\d-\d\d|\d+\+?-?(?:days?|char\w*|digits?|bit)"
)
_PLAIN_WORDS = re.compile(r"(?:[A-Z]?[a-z]+|[A-Z]+)(?:['/-][A-Za-z][a-z]*){0,2}|(?:[A-Z][a-z]+){2}")
# What is said about a password, where its value could stand.
_DESCRIPTIONS = re.compile(
    r"\w+(?:ed|ing|ly|ble|ive|ure)|weak|strong|long|short|safe|wrong|(?:in)?correct|(?:in)?valid|secret|private|unknown"
    r"|lost|forgotten|reset|set|same|different|old|new|simple|complex|easy|hard|empty|blank|unique|important|stolen"
    r"|good|bad|fine|random|mandatory|optional|necessary|hidden|known|kept|it|that|this|there|here|what|work|them|mine"
)
_WORDS_TO_VALUE = 8
# Words that announce a secret. Those that may also end a longer name are in `_announces_secret`.
_CUES = frozenset(
    b"pass passe pwd pw pin cvv cvc code ssn security senha bearer credential credentials authorization kennwort "
    b"contrase passphrase passcode".split()
)
_LOWER_CASE = bytes(ord(letter.lower()) if letter in string.ascii_letters else 32 for letter in map(chr, range(256)))
_KEY_LETTERS = bytes.maketrans((string.ascii_letters + string.digits + "_-").encode(), b"a" * 64)
_DIGITS = bytes.maketrans(string.digits.encode(), b"0" * 10)


class Credential(NamedTuple):
    """A secret's place in a text, and what it is, as "a password"."""

    start: int
    end: int
    what: str


def credentials_in(text: str) -> list[Credential]:
    """In the order of the text. They may overlap."""
    # Patterns are slow, and nearly every text can be cleared without one.
    found: list[Credential] = []
    raw = text.encode("ascii", "replace")
    if b"a" * 18 in raw.translate(_KEY_LETTERS):
        keys = (key for key in _VENDORS_KEY.finditer(text) if _is_no_phrase(key[0]))
        found += [Credential(*key.span(), "an API key or token") for key in keys]
    if b"0" * 13 in raw.translate(_DIGITS, b" -"):
        found += [Credential(*card.span(), "a card number") for card in _CARD.finditer(text) if _is_card(card)]
    if _announces_secret(text, raw):
        found += [Credential(*key.span(), "a private key") for key in _PRIVATE_KEY.finditer(text)]
        found += [Credential(*each.span(1), "a social security number") for each in _SOCIAL_SECURITY.finditer(text)]
        logins = (login for login in _URL_PASSWORD.finditer(text) if not _NO_VALUE.fullmatch(login[1]))
        found += [Credential(*login.span(1), "a password") for login in logins]
        found += _named_values(text)
    return sorted(found)


def masked(text: str, known: Iterable[str] | None = None, found: Iterable[Credential] | None = None) -> str:
    """The text without its secrets. For many texts, pass `known_secrets()`, which is slow to read."""
    parts, done = [], 0
    for start, end, _ in credentials_in(text) if found is None else found:
        if start >= done:
            parts += [text[done:start], HIDDEN]
        done = max(done, end)
    return redact_if_holding("".join([*parts, text[done:]]), known_secrets() if known is None else known)


def _announces_secret(text: str, raw: bytes) -> bool:
    lower = text.lower()
    if "passw" in lower or "key" in lower or "token" in lower or "secret" in lower or "://" in lower:
        return True
    if not _CUES.isdisjoint(raw.translate(_LOWER_CASE).split()):
        return True
    return not text.isascii() and any(map(lower.__contains__, _PASSWORD_WORDS))


def _is_no_phrase(key: str) -> bool:
    """Whether it is more than words joined by hyphens, as "key-performance-indicators" is."""
    return any(len(part) > 15 or not re.fullmatch(r"[A-Z]?[a-z]*\d{0,4}", part) for part in re.split("[_-]", key))


def _is_card(number: re.Match[str]) -> bool:
    digits = [int(digit) for digit in reversed(number[0]) if digit.isdigit()]
    before = number.string[max(0, number.start() - 30) : number.start()].lower()
    is_named = re.search("card|visa|amex", before) is not None
    is_valid = (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
    return (
        is_valid and len(digits) >= 13 and (is_named or (len(digits) in (15, 16) and not _OTHER_NUMBER.search(before)))
    )


def _named_values(text: str) -> Iterator[Credential]:
    """The values that follow a word such as "password" within its sentence, or stand just before it."""
    read = 0
    for name in _NAME.finditer(text):
        # In SECRET_KEY the value follows the last word, and PASSWORD_FILE names no secret.
        if name.start() < read or re.match("_[A-Za-z]", text[name.end() : name.end() + 2]):
            continue
        what = "a password" if name["password"] else "a PIN or code" if name["pin"] else "an API key or token"
        rest = name.end() + text.startswith(('"', "'"), name.end())
        for _ in range(_WORDS_TO_VALUE):
            if not (token := _VALUE.search(text, rest)):
                break
            # A very long value is read once, however many names it holds.
            if token.end() - rest > 500:
                read = token.end()
            start, end = (
                token.span(2) if token[2] else (token.start(), token.start() + len(token[0].rstrip(".,;)\"'}")))
            )
            between = text[name.end() : token.start()]
            if _is_value(text[start:end], name, between, bool(token[2]), text[end : end + 2]):
                yield Credential(start, end, what)
                break
            if not token[2] and token[0].endswith((".", "?", ";")):
                break
            rest = token.end()
        if name["password"]:
            before = re.search(r"(\S{6,60}) (?:as|is) (?:\w+ ){1,3}$", text[max(0, name.start() - 100) : name.start()])
            if before and _is_odd(before[1].strip("\"'")):
                offset = max(0, name.start() - 100)
                yield Credential(offset + before.start(1), offset + before.end(1), what)


def _is_odd(value: str) -> bool:
    """Whether it is neither a word nor a placeholder, but has digits or signs among its letters."""
    return (
        len(value) >= 6
        and any(map(str.isalpha, value))
        and re.search(r"[\d!@#$%^&*_+]", value.rstrip("!")) is not None
        and not _NO_VALUE.fullmatch(value)
    )


def _is_value(value: str, name: re.Match[str], between: str, is_quoted: bool, after: str) -> bool:
    if not value or _NO_VALUE.fullmatch(value):
        return False
    is_next, is_assigned = not between.strip(" \"'"), _ASSIGNS.search(between) is not None
    if name["pin"]:
        return (is_next or is_assigned) and re.fullmatch(r"\d{3,8}#?|(?:\d{4}[ -]){1,3}\d{4}", value) is not None
    if not name["password"]:
        is_mixed = re.search(r"\d", value) or sum(map(str.isupper, value[1:])) > 3
        is_long = len(value) >= (12 if is_assigned and len(between) < 6 else 20)
        is_label = re.search(
            r"(?i)(?:public|primary|cache|foreign|idempotency|partition)[ _]$",
            name.string[max(0, name.start() - 12) : name.start()],
        )
        is_token = re.fullmatch(r"[\w+/=.~!@#$%&*-]+", value) and is_mixed and _is_no_phrase(value)
        return bool((is_next or is_assigned) and is_long and is_token and not is_label)
    if not (is_next or is_assigned):
        return False
    if is_quoted or _is_odd(value):
        return True
    if value.isdigit():
        return len(value) >= 4
    if (
        is_next
        or len(value) < 5
        or re.search(r"(?i)manager|policy|hint|reset|rule|question|app\b|field|length", between)
    ):
        return False
    if not _PLAIN_WORDS.fullmatch(value):
        return True
    # A plain word is a password only where it ends the sentence, right after "is".
    ends = not after.strip() or after[0] in ".,;\n"
    is_stated = re.search(r"(?:[:=]|\bis|\bis now)\s*$", between) and not re.search(
        r"\b(?:that|which|and|but)\b", between
    )
    return bool(ends and is_stated and not _DESCRIPTIONS.fullmatch(value.lower()))
