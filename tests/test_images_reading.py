import imagecodecs
import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps
from pydicom import dcmread, uid
from pydicom.encaps import encapsulate
from volumes import item

from medclf.core.errors import InputError, UsageError
from medclf.core.window import apply_window, parse_window
from medclf.ct.demo import axial_affine, dicom_slice
from medclf.io import images
from medclf.io.images import is_dicom, read_8bit, read_grey, read_mask, read_photo
from medclf.io.pseudonyms import pseudonym

SPACING = (2.0, 0.7, 0.7)
HU = np.random.default_rng(0).integers(-1024, 1500, (40, 64)).astype(np.int16)
LEVELS = apply_window(HU)


def dicom_patient(path):
    return pseudonym(dcmread(path).PatientID)


def dicom(path, pixels=None, photometric="MONOCHROME2", **fields):
    dataset = dicom_slice(HU, 0, SPACING, "MRN-4711")
    if pixels is not None:
        dataset.set_pixel_data(pixels, photometric, 8 * pixels.itemsize)
    for key, value in fields.items():
        setattr(dataset, key, value) if value is not None else delattr(dataset, key)
    dataset.save_as(path, enforce_file_format=True)
    return path


def compressed(path, syntax, encode, signed=False):
    dataset = dicom_slice(HU, 0, SPACING, "MRN-4711")
    if signed:
        dataset.set_pixel_data(HU, "MONOCHROME2", 16)
        dataset.RescaleIntercept = 0
    if encode is None:
        dataset.compress(syntax)
    else:
        dataset.PixelData = encapsulate([bytes(encode(dataset.pixel_array))])
        dataset["PixelData"].VR = "OB"
        dataset.file_meta.TransferSyntaxUID = syntax
    dataset.save_as(path, enforce_file_format=True)
    return path


ENCODERS = {
    uid.RLELossless: None,
    uid.JPEGLosslessSV1: lambda a: imagecodecs.jpeg8_encode(
        a.view(np.uint16), lossless=True, bitspersample=16
    ),
    uid.JPEGLSLossless: lambda a: imagecodecs.jpegls_encode(a.view(np.uint16)),
    uid.JPEG2000Lossless: lambda a: imagecodecs.jpeg2k_encode(a, codecformat="j2k"),
}


def assert_reads(path, pixels, unit):
    grey = read_grey(path)
    assert (grey.unit, grey.pixels.dtype) == (unit, pixels.dtype)
    np.testing.assert_array_equal(grey.pixels, pixels)


@pytest.mark.parametrize("suffix", ["png", "bmp", "tif"])
@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "P"])
def test_grey_saved_as_colour_is_the_same_grey(tmp_path, suffix, mode):
    Image.fromarray(LEVELS).convert(mode).save(tmp_path / f"a.{suffix}")
    assert_reads(tmp_path / f"a.{suffix}", LEVELS, "8-bit")


def test_true_colour_takes_the_bt601_weights(tmp_path):
    Image.fromarray(np.uint8([[[255, 0, 0], [0, 255, 0], [0, 0, 255]]])).save(tmp_path / "a.png")
    assert read_grey(tmp_path / "a.png").pixels.tolist() == [[76, 150, 29]]


def test_the_content_tells_the_format(tmp_path):
    Image.fromarray(LEVELS).save(tmp_path / "a.jpg", "PNG")
    assert_reads(tmp_path / "a.jpg", LEVELS, "8-bit")
    assert is_dicom(dicom(tmp_path / "IM0001")) and not is_dicom(tmp_path / "a.jpg")


@pytest.mark.parametrize("dtype", ["<i2", ">i2", "i4", "f4", "f8"])
@pytest.mark.parametrize("compression", [None, "lzw"])
def test_signed_and_float_tiff_are_hounsfield_units(tmp_path, dtype, compression):
    tifffile.imwrite(tmp_path / "a.tif", HU.astype(dtype), compression=compression)
    assert_reads(tmp_path / "a.tif", HU, "HU")


def test_imagej_signed_tiff(tmp_path):
    description = "ImageJ=1.54f\ncf=0\nc0=-32768.0\nc1=1.0\nvunit=Gray Value\n"
    shifted = (HU.astype(int) + 32768).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", shifted, description=description, metadata=None)
    assert_reads(tmp_path / "a.tif", HU, "HU")


@pytest.mark.parametrize("channels", [1, 3])
def test_unsigned_16_bit_needs_a_window(tmp_path, channels):
    stored = (HU + 1024).astype(np.uint16)
    path = tmp_path / "a.png"
    path.write_bytes(imagecodecs.png_encode(np.dstack([stored] * channels)))
    assert_reads(path, stored, "unknown")
    with pytest.raises(InputError, match=r"a\.png.*--window"):
        read_8bit(path)
    np.testing.assert_array_equal(read_8bit(path, (624, 1400)), LEVELS)


def test_floats_scaled_to_one_are_not_hounsfield_units(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", LEVELS / 255)
    assert read_grey(tmp_path / "a.tif").unit == "unknown"


def test_dicom_slope_and_intercept(tmp_path):
    stored = (2 * (HU + 1100)).astype(np.uint16)
    assert_reads(dicom(tmp_path / "a", stored, RescaleSlope=0.5, RescaleIntercept=-1100), HU, "HU")


def test_monochrome1_leaves_hounsfield_units_and_turns_plain_grey(tmp_path):
    assert_reads(dicom(tmp_path / "a", PhotometricInterpretation="MONOCHROME1"), HU, "HU")
    plain = {"RescaleSlope": None, "RescaleIntercept": None}
    assert_reads(dicom(tmp_path / "b", 255 - LEVELS, "MONOCHROME1", **plain), LEVELS, "8-bit")


def test_padding_is_air_in_every_format(tmp_path):
    padded, expected = HU.copy(), HU.copy()
    padded[:5], expected[:5] = -2048, -1024
    tifffile.imwrite(tmp_path / "a.tif", padded)
    nibabel.save(nibabel.Nifti1Image(padded.T, axial_affine(SPACING)), tmp_path / "a.nii.gz")
    dicom(tmp_path / "a.dcm", padded, RescaleIntercept=0)
    for name in ("a.tif", "a.nii.gz", "a.dcm"):
        assert_reads(tmp_path / name, expected, "HU")


@pytest.mark.parametrize("syntax", ENCODERS)
@pytest.mark.parametrize("signed", [False, True])
def test_compressed_dicom(tmp_path, syntax, signed):
    assert_reads(compressed(tmp_path / "a", syntax, ENCODERS[syntax], signed), HU, "HU")


def test_dicom_without_preamble(tmp_path):
    dataset = dicom_slice(HU, 0, SPACING, "a")
    del dataset.file_meta
    dataset.save_as(tmp_path / "a", implicit_vr=True, little_endian=True)
    assert_reads(tmp_path / "a", HU, "HU")


def test_mr_is_not_in_hounsfield_units(tmp_path):
    assert read_grey(dicom(tmp_path / "a", Modality="MR")).unit == "unknown"


@pytest.mark.parametrize(
    ("fields", "unit"),
    [
        ({"RescaleType": "MGML"}, "unknown"),
        ({"ImageType": ["DERIVED", "SECONDARY", "MAT_SPECIFIC"]}, "unknown"),
        ({"RescaleType": "US"}, "HU"),
        ({"Modality": None}, "HU"),
        ({"Modality": "OT", "RescaleIntercept": 0}, "unknown"),
    ],
)
def test_a_dicom_header_says_what_its_values_are(tmp_path, fields, unit):
    assert read_grey(dicom(tmp_path / "a", **fields)).unit == unit


@pytest.mark.parametrize(("kind", "unit"), [("HU", "HU"), ("OD", "unknown")])
def test_a_modality_table_is_applied(tmp_path, kind, unit):
    table = item(ModalityLUTType=kind)
    table.add_new("LUTDescriptor", "US", [4096, 0, 16])
    table.add_new("LUTData", "US", list(range(4095, -1, -1)))
    plain = {"RescaleSlope": None, "RescaleIntercept": None}
    grey = read_grey(dicom(tmp_path / "a", ModalityLUTSequence=[table], **plain))
    assert grey.unit == unit and np.array_equal(grey.pixels, 4095 - (HU + 1024))


@pytest.mark.parametrize(
    ("filled", "value", "limit"),
    [(-1400, -1400, None), (-1400, 64136, None), (4050, 4095, 4000), (0, 0, None)],
)
def test_stated_padding_is_air_and_tissue_of_its_value_is_not(tmp_path, filled, value, limit):
    stored, expected = HU.copy(), HU.copy()
    stored[:, :5], expected[:, :5] = filled, -1024
    stored[20, 30] = expected[20, 30] = 0
    dataset = dcmread(dicom(tmp_path / "a", stored, RescaleIntercept=0))
    dataset.add_new("PixelPaddingValue", "US" if value > 0 else "SS", value)
    if limit:
        dataset.add_new("PixelPaddingRangeLimit", "SS", limit)
    dataset.save_as(tmp_path / "a")
    assert_reads(tmp_path / "a", expected, "HU")


def test_zeros_may_follow_a_compressed_frame(tmp_path):
    encode = ENCODERS[uid.JPEGLosslessSV1]
    path = compressed(tmp_path / "a", uid.JPEGLosslessSV1, lambda a: encode(a) + bytes(64))
    assert_reads(path, HU, "HU")


def test_colour_stays_colour_in_dicom_and_in_16_bits(tmp_path):
    rgb = np.full((16, 16, 3), (200, 80, 40), np.uint8)
    ybr = np.array(Image.fromarray(rgb).convert("YCbCr"))
    tifffile.imwrite(tmp_path / "16.tif", rgb * np.uint16(257), photometric="rgb")
    dicom(tmp_path / "plain.dcm", rgb, "RGB")
    for number, (syntax, space, data) in enumerate(
        [
            (uid.JPEGBaseline8Bit, "YBR_FULL_422", imagecodecs.jpeg8_encode(rgb, level=98)),
            (uid.JPEGBaseline8Bit, "YBR_FULL", imagecodecs.jpeg8_encode(rgb, level=98)),
            (uid.JPEGLSLossless, "YBR_FULL", imagecodecs.jpegls_encode(ybr)),
            (uid.JPEG2000Lossless, "YBR_RCT", imagecodecs.jpeg2k_encode(rgb, codecformat="j2k")),
        ]
    ):
        dataset = dcmread(tmp_path / "plain.dcm")
        dataset.PixelData, dataset.PhotometricInterpretation = encapsulate([bytes(data)]), space
        dataset["PixelData"].VR, dataset.file_meta.TransferSyntaxUID = "OB", syntax
        dataset.save_as(tmp_path / f"{number}.dcm")
    for path in tmp_path.iterdir():
        assert read_photo(path, 8)[4, 4].tolist() == pytest.approx([200, 80, 40], abs=2), path


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_grey_pictures_are_upright_like_photos(tmp_path, suffix, orientation):
    exif, image = Image.Exif(), Image.fromarray(LEVELS)
    exif[274] = orientation
    image.save(tmp_path / f"a.{suffix}", exif=exif)
    image.save(tmp_path / f"stored.{suffix}")
    stored = Image.fromarray(read_grey(tmp_path / f"stored.{suffix}").pixels)
    stored.getexif()[274] = orientation
    assert_reads(tmp_path / f"a.{suffix}", np.array(ImageOps.exif_transpose(stored)), "8-bit")


@pytest.mark.parametrize(("inside", "outside", "label"), [(0, 0, 1), (255, 255, 255), (7, 90, 7)])
def test_what_is_transparent_lies_outside_a_mask(tmp_path, inside, outside, label):
    marked = LEVELS > 128
    grey = np.where(marked, inside, outside)
    Image.fromarray(np.dstack([grey] * 3 + [255 * marked]).astype(np.uint8)).save(
        tmp_path / "a.png"
    )
    np.testing.assert_array_equal(read_mask(tmp_path / "a.png"), label * marked)


def test_pseudonyms_are_stable_and_follow_the_key(tmp_path, monkeypatch):
    first, other = dicom(tmp_path / "a"), dicom(tmp_path / "b", PatientID="MRN-4712")
    name = dicom_patient(first)
    assert (
        name == dicom_patient(dicom(tmp_path / "c", PatientID="MRN-4711 ")) != dicom_patient(other)
    )
    assert "4711" not in name and dicom_patient(dicom(tmp_path / "d", PatientID="")) is None
    monkeypatch.setenv("MEDCLF_PSEUDONYM_KEY", "a secret")
    assert dicom_patient(first) != name


def test_masks_keep_their_labels(tmp_path):
    labels = LEVELS % 3
    palette = Image.fromarray(labels).convert("P")
    palette.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    palette.save(tmp_path / "a.png")
    palette.convert("RGB").save(tmp_path / "b.png")
    palette.convert("L").save(tmp_path / "c.jpg")
    np.testing.assert_array_equal(read_mask(tmp_path / "a.png"), labels)
    np.testing.assert_array_equal(
        read_mask(tmp_path / "b.png"), np.array([0, 0x800000, 0x8000])[labels]
    )
    with pytest.raises(InputError, match="JPEG"):
        read_mask(tmp_path / "c.jpg")
    tifffile.imwrite(tmp_path / "d.tif", labels / 3)
    with pytest.raises(InputError, match="whole numbers"):
        read_mask(tmp_path / "d.tif")


def test_a_photo_is_upright_and_decoded_small(tmp_path, monkeypatch):
    photo = Image.new("RGB", (4288, 2848), "blue")
    photo.paste("red", (0, 0, 2144, 2848))
    exif = Image.Exif()
    exif[274] = 6  # turn a quarter clockwise: the left half becomes the top
    photo.save(tmp_path / "a.jpg", exif=exif)
    sizes, resize = [], Image.Image.resize
    monkeypatch.setattr(Image.Image, "resize", lambda i, *a: sizes.append(i.size) or resize(i, *a))
    pixels = read_photo(tmp_path / "a.jpg", 224)
    assert pixels.shape == (224, 224, 3) and sizes == [(356, 536)]
    assert (pixels[:100].argmax(axis=2) == 0).all() and (pixels[124:].argmax(axis=2) == 2).all()


@pytest.mark.parametrize("pixels", [HU, HU + np.float32(0.25), np.abs(HU), LEVELS])
def test_patches_come_back_unchanged(tmp_path, pixels):
    suffix, data = images.encode_patch(pixels)
    (tmp_path / f"a{suffix}").write_bytes(data)
    assert_reads(tmp_path / f"a{suffix}", pixels, "8-bit" if pixels is LEVELS else "HU")
    assert read_photo(tmp_path / f"a{suffix}", 16).shape == (16, 16, 3)


def test_a_huge_image_is_refused_from_its_header(tmp_path):
    Image.new("1", (9000, 9000)).save(tmp_path / "a.png")
    dicom(tmp_path / "a.dcm", Rows=60000, Columns=60000)
    for name in ("a.png", "a.dcm"):
        with pytest.raises(InputError, match="over the limit"):
            read_grey(tmp_path / name)


def test_a_stack_is_not_read_as_its_first_slice(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.stack([HU, HU]))
    nibabel.save(nibabel.Nifti1Image(np.dstack([HU, HU]), np.eye(4)), tmp_path / "a.nii")
    dicom(tmp_path / "a.dcm", np.stack([HU, HU]))
    for name in ("a.tif", "a.nii", "a.dcm"):
        with pytest.raises(InputError, match="not one"):
            read_grey(tmp_path / name)


def samples(folder):
    for suffix in ("png", "jpg", "bmp", "tif"):
        Image.fromarray(LEVELS).save(folder / f"grey.{suffix}")
    tifffile.imwrite(folder / "hu.tif", HU, compression="lzw")
    for name in ("hu.nii", "hu.nii.gz"):
        nibabel.save(nibabel.Nifti1Image(HU, np.eye(4)), folder / name)
    dicom(folder / "plain.dcm")
    for syntax, encode in ENCODERS.items():
        compressed(folder / f"{syntax.keyword}.dcm", syntax, encode)
    return sorted(folder.iterdir())


def test_a_file_cut_short_is_never_read_as_other_pixels(tmp_path):
    for path in samples(tmp_path):
        data = path.read_bytes()
        for length in (0, 20, len(data) // 4, len(data) // 2, len(data) - 200):
            path.write_bytes(data[:length])
            with pytest.raises(InputError, match=path.name):
                read_grey(path)


def test_damaged_files_give_pixels_or_an_input_error(tmp_path, capfd):
    rng = np.random.default_rng(0)
    refused = 0
    for path in samples(tmp_path):
        original = np.frombuffer(path.read_bytes(), np.uint8)
        for _ in range(40):
            data = original.copy()
            places = rng.integers(0, min(rng.choice([60, 1000, 10**6]), len(data)), 3)
            data[places] = rng.integers(0, 256, 3)
            path.write_bytes(data.tobytes())
            try:
                pixels = read_grey(path).pixels
                assert pixels.ndim == 2 and np.isfinite(pixels).all()
            except InputError as error:
                assert path.name in str(error)
                refused += 1
    assert refused > 100 and capfd.readouterr() == ("", "")


def test_the_window():
    assert apply_window(np.array([-32768, -1100, -400, 300, 32767], np.int16)).tolist() == [
        0,
        0,
        128,
        255,
        255,
    ]
    assert parse_window("-600, 1500") == (-600, 1500)
    for text in ("-600", "a,b", "0,0", "nan,5", "1,2,3"):
        with pytest.raises(UsageError, match="CENTRE,WIDTH"):
            parse_window(text)
