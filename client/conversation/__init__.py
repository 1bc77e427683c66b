"""Keeps a conversation's requests small.

`chat` adapts OpenAI messages to `keeper`, the core. The core numbers items in a `log`, has
`planning` choose folds and a note, records that in the `journal`, and shows the result in a `view`.
"""
