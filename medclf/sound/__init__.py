"""Recordings of lung sounds: their segments, scalograms and features."""

from medclf.core.catalog import Entry, StepEntry
from medclf.core.media import IMAGES, Medium

RECORDINGS = Medium(
    "recordings",
    (".wav", ".flac", ".ogg", ".mp3", ".m4a", ".aac", ".opus", ".aif", ".aiff"),
    unread=(".wma", ".webm", ".3gp", ".amr", ".caf"),
)
STEPS = {
    "scalogram": StepEntry(
        "medclf.sound.scalogram_step:Scalograms",
        "medclf.sound.settings:ScalogramSettings",
        "scalogram",
        RECORDINGS,
        IMAGES,
        draws=True,
    ),
    "audio": StepEntry(
        "medclf.sound.audio_step:AudioFeatures",
        "medclf.sound.settings:Settings",
        "features",
        RECORDINGS,
        sets=("audio",),
        draws=True,
    ),
}
DEMOS = {
    "sounds": Entry("medclf.sound.demo", "synthetic lung sounds: scalograms and audio features")
}
