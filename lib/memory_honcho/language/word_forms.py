"""The forms that a word takes: by Snowball's stemmers, and by model-written lists where no stemmer joins them."""

import os
import threading
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from . import cues
from .cues import Cue
from .lexicon import Language
from .spelling import comparable

# The forms that a stemmer cannot join.
IRREGULAR = """
    begin began begun, break broke broken, bring brought, build built, buy bought, catch caught, child children,
    choose chose chosen, come came, draw drew drawn, drink drank drunk, drive drove driven, eat ate eaten,
    fall fell fallen, feed fed, feel felt, fight fought, find found, fly flew flown, foot feet,
    forget forgot forgotten, get got gotten, give gave given, go went gone, grow grew grown, hear heard,
    hide hid hidden, hold held, keep kept, knife knives, lead led, learn learnt, leave left, lend lent, lose lost,
    make made, man men, meet met, mouse mice, pay paid, ride rode ridden, run ran, see saw seen, sell sold,
    send sent, shoot shot, sing sang sung, sit sat, sleep slept, speak spoke spoken, spend spent, steal stole stolen,
    swim swam, take took taken, teach taught, think thought, throw threw thrown, tooth teeth, wake woke,
    wear wore worn, wife wives, win won, woman women, write wrote written,
    colour color, favourite favorite fave fav, grey gray, theatre theater, tyre tire, allergy allergic
"""

# A word on the left also finds those on the right, for less. People report a change ("I moved") in other
# words than they ask about it ("where do I live?"), and name a thing ("dog") where they ask for its kind.
RELATED = """
    live living address city town home: move relocate live
    work job employer company career profession: job work hire career promote quit resign employer
    car drive: car drive vehicle
    married wife husband partner spouse relationship: marry wife husband partner girlfriend boyfriend divorce single
    mother mom mum: mother mom mum
    father dad: father dad
    parents family: mother mom mum father dad parent sister brother kid family
    kid kids child children: kid child children son daughter
    sibling siblings: sister brother
    grandma grandmother: grandma grandmother granny
    grandpa grandfather: grandpa grandfather
    pet pets animal animals: pet dog cat puppy pup kitten animal
    dog dogs puppy: dog puppy pup
    cat cats kitten: cat kitten kitty
    food eat diet meal dinner lunch dish: eat food allergic allergy vegetarian vegan diet cook recipe meal
    book books novel read: book novel read
    film films movie movies: film movie watch
    music song songs band: music song band concert album
    photo photos picture pictures: photo picture pic
    trip trips travel holiday vacation visit visited: trip travel holiday vacation visit
    ill sick illness health doctor: sick ill health doctor hospital diagnose injury
    study school university college degree education: study school university college degree graduate
    birthday born age: birthday born
    buy bought purchase: buy bought purchase
    friend friends: friend buddy pal
    住: 搬
    工作: 公司 上班 入职 辞职
    живу живет живем: переех* жив*
"""


def _forms() -> dict[str, tuple[str, ...]]:
    groups = (tuple(group.split()) for group in IRREGULAR.split(","))
    return {word: group for group in groups for word in group}


def _related() -> dict[str, tuple[str, ...]]:
    lines = (line.split(":") for line in RELATED.strip().splitlines())
    return {word: tuple(found.split()) for asked, found in lines for word in asked.split()}


FORMS = _forms()
RELATED_WORDS = _related()


MIN_STEM = 3
# Where Snowball has no stemmer under a language's code, its closest.
_STEMMERS = {"nb": "no", "sh": "sr", "sk": "cs", "sl": "sr", "ms": "id", "bg": "ru", "mk": "ru"}
_stemming = threading.Lock()  # A stemmer keeps the word that it works on.


@cache
def _stemmer(code: str) -> Any:
    try:
        import Stemmer

        return Stemmer.Stemmer(_STEMMERS.get(code, code))
    except (ImportError, KeyError):  # A host's update may have removed it.
        return None


def _stems(word: str, language: Language) -> Iterator[str]:
    plain = comparable(word)
    endings = list(cues.of(Cue.ENDING, (language,)))
    stemmer = _stemmer(language.code)
    if stemmer:
        with _stemming:
            stem = comparable(stemmer.stemWord(word))
        # A stem may differ from its word at the end ("happi"), or leave out its start.
        yield stem if stem in plain else os.path.commonprefix([stem, plain])  # noqa: RUF071 - these are no paths
    elif not endings:
        yield plain[: max(4, len(plain) - 2)]
    yield from (plain.removesuffix(ending) for ending in endings if plain.endswith(ending))


def stem_of(word: str, languages: Sequence[Language]) -> str:
    """What the forms of a lower-case word start with, as comparable text."""
    plain = comparable(word)
    stems = (stem for language in languages for stem in _stems(word, language) if plain.startswith(stem))
    return min((stem for stem in stems if len(stem) >= MIN_STEM), key=len, default=plain)


def bare_forms(word: str, language: Language) -> list[str]:
    """The word, and what is left without an article or a preposition that may be glued to its start."""
    glued = (prefix for prefix in cues.of(Cue.PREFIX, (language,)) if word.startswith(prefix))
    return [word, *(word[len(prefix) :] for prefix in glued if len(word) - len(prefix) >= MIN_STEM)]
