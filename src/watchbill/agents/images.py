"""Images as providers take them."""

from contextlib import suppress
from io import BytesIO

from PIL import Image, ImageOps

from watchbill.base.errors import UsageError

_MOST_BYTES_SHOWN = 700_000  # Twenty of them, in base64, are within the 20 MB of a request to Bedrock or Gemini.
_LONGEST_EDGE = 2000  # Claude's, in a request with many. Providers scale down to about this themselves.
_MOST_PIXELS = 50_000_000
_TAKEN = ("JPEG", "PNG", "GIF", "WEBP")
_READ = (*_TAKEN, "BMP", "TIFF", "AVIF")
_DAMAGED = (OSError, ValueError, SyntaxError, EOFError)

Image.MAX_IMAGE_PIXELS = None  # Ours counts the pixels that are decoded, which of a large JPEG are few.


def type_of(data: bytes) -> str | None:
    with suppress(*_DAMAGED), Image.open(BytesIO(data), formats=_READ) as image:
        return "image/jpeg" if image.format == "MPO" else image.get_format_mimetype()  # Many cameras write MPO.
    return None


def scaled_copy(data: bytes) -> bytes | None:
    """A JPEG, if providers would refuse the image as it is. A small one that cannot be read is theirs to judge."""
    with suppress(*_DAMAGED), Image.open(BytesIO(data), formats=_READ) as image:
        fits = len(data) <= _MOST_BYTES_SHOWN and max(image.size) <= _LONGEST_EDGE
        return None if fits and image.format in _TAKEN and not getattr(image, "is_animated", False) else _scaled(image)
    if len(data) > _MOST_BYTES_SHOWN:
        raise UsageError("An image is damaged, or in a format that is not read.", "Send it as PNG, JPEG or WebP.")
    return None


def _scaled(image: Image.Image) -> bytes:
    image.draft("RGB", (_LONGEST_EDGE, _LONGEST_EDGE))
    if image.width * image.height > _MOST_PIXELS:
        raise UsageError(f"An image has more than {_MOST_PIXELS:,} pixels.", "Scale it down.")
    if image.mode.startswith("I;16"):  # Converting would clip all but the darkest greys to white.
        image = image.convert("I").point(lambda grey: grey / 256)
    image = image if image.mode in ("RGB", "RGBA", "L", "LA") else image.convert("RGBA")
    image.thumbnail((_LONGEST_EDGE, _LONGEST_EDGE))
    upright = ImageOps.exif_transpose(image).convert("RGBA")
    flat = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")
    while True:
        flat.save(saved := BytesIO(), "JPEG", quality=85)
        if saved.tell() <= _MOST_BYTES_SHOWN:
            return saved.getvalue()
        flat.thumbnail((max(flat.size) * 4 // 5,) * 2)
