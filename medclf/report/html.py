"""The one Jinja environment behind every page and SVG figure."""

import base64
import functools
import re
from contextlib import suppress
from urllib.parse import quote

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from jinja2.bccache import Bucket, FileSystemBytecodeCache
from markupsafe import Markup

from medclf.core.version import __version__

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff\ufffe\uffff]")


class _Compiled(FileSystemBytecodeCache):
    """Compiled templates, kept between runs in Jinja's private temporary folder."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):  # a full disk only costs the next run some time
            super().dump_bytecode(bucket)


@functools.cache
def _environment(package: str) -> Environment:
    try:
        compiled = _Compiled(pattern=f"medclf-{__version__}-%s.cache")
    except OSError, RuntimeError:  # that folder cannot be made, or is someone else's
        compiled = None
    return Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader(__package__)]),
        bytecode_cache=compiled,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render(template: str, package: str = __package__, /, **context: object) -> Markup:
    """Fill a template of the `templates` of a package, or of `report`.

    Every value is escaped unless it is `Markup`.

    A page extends `base.html`, which needs `title` and a block `content`. It brings the
    stylesheet, and a content policy under which a browser runs no script and fetches nothing.
    """
    text = _environment(package).get_template(template).render(context)
    return Markup(_NOT_IN_XML.sub("\ufffd", text))


def download_url(text: str) -> str:
    """A text file as the `href` of a link that saves it from the page alone."""
    return "data:application/octet-stream," + quote(text, safe=" /=:,;()")


def data_url(content: bytes, media_type: str = "image/png") -> str:
    """Return a picture as the `src` of an `<img>`, so that the page stays one file."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
