"""What steps read and write. A kind of data may add a medium of its own."""

from typing import NamedTuple


class Medium(NamedTuple):
    """Files of one sort, known by their extensions in lower case; or, with none, a table."""

    name: str  # in the plural
    suffixes: tuple[str, ...] = ()
    unread: tuple[str, ...] = ()  # formats that users bring and that have no reader
    companions: tuple[str, ...] = ()  # endings of files that lie beside samples and are none
    dicom: bool = False  # whether DICOM files count, under any name


TABLE = Medium("tables")
IMAGES = Medium(
    "images",
    (
        ".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".dcm", ".dicom", ".ima", ".nii.gz",
        ".nii", ".nrrd", ".nhdr", ".mha", ".mhd",
    ),
    unread=(".gif", ".webp", ".heic", ".jp2", ".pgm", ".ppm", ".img", ".zip"),
    companions=("_superpixels.png", "_segmentation.png"),  # as ISIC publishes them
    dicom=True,
)  # fmt: skip
