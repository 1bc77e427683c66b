"""The settings in the plugin's row, which spells them in camelCase."""

import re

from ctxkeep.common.errors import BadInput
from ctxkeep.common.settings import Settings, override


def row_settings(row: object) -> dict[str, object]:
    """A plugin row's config as keywords for the Client. Errors spell keys as the row does."""
    if not isinstance(row, dict):
        raise BadInput(f"the config of the ctxkeep row must be a mapping, not {row!r}")
    names = {_camel(name): name for name in Settings.__struct_fields__}
    settings = {names.get(key, str(key)): value for key, value in row.items()}
    try:
        override(Settings(), settings, source="the ctxkeep row")
    except BadInput as error:
        known = "|".join(Settings.__struct_fields__)
        raise BadInput(re.sub(rf"\b({known})\b", lambda key: _camel(key[0]), str(error))) from None
    return settings


def _camel(name: str) -> str:
    return re.sub("_(.)", lambda match: match[1].upper(), name)
