"""Proves that whatever a regular expression matches holds one of some words.

It follows every way through the parsed pattern. A state is the longest end of the text so far that
starts a word; a way on which a whole word has come is done. Conditions that only narrow a match are
ignored, so the proof errs on the strict side.
"""

import re
from re import _constants as op
from re import _parser

_ANY_OTHER = "\ufffe"  # stands for every character that is in no word
_CATEGORIES = {
    op.CATEGORY_DIGIT: r"\d",
    op.CATEGORY_NOT_DIGIT: r"\D",
    op.CATEGORY_SPACE: r"\s",
    op.CATEGORY_NOT_SPACE: r"\S",
    op.CATEGORY_WORD: r"\w",
    op.CATEGORY_NOT_WORD: r"\W",
}


def always_has_one_of(pattern, words):
    """A word in lower case stands for any case."""
    return not _Walk(words).after(_parser.parse(pattern, re.ASCII), {""}, any_case=False)


class _Walk:
    def __init__(self, words):
        self.words = words
        self.alphabet = {*"".join(words), *map(chr, range(128)), _ANY_OTHER}

    def after(self, items, states, any_case):
        """The states in which a match of these items can end without having had a word."""
        for place, (code, value) in enumerate(items):
            if code is op.BRANCH:
                states = set().union(*(self.after(way, states, any_case) for way in value[1]))
            elif code is op.SUBPATTERN:
                states = self.after(value[3], states, any_case or value[1] & re.IGNORECASE)
            elif code in (op.MAX_REPEAT, op.MIN_REPEAT, op.POSSESSIVE_REPEAT):
                states = self.repeated(*value, states, any_case)
            elif code is op.ASSERT and value[0] < 0 and place == 0 and states == {""}:
                states = self.after(value[1], states, any_case)  # it looks behind the match
            elif code not in (op.AT, op.ASSERT, op.ASSERT_NOT):
                characters = self.characters(code, value)
                characters |= {c.swapcase() for c in characters} if any_case else set()
                states = {self.step(state + c) for state in states for c in characters} - {None}
        return states

    def repeated(self, least, most, items, states, any_case):
        for _ in range(least):
            states = self.after(items, states, any_case)
        while least < most and (new := self.after(items, states, any_case) - states):
            states, least = states | new, least + 1
        return states

    def characters(self, code, value):
        if code is op.LITERAL:
            return {chr(value)}
        if code is op.RANGE:
            return set(map(chr, range(value[0], value[1] + 1)))
        if code is op.CATEGORY:
            return {c for c in self.alphabet if re.match(_CATEGORIES[value], c, re.ASCII)}
        if code is op.IN and value[0][0] is not op.NEGATE:
            return set().union(*(self.characters(*member) for member in value))
        assert code in (op.IN, op.ANY, op.NOT_LITERAL)
        return set(self.alphabet)

    def step(self, text):
        exact = [word for word in self.words if word != word.lower()]
        lower = [word for word in self.words if word == word.lower()]
        if text.endswith(tuple(exact)) or text.lower().endswith(tuple(lower)):
            return None
        for end in (text[start:] for start in range(len(text))):
            if any(word.startswith(end) for word in exact):
                return end
            if any(word.startswith(end.lower()) for word in lower):
                return end if exact else end.lower()
        return ""
