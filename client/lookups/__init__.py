"""The three tools that only look text up, and what every tool is made of.

They stand below `conversation`, which offers them. `ctxkeep.tools` adds the other three.
"""
