"""Zstandard compression, from the standard library or its backport."""

import sys

if sys.version_info >= (3, 14):
    from compression import zstd as _zstd
else:
    from backports import zstd as _zstd

ZstdError = _zstd.ZstdError
decompress = _zstd.decompress
_OPTIONS: dict[int, int] = {
    _zstd.CompressionParameter.compression_level: 1,
    _zstd.CompressionParameter.checksum_flag: 1,
}


def compress(data: bytes) -> bytes:
    """One frame with a checksum, made quickly rather than small."""
    return _zstd.compress(data, options=_OPTIONS)
