"""Finds credentials by the shape of their name and value, and leaves prose, code, hashes and ids alone.

Every pattern runs in linear time. No group is possessive, since Python before 3.11.5 matches those wrongly.
Patterns are kept as text where `re` can compile them on use: a hook starts for every prompt, and few need them.
"""

import re
import string
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

MARKER = "[credential]"


class Credential(NamedTuple):
    start: int  # of what goes, which may take in the name
    end: int
    value: str


class _Name(Enum):
    """What a name says of its value."""

    PASSWORD = auto()  # Any value is a secret.
    TOKEN = auto()  # The name has other meanings, so a short value or a count is none.
    PIN = auto()  # Only digits are.
    HINT = auto()  # Only a value that looks random is.


def find_credentials(text: str) -> Iterator[Credential]:
    """In no order, and some may overlap."""
    lowered = _lowered(text)
    if _LONG_WORD.search(text):
        yield from _in_form(_ISSUED, text)
    for cue, form in _FORMS:
        if cue in lowered:
            yield from _in_form(form, text)
    yield from _near_a_login(text)
    first_cue = _CUE.search(lowered)
    if first_cue:
        yield from _assigned(text, _CUE.finditer(lowered, first_cue.start()))
        yield from _told(text, first_cue.start())
        if "\n" in text:
            yield from _in_tables(text)


def _lowered(text: str) -> str:
    """Each letter keeps its place. In pieces, since `lower` takes 12 bytes a character for what is not ASCII."""
    pieces = [text[start : start + 65_536] for start in range(0, len(text), 65_536)]
    return "".join([piece.replace("İ", "I").lower() for piece in pieces])


# Values

_PLACEHOLDER = r"""(?x)
    \$[A-Z_][A-Z_\d]*$ | \$[a-z_][A-Za-z_:]*$ | \$\d$ | \$[({] | [#%]?\{.*\} | \{\{ | <.*>$ | <\w+> | <%
    | .*\[credential\] | [\w-]{0,12}(?:\*{3}|\.{3}|…|•|[xX]{4})[-*.…•xX]*$ | \W{1,3}$ | %\(?\w+\)?[s%]$ | %[sv]$
    | (?i: (?:\w{2,4}[-_])?(?:your|insert|replace|enter)[-_ ]
      | .*[-_]here$ | \[?(?:redacted|hidden|filtered|masked)\]?$
      | (?:none|null|nil|true|false|yes|no|undefined|todo|tbd|n/a|include|omit|same-origin)$ )"""
_CODE = r"""(?x) [A-Za-z_][\w.:]*[(\[<](?:$|["'(\[]|[\w.*&]*(?:$|[)\]>,=(])) | [(\[{] | ![A-Za-z]+$
    | \$\w+\[ | [A-Z][a-z]+(?:To|From)?-[A-Z][A-Za-z]+$
    | [$@&*]?[A-Za-z_]+(?:(?:\??\.|::|->)[A-Za-z_]+)+\W*$
    | (?i:str|string|bytes|int|bool|boolean|text|any|secretstr|await|new|lambda|required|optional)\W*$"""
_LOCATION = r"(?:~|\.{1,2})?/[a-z._-]+(?:/|$)|[A-Z]:\\|\w+://|arn:|[\w/-]+\.(?:json|pem|key|txt|ya?ml|env|py|[jt]s)$"
_HASH = r"\$(?:2[abxy]|[156y]|argon2\w*|apr1|scrypt)\$|(?i:sha\d+[:-]|pbkdf2)"
_TERM = r"(?i)(?:(?:sha|md|aes|rsa|[hre]s|utf|base|argon|pbkdf|oauth|wpa|fido|ed|x|v|u?int)-?[\d.]+[a-z]{0,2}|\d+-\D+)"
# What is said of a password, where one might have been told.
_STATE = r"""(?xi) \w{2,}(?:ed|ing|ly|[ai]ble|less|ive|ous|ful|ent|ory|ary|al|ic) | un\w+ | in(?:valid|correct|secure)
    | wrong|right|correct|valid|weak|strong|long|short|bad|good|fine|ok|okay|great|safe|secure|secret|private|public
    | empty|blank|set|reset|gone|lost|old|new|stale|same|easy|hard|simple|complex|random|unique|known|shown|hidden
    | (?:writt|forgott|stol|brok|giv|tak|chos)en|kept|here|there|below|above|inside|elsewhere|somewhere|plaintext|enough
    | not|now|still|too|also|just|never|always|what|that|this|it|mine|yours|the|a|an|in|on|off|out|up|due|down|for
    | ready|dead|key|important|better|best|worse|weaker|stronger|longer|shorter|something|nothing|rubbish|garbage
    | one|two|three|login|log|sign|access|use|work|expire|change|continue|proceed|connect|unlock|me|him|her|them|us"""


def _is_literal(value: str) -> bool:
    return bool(value) and not re.match(_PLACEHOLDER, value) and not re.match(_HASH, value)


def _is_words(value: str) -> bool:
    return all(word.isalpha() for word in re.split(r"[-_ './’]", value) if word)


def _is_random(value: str) -> bool:
    """Words, dates and counters change between letters and digits, or between cases, only a few times."""
    changes = re.findall(r"[A-Za-z]\d|\d[A-Za-z]|[a-z][A-Z](?![a-z]{2})", value[:200])
    return len(value) >= 16 and len(changes) >= 3 and " " not in value and not re.match(_LOCATION, value)


def _looks_chosen(value: str) -> bool:
    """Whether this would stand out of a sentence as somebody's password."""
    if len(value) < 4 or re.fullmatch(_TERM, value) or re.match(_LOCATION, value) or re.match(_CODE, value):
        return False
    if _is_words(value):
        return _is_random(value) or bool(re.fullmatch(r"[a-z]{3,}(?:[-.][a-z]{3,}){2,}|(?:[A-Z][a-z]+-?){3,}", value))
    return not re.fullmatch(r"\d{4}-\d\d-\d\d|\d+(?:\.\d+)+|[\w-]+-[a-z]+ed|\d+(?:%|[a-z]{1,5})", value)


# Names

_PASSWORD = r"pass(?:wor[dt]|wd|phrase|code)|pwd|kennwort|wachtwoord|contrase[nñ]a|senha|hasło|пароль|密码|パスワード"
# Every name of a credential holds one of these.
_CUE = re.compile(
    "pass|pw|pin|psk|pat(?![a-z])|secret|token|cred|key|auth|salt|sess|sid|sig|cookie|code|combi|clave|cv[vc]"
    "|kennwort|wachtwoord|contrase|senha|hasło|пароль|密码|パスワード|비밀번호"
)
_KEY_KINDS = "api|access|secret|private|priv|signing|encryption|account|master|app|auth|client|licen[sc]e|shared|ssh"
_NAMES = (
    (
        None,
        r"(?:^| )(?:public|publishable|pub|idempotency|cache|primary|foreign|partition|sort|page|next) .*(?:key|token)",
    ),
    (None, r"(?:first|second|last|render|proxy|boarding|tests?) pass$|(?:^| )(?:oldpwd|nopasswd)$"),
    (None, r" (?:id|ids|hash|digest|name|file|path|dir|url|uri|arn|ref|sha\d*|fingerprint|checksum|prefix|version)$"),
    (_Name.PASSWORD, rf"(?:{_PASSWORD})$"),
    (
        _Name.TOKEN,
        rf"(?:secret|token|credentials?|(?:{_KEY_KINDS}) ?key|(?:\b|db|ssh|require|store|key)pass|\bpw|\bpsk)$",
    ),
    (_Name.PIN, r"\b(?:pin|pin ?code|cv[vc])$"),
    (_Name.HINT, rf"{_PASSWORD}|secret|token|key$|key data|\b(?:auth|authorization|salt|creds|cookie|sig|signature)$"),
    (_Name.HINT, r"sessid$|sessionid$|session$|connect sid$|\bpat$"),
)
_QUALIFIERS = r"(?: ?\d| (?:base|b64|value|prod|production|staging|dev|test|live|old|new|admin|confirm|confirmation))+$"


def _kind_of(name: str) -> _Name | None:
    return _kind_of_ending(name[-80:])


@lru_cache(maxsize=1024)
def _kind_of_ending(name: str) -> _Name | None:
    words = " ".join(re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", name)).lower().strip()
    words = re.sub(_QUALIFIERS, "", words)
    return next((kind for kind, pattern in _NAMES if re.search(pattern, words)), None)


def _fits(kind: _Name, value: str) -> bool:
    if not _is_literal(value) or re.match(_LOCATION, value):
        return False
    if kind is _Name.HINT:
        return _is_random(value)
    if kind is _Name.PIN:
        return bool(re.fullmatch(r"\d{3,8}", value))
    return kind is _Name.PASSWORD or (len(value) > 3 and not re.fullmatch(r"[\d.]{,5}", value))


# Shell, code and config: a name, a sign and a value

_QUOTED = r"""(?P<open>\\?["'`]|[“‘«「])(?P<quoted>(?:\\.|[^\\\n“‘«「]){1,10000}?)(?:(?P=open)|[”»」]|(?<=\w)’(?!\w))"""
# Punctuation is part of a bare value, unless the end or the next name follows it.
_BARE = r"""(?P<bare>[^\s"'`\u3000-\u9fff\uff00-\uffef]+?)
    (?= [,;]?(?:[\s\u3000-\u9fff\uac00-\ud7a3\uff00-\uffef"'`]|$) | [;&,][A-Za-z_][\w. -]{0,30}= | && | \\n | </ )"""
_VALUE = rf"""(?x) (?:[bru@](?=["']))? (?:{_QUOTED} | (?:["'](?=\w))?{_BARE})"""
_ASSIGNMENT = r"""(?x) (?<![\w.-]) (?P<quote>\\?["'])? (?P<name>[\w.-]{2,80}+) (?(quote)(?P=quote))
    (?: (?P<apart> \][ ]?=(?!=)[ ]? | (?<=["'])(?:,[ ]?|\)[ ](?:or|\|\||\?\?)[ ])(?=["'])
                 | \((?=["']) | >(?=[^<\n]{1,200}</)
                 | (?:,?\s{1,40}["']?value["']?[ ]?[:=][ ]?) | [ ](?:===?|!==?|\|\||\?\?)[ ](?=["'])
                 | :[ ]?&?[A-Za-z]{3,12}[ ]=[ ](?=["']) | :[ ][|>]-?\n[ ]{1,40} | \*\*:[ ] | :\*\*[ ] )
      | (?P<sign>[ \t]{0,40}(?:=>|[:?]=|[:=：](?![=:]))[ \t]{0,40})
      | (?P<space>[ \t]{1,8}) )"""
_REREAD_CHARS = 100
_NAME_CHARS = string.ascii_letters + string.digits + "_.-"


def _assigned(text: str, cues: Iterator[re.Match[str]]) -> Iterator[Credential]:
    value_at, position = re.compile(_VALUE), 0
    for cue in cues:
        named = _assignment_around(text, cue.start(), position) if cue.start() >= position else None
        if not named:
            continue
        position = named.end("name")
        kind = _kind_of(named["name"])
        found = value_at.match(text, named.end()) if kind else None
        if not (kind and found):
            continue
        value = _value_of(found)
        if _is_assigned(kind, named, found, value.value):
            position = found.end() if found["quoted"] else value.end
            keeps_name = named["apart"] or (named["space"] and not named["name"].startswith("-"))
            yield value if keeps_name else Credential(named.start(), position, value.value)
        else:
            position = max(position, found.end() - _REREAD_CHARS)  # It may hold a name: "my token api_key=...".


def _assignment_around(text: str, cue: int, earliest: int) -> re.Match[str] | None:
    before = text[max(cue - 80, 0) : cue]
    name_start = cue - len(before) + len(before.rstrip(_NAME_CHARS))
    assignment = re.compile(_ASSIGNMENT, re.ASCII)
    for start in range(max(name_start - 2, earliest), name_start + 1):  # A quote may come first, even an escaped one.
        named = assignment.match(text, start)
        if named and named.start("name") == name_start:
            return named
    return None


def _value_of(found: re.Match[str]) -> Credential:
    if found["quoted"]:
        return Credential(*found.span("quoted"), found["quoted"])
    value = found["bare"].rstrip(".,:?")
    if not re.search(r"[(\[{]", value):
        value = value.rstrip(")]}")
    return Credential(found.start("bare"), found.start("bare") + len(value), value)


def _is_assigned(kind: _Name, named: re.Match[str], found: re.Match[str], value: str) -> bool:
    name, sign = named["name"], named["sign"] or named["apart"] or ""
    if not _fits(kind, value) or (found["bare"] and re.match(_CODE, found["bare"])):
        return False
    if sign == ":" and named.string.endswith(":", 0, named.start()):
        return False  # A part of an id, such as an ARN.
    if name.lower() == "pwd" and value.startswith("/"):
        return False
    if named["space"]:
        if name.startswith("-"):
            return not value.startswith("-") and not re.fullmatch(_STATE + "|flag|option|[is]s|and|or|to", value)
        is_setting = re.search(r"[a-z]_|[A-Z]{2}|requirepass", name)
        return _is_random(value) if kind is not _Name.PASSWORD and not is_setting else _stands_out(found, value)
    if not _is_words(value):
        return not re.fullmatch(_TERM, value) and (sign == "=" or bool(found["quoted"]) or _looks_chosen(value))
    return _is_random(value) or _are_words_assigned(kind, named, found, value)


def _are_words_assigned(kind: _Name, named: re.Match[str], found: re.Match[str], value: str) -> bool:
    """A value of letters alone may as well be a variable, a label or the rest of a sentence."""
    name, sign = named["name"], named["sign"] or named["apart"]
    if re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+", value) or (_kind_of(value) and not re.fullmatch(r"[a-z]+[-a-z]+", value)):
        return False  # The name of a variable, or a label.
    is_prose = name.lower() in ("secret", "token", "pass", "credentials") and ":" in sign and not named["quote"]
    if found["quoted"]:
        if sign.startswith((",", "(")):
            return name.isupper() or name.rpartition(".")[2].startswith("set")
        return " " not in value or (kind is _Name.PASSWORD and not re.search(_PASSWORD, value.lower()))
    if value.lower() == name.lower() or re.fullmatch(r"[a-z]+(?:_[a-z]+)+|[a-z]+(?:[A-Z][a-z]+)+", value):
        return sign == "=" and name.isupper()
    if sign in ("=", ">"):
        return True
    # With a colon or spaces this may be a sentence, unless the line ends here.
    ends_line = found.string[found.end() : found.end() + 1] in ("", "\n", "\r") and value == found["bare"]
    is_indented_code = "=" in sign and found.string[named.start() - 1 : named.start()] in (" ", "\t")
    return ends_line and not is_indented_code and not is_prose and not re.fullmatch(_STATE, value)


def _stands_out(found: re.Match[str], value: str) -> bool:
    """With no verb or sign before it, a value needs letters and digits, or SQL's quotes."""
    if found["open"] == "'" and " " not in value and not re.fullmatch(_STATE, value):
        return not _kind_of(value)
    return _looks_chosen(value) and not _is_words(value) and bool(re.search(r"\d", value))


# Prose

_TELLING = rf"""(?xi)
    (?: (?<![a-z:]) (?: (?P<password>{_PASSWORD}|pw|mot[ ]de[ ]passe|clave|비밀번호|(?:wi-?fi|network|wpa2?)[ ]key)
      | (?P<pin>pin(?:[ ](?:code|number))?|cv[vc]|combination
          |(?:door|gate|alarm|lock|locker|safe|garage|access|entry|security|keypad|backup|recovery)[ ]code)
      | (?P<token>(?:{_KEY_KINDS})[ ]key|token|secret) | key ) (?![a-z_]) )
    (?: [ ](?:for|to|of|on|at|in|de|del|du|da|do|für|от|для)(?:[ ][^\s,:;]{{1,40}}+){{1,5}}? )??
    (?: (?:[ ](?:is|was|will[ ]be|should[ ]be)|['’]s)(?:[ ](?:now|still|just|actually|set[ ]to))?(?P<is>:?[ ])
      | [ ](?:(?:has[ ]been[ ]|was[ ])?(?:changed|reset)[ ])?(?P<to>to)[ ]
      | [ ](?:es|(?:c['’])?est|ist|lautet|é|è|[-—–=])[ ] | [ ]?[:：]\s{{0,4}} | [ ]?(?:是|为|は|는)[:：]?[ ]? )
    (?:\*\*)?"""
_CLAUSE_END = r"[.,;!)]|[ ]*(?:$|\n)|[ ](?:and|but|if|so|btw|[-—(])(?![a-z])"


def _told(text: str, first_cue: int) -> Iterator[Credential]:
    telling = re.compile(_TELLING)
    value_at = re.compile(_VALUE)
    position = max(first_cue - 20, 0)  # A name may begin before its cue: "encryption key".
    while told := telling.search(text, position):
        position = told.end()
        found = value_at.match(text, position)
        if not found:
            continue
        start, _, value = _value_of(found)
        value = value.removesuffix("**")
        if _is_literal(value) and _is_told(told, found, value):
            yield Credential(start, start + len(value), value)
        position = max(position, found.end() - _REREAD_CHARS)


def _is_told(told: re.Match[str], found: re.Match[str], value: str) -> bool:
    if told["pin"]:
        return bool(re.fullmatch(r"[#*]?\d[\d-]{2,20}[#*A-Z]?", value))
    if told["token"]:
        return _is_random(value) or (len(value) >= 8 and not value.isdigit() and _stands_out(found, value))
    if not told["password"]:
        before = told.string[max(told.start() - 12, 0) : told.start()].split()[-1:]
        return _is_random(value) and bool(_kind_of(" ".join([*before, "key"])))
    if re.fullmatch(_STATE, value.rstrip("!")) or re.match(_LOCATION, value):
        return False
    if found["quoted"]:
        return not (_kind_of(value) and _is_words(value)) and not re.match(_CODE, value)
    if _looks_chosen(value):
        return True
    ends_clause = re.compile(_CLAUSE_END).match(found.string, found.start("bare") + len(value))
    return bool(told["is"] and ends_clause) and value.isalpha()


_LOGIN = rf"(?i)(?:{_PASSWORD}|\b(?:log|sign)[ -]?in\b|\buser(?:name)?[ :=]|\bcreds\b|securestring|jdbc:)"
# What rules for passwords make people write: letters, a digit, and a sign that names and addresses do not have.
_SIGN = re.compile("[!#$*@]")
_BY_THE_RULES = r"""(?x) (?<![^\s"'`(]) (?=\S{0,40}\d) (?=\S{0,40}[A-Z]) (?=\S{0,40}[a-z]{2}) (?=\w\S{0,40}[!#$*@])
    [\w!#$%&*@;^+-]{8,40}+ (?=[.,]?(?:[\s"'`)]|$))"""


def _near_a_login(text: str) -> Iterator[Credential]:
    if not _SIGN.search(text):
        return
    for login in re.finditer(_LOGIN + r"[^\n]{0,120}\S{0,40}", text):
        for word in re.compile(_BY_THE_RULES).finditer(text, *login.span()):
            yield Credential(*word.span(), word[0])


# CSV and Markdown tables

_MAX_COLUMNS = 1_000


def _in_tables(text: str) -> Iterator[Credential]:
    separator = ""
    width = 0
    columns: dict[int, _Name] = {}
    for line in re.finditer(r"[^\n]+", text):
        cells = _cells(line, separator) if columns else []
        if columns and len(cells) == width:
            for column, kind in columns.items():
                if _fits(kind, cells[column].value) and not re.fullmatch(r"[-:]+|.* .*", cells[column].value):
                    yield cells[column]
            continue
        separator = max(",;|\t", key=line[0].count)
        names = [cell.value for cell in _cells(line, separator)] if separator in line[0] else []
        width, columns = len(names), {}
        is_header = all(re.fullmatch(r"(?:[^\W\d][\w-]{0,40}+ ?){,4}", name) for name in names)
        if is_header and names and (names[-1] or separator == "|") and ", " not in line[0]:
            columns = {column: kind for column, kind in enumerate(map(_kind_of, names)) if kind}


def _cells(line: re.Match[str], separator: str) -> list[Credential]:
    cells = []
    pattern = rf'(?:^|(?<=[{separator}]))(?:"[^"]*+"|[^{separator}]*+)'
    for cell in islice(re.finditer(pattern, line[0]), _MAX_COLUMNS):
        value = cell[0].strip(' \r"`\ufeff')
        start = line.start() + cell.start() + cell[0].find(value)
        cells.append(Credential(start, start + len(value), value))
    return cells


# Forms that need no name

_ISSUED = r"""(?<![\w-])(?:
    sk-(?=[\w-]{0,60}[A-Z0-9])[\w-]{20,}+ | [sr]k_(?:live|test|prod)_\w{10,}+ | github_pat_\w{22,}+
    | (?:xox[a-z]|xapp|gl(?:pat|rt|dt|ptt|cbt)|hch|xai|pplx|tvly|xkeysib|GOCSPX|PMAK|NRAK|sq0atp|sq0csp|pul|nvapi)
      -(?=[\w-]{0,60}\d)[\w-]{16,}+
    | (?:gh[pousr]|hf|gsk|npm|r8|whsec|shp(?:at|ca|pa|ss)|do[opr]_v1|lin_api|ntn|secret|sbp|sb_secret|gl(?:c|sa)
        |sntry[su]|rubygems|dckr_pat|pscale_[a-z]+|figd|lsv2_[a-z]+|ops|re|sk|nfp|phx)
      _(?=\w{0,30}\d|[a-z]*[A-Z])[\w-]{24,}+
    | gh[pousr]_[A-Za-z0-9]{20,}+ | (?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b | (?:dapi|SK|key-)[0-9a-f]{32}\b
    | (?:AIza|ATATT3|AGE-SECRET-KEY-1|pypi-AgE|ya29\.|hv[sb]\.|dp\.(?:pt|st)\.|1//0|tskey-)[\w.=-]{19,}[\w=-]
    | (?:SG\.[\w-]{16,}+ | eyJ[\w-]{8,}+\.[\w-]{8,}+ | [MNO][\w-]{23,27}\.[\w-]{6}(?=\.[\w-]{27}))\.[\w-]*+
    | (?:bot)?\d{8,10}:AA[\w-]{30,}+ | [\w.~]{3}\dQ~[\w.~-]{31,34} | [0-9a-f]{32}-us\d\d?\b
    | https://(?:hooks\.slack\.com/\w+|discord(?:app)?\.com/api/webhooks)/[\w/-]{20,}+ )"""
_LONG_WORD = re.compile(r"(?<!\S)\S{18}")  # as each of those is
_SEED = r"""(?i:seed[ ]phrase|recovery[ ]phrase|mnemonic)(?:[ ]is)?[ :="'\n]{1,5}
    (?P<value>(?:[a-z]{3,8}[ ]){11,23}[a-z]++)"""
_ARGUMENT = r"""["']?(?P<value>(?<=')[^'\n]{1,200}+|(?<=")[^"\n]{1,200}+|[^\s"'`-][^\s"'`]{0,200}+)"""
_OPTIONS = r"(?:[^\n|;&]|(?<=\\)\n){0,300}?[ ]"
_CURL_USER = rf"\bcurl{_OPTIONS}(?:-[a-zA-Z]{{0,4}}[uU][ ]?|--(?:proxy-)?user[ =])"
# Each is looked for only in a text that has its cue, in any case. The whole match goes, unless it has a `value`.
_FORMS = (
    # A key whose end was cut off runs for as long as its lines look like one.
    (
        "-----begin",
        r"""-----BEGIN[ A-Z0-9]{0,30}PRIVATE\ KEY(?:\ BLOCK)?-----
        (?: [^-]*+ (?:-{1,4}[^-]++)* -----END[ A-Z0-9]{0,40}----- | (?:\s*+(?:\\n)?[A-Za-z0-9+/=]{16,}+)* )""",
    ),
    ("://", r"(?<=://)[^\s/:@]{0,200}+:(?P<with_name>[^\s/]{1,200})(?=@)"),
    ("://", r"://(?P<value>[A-Za-z0-9]{20,200}+)@"),
    ("@tcp(", r":(?P<value>[^\s:]{1,200})@tcp\("),
    (
        "authorization",
        r"""(?i:\b(?:proxy-)?authorization["']?[ ]?[:=][ ]{0,4}["']?(?:bearer|basic|token|digest|bot|api-?key)[ ]{1,4})
        (?P<with_name>[\w.~+/=-]{6,}+)""",
    ),
    ("bearer", r"\b(?i:bearer)[ ]{1,4}(?=[\w.~+/=-]{0,60}\d)(?P<with_name>[\w.~+/=-]{16,}+)"),
    # AWS gives a secret key beside its id, and no mark of its own.
    ("akia", r"(?<![\w/+])(?=[\w/+]{0,39}[A-Z])(?=[\w/+]{0,39}[g-z])(?!/)[A-Za-z0-9/+]{40}(?![\w/+=.-])"),
    ("curl", rf"""{_CURL_USER}["'][^\s:"']{{0,200}}+:(?P<value>[^"'\n]{{1,200}}+)"""),
    ("curl", rf"{_CURL_USER}[^\s:\"']{{0,200}}+:{_ARGUMENT}"),
    ("curl", r"""[ ](?:-u|--user)[ ]["']?(?P<value>[\w-]{16,200}+):["']?(?!\S)"""),
    ("-p", rf"\b(?:mysql\w*|mariadb|7z|unrar){_OPTIONS}-p{_ARGUMENT}"),
    ("-p", rf"\b(?:sshpass|(?:docker|podman|az|oc|registry)[ ]login|mongo\w*(?=[ ]-)){_OPTIONS}-p[ ]?{_ARGUMENT}"),
    (" -", rf"\b(?:redis-cli{_OPTIONS}-a|(?:sqlcmd|zip|unzip){_OPTIONS}-P|ldap\w+{_OPTIONS}-w)[ ]{_ARGUMENT}"),
    ("htpasswd -", rf"htpasswd[ ]-[A-Za-z]{{0,4}}b[A-Za-z]{{0,4}}[ ]\S++[ ]\S++[ ]{_ARGUMENT}"),
    (" pass:", rf"[ ]-pass(?:in|out)?[ ]pass:{_ARGUMENT}"),
    ("echo ", rf"""echo[ ](?:-n[ ])?{_ARGUMENT}["']?[ ]?\|[^\n|]{{0,200}}?(?:sudo[ ]-S|chpasswd|--password-stdin)"""),
    (" '", rf"(?i:identified[ ](?:with[ ]\w++[ ])?by)[ ](?='){_ARGUMENT}"),
    ("(", rf"""(?:auth=|Auth|\.login|Credentials?)\([^\s,()]{{1,100}}+,[ ]?(?=["']){_ARGUMENT}"""),
    ("machine ", rf"\bmachine[ ]\S++\s++login[ ]\S++\s++password[ ]{_ARGUMENT}"),
    (":5432:", r":5432:[\w*-]++:[\w-]++:(?P<value>\S++)"),
    (" / ", r"(?i:\b(?:login|creds|credentials)(?:[ ]is|[ ]are|:))[ ][\w.@-]++[ ]/[ ](?P<value>\S{4,200}\w!?)"),
    (" phrase", _SEED),
    ("mnemonic", _SEED),
)


def _in_form(form: str, text: str) -> Iterator[Credential]:
    for found in re.finditer(form, text, re.VERBOSE | re.ASCII):
        value = found[found.lastgroup or 0]
        start, end = found.span("value" if found.lastgroup == "value" else 0)
        if _is_literal(value):
            yield Credential(start, end, value)
