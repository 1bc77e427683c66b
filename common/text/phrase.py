"""Text for the model, in both languages. Each module defines the phrases that it uses."""

from typing import NamedTuple


class Phrase(NamedTuple):
    en: str
    zh: str

    def __call__(self, language: str, /, **values: object) -> str:
        return (self.zh if language == "zh" else self.en).format(**values)
