"""A pydicom decoding plug-in for JPEG, lossless JPEG, JPEG-LS and JPEG 2000, on imagecodecs.

Of pydicom's own plug-ins for lossless JPEG, the usual compression of archived CT, one is
under the GPL and the other can end the process on a damaged file.
"""

from functools import cache

import imagecodecs
from pydicom import uid
from pydicom.pixels.decoders.base import Decoder, DecodeRunner, get_decoder

CODECS = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, "jpeg8_decode"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys(
        (uid.JPEG2000Lossless, uid.JPEG2000, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K),
        "jpeg2k_decode",
    ),
}
_START_OF_FRAME = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}  # markers of JPEG and JPEG-LS


@cache
def decoder_for(syntax: uid.UID) -> Decoder:
    """The decoder of a transfer syntax. pydicom's shared decoders do not get the plug-in."""
    if syntax not in CODECS:
        return get_decoder(syntax)
    decoder = Decoder(syntax)
    decoder.add_plugin("imagecodecs", (__name__, "decode_frame"))
    return decoder


def is_available(syntax: str) -> bool:
    """Tell pydicom which transfer syntaxes this plug-in decodes."""
    return syntax in CODECS


def decode_frame(source: bytes, runner: DecodeRunner) -> bytes:
    """Decode one frame, once it is known to be complete and of the size that was checked."""
    if b"\xff\xd9" not in source.rstrip(b"\0\xff")[-16:]:
        raise ValueError("the compressed pixels are cut short")
    codec = CODECS[runner.transfer_syntax]
    if _frame_shape(source, codec) != (runner.rows, runner.columns):
        raise ValueError("the compressed pixels are not of the size in the header")
    colours = runner.photometric_interpretation
    # JPEG guesses the colour space of three channels. Told that it is RGB, it converts nothing,
    # like the other codecs, and pydicom converts as the header says.
    plain = codec == "jpeg8_decode" and colours in ("RGB", "YBR_FULL")
    hints = {"colorspace": "RGB", "outcolorspace": "RGB"} if plain else {}
    pixels = getattr(imagecodecs, codec)(source, **hints)
    runner.set_option("bits_allocated", 8 * pixels.dtype.itemsize)
    if runner.samples_per_pixel == 3:
        runner.set_option("planar_configuration", 0)
        if colours != "YBR_FULL":
            converted = codec != "jpegls_decode" or colours == "RGB"
            runner.set_option("photometric_interpretation", "RGB" if converted else "YBR_FULL")
    return bytes(pixels.tobytes())


def _frame_shape(source: bytes, codec: str) -> tuple[int, int]:
    """The rows and columns that the compressed stream itself states."""

    def number(at: int, size: int) -> int:
        return int.from_bytes(source[at : at + size])

    if codec == "jpeg2k_decode":  # the size follows the codestream's start
        at = source.index(b"\xff\x4f\xff\x51", 0, 4096)
        return number(at + 12, 4), number(at + 8, 4)
    at = 2
    while source[at + 1] not in _START_OF_FRAME:  # skip a fill byte, or a whole segment
        at += 1 if source[at + 1] == 0xFF else 2 + number(at + 2, 2)
    return number(at + 5, 2), number(at + 7, 2)
