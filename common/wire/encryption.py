"""Encrypts and authenticates a private request, with the key that its client and worker share.

The body holds the caller's variables, so the broker must not read it, and the envelope says what
to run it under, so the broker must not alter it. XChaCha20-Poly1305 does both.
"""

from nacl.exceptions import CryptoError
from nacl.secret import Aead

from ctxkeep.common.wire.envelope import Request, encode

KEY_SIZE = Aead.KEY_SIZE


def seal(key: bytes, request: Request, body: bytes) -> bytes:
    """The body, encrypted and bound to this envelope."""
    return bytes(Aead(key).encrypt(body, aad=encode(request)))


def unseal(key: bytes, request: Request, sealed: bytes) -> bytes | None:
    """The body, or None unless it was sealed with this key for this envelope."""
    try:
        return Aead(key).decrypt(sealed, aad=encode(request))
    except (CryptoError, ValueError):
        return None
