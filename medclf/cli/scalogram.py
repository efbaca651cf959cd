"""`medclf scalogram`."""

from typing import Any

from medclf.cli.chaining import input_of
from medclf.cli.options import Input, output_flag
from medclf.commands import job


def scalogram(
    source: Input = None, *, output: str = output_flag("scalograms"), **options: Any
) -> Any:
    """Draw lung sounds as scalograms, a picture a segment.

    INPUT is ICBHI or SPRSound as downloaded, any folder of WAV, FLAC, OGG or MP3 with or without
    Audacity label files, or one recording.

    \b
      medclf scalogram icbhi/ --task chronic --plot
    """
    return job("scalogram")(input_of(source, default=None), output=output, **options)
