"""Finding a sample's image or recording in the user's media folder, and making it small enough to embed in a page.

An id comes from a data file, so it is not trusted as a path: no file is opened unless it lies inside the folder once
every link has been followed. A file is known by its content and not by its name, so SVG and HTML are never embedded.
Embedding keeps the page whole when it is moved, and lets it forbid every request.
"""

import io
import os
import re
import warnings
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from evenmatch.errors import InputError
from evenmatch.report.renderers.templates import data_url
from evenmatch.report.wording import count, counted, paragraph
from evenmatch.result.inspection import RecordedIds

_EXTENSIONS = (
    *(".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".pbm", ".jp2"),
    *(".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a"),
)
_IMAGE_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "DIB", "TIFF", "PPM", "JPEG2000")
"""Pillow's names for the formats that are read. Some of its others would run a program."""
_AUDIO_SIGNATURES = {
    "audio/wav": rb"RIFF....WAVE",
    "audio/flac": rb"fLaC",
    "audio/ogg": rb"OggS",
    "audio/mpeg": rb"ID3|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]",
    "audio/mp4": rb"....ftyp(M4A |mp42|isom|dash)",
}
_THUMBNAIL_PIXELS = 320
_MOST_BYTES_UNCHANGED = 24_000
"""A PNG or JPEG file up to this size is embedded as it is."""
_MOST_AUDIO_BYTES = 1_000_000
"""A longer recording is cut to this, which is half a minute of 16-bit sound at 16 kHz."""
_MOST_FOLDERS_SEARCHED = 50


class Medium(NamedTuple):
    """One sample on the page."""

    caption: str
    state: Literal["image", "audio", "missing", "unreadable", "no_room"]
    url: str = ""
    """For an image or a recording, the `data:` URL that holds it."""


class MediaFolder:
    """The folder of images and recordings. It keeps count of what was looked for, and of the room that is left."""

    def __init__(self, folder: Path, recorded: RecordedIds | None = None) -> None:
        """Open the folder. A file that corrections gave to someone is also looked for under its `recorded` id."""
        if not folder.is_dir():
            problem = "this is a file, not a folder" if folder.exists() else "there is no such folder"
            raise InputError(
                f"{folder}: {problem}.",
                "Give --media (in Python, media=) the folder that holds the samples' images or recordings.",
            )
        self._recorded = recorded or {}
        self._root = folder.resolve()
        self._root_as_given = folder.absolute()
        self._embedded: dict[Path, Medium] = {}
        self._states: dict[tuple[str, str], str] = {}
        self.room = 0
        """How many more characters of `data:` URLs the page can take. The page sets it."""

    def sample(self, subject: str, sample: str) -> Medium:
        """Return one sample. Its id is a path or a stem, within the person's folder or else within the media folder."""
        owners = [*self._ids_of(subject), *self._recorded.get((subject, sample), ())]
        return self._shown(subject, sample, self._first_found([*(f"{owner}/{sample}" for owner in owners), sample]))

    def person(self, subject: str, most: int) -> list[Medium]:
        """Return the first few files of a person's folder, or else the file that is named after them."""
        paths = list(islice(self._files_of(subject), most))
        if not paths:
            return [self._shown(subject, subject, self._first_found(self._ids_of(subject)))]
        return [self._shown(subject, path.relative_to(self._root).as_posix(), path) for path in paths]

    def has_folder_of(self, subject: str) -> bool:
        """Return whether a person has a folder with an image or a recording in it."""
        return next(self._files_of(subject), None) is not None

    def account(self) -> str:
        """Return sentences that say how many files are shown, and how many are not and why."""
        states = list(self._states.values())
        unreadable, no_room = states.count("unreadable"), states.count("no_room")
        shown = states.count("image") + states.count("audio")
        return paragraph(
            f"Media: {counted(len(states), 'file')} looked for, {count(shown)} shown, "
            f"{count(states.count('missing'))} not found inside the folder.",
            f"{count(unreadable)} could not be read as an image or a recording." if unreadable else "",
            f"{count(no_room)} left out to keep the page small." if no_room else "",
        )

    def _ids_of(self, subject: str) -> list[str]:
        """Return a person's id, and then those that were merged into it."""
        return [subject, *self._recorded.get((subject, None), ())]

    def _files_of(self, subject: str) -> Iterator[Path]:
        """Return the images and recordings in the folders of all a person's ids."""
        return chain.from_iterable(map(self._files_in, self._ids_of(subject)))

    def _first_found(self, names: list[str]) -> Path | None:
        """Return the file of the first of these names that has one."""
        return next(filter(None, map(self._find, names)), None)

    def _shown(self, subject: str, caption: str, path: Path | None) -> Medium:
        """Return a file as the page shows it, and count it."""
        if path is None:
            medium = Medium(caption, "missing")
        elif self.room <= 0:
            medium = Medium(caption, "no_room")
        else:
            if path not in self._embedded:
                self._embedded[path] = _embed(path)
            medium = self._embedded[path]._replace(caption=caption)
            self.room -= len(medium.url)
        self._states.setdefault((subject, caption), medium.state)
        return medium

    def _inside(self, name: str) -> Path | None:
        """Return where a name leads once all links are followed, or None if that is not inside the folder."""
        parts = name.replace("\\", "/").split("/")
        if ".." in parts or "\0" in name:
            return None
        path = self._root / "/".join(parts)
        # This is checked before the disk is asked, since even asking about an absolute path may reach a network.
        if not path.is_relative_to(self._root) and not path.is_relative_to(self._root_as_given):
            return None
        try:
            real = Path(os.path.realpath(path, strict=True))
        except (OSError, ValueError):
            return None
        return real if self._root in real.parents else None

    def _find(self, name: str) -> Path | None:
        """Return the file with this name, or with this name and a known extension, or None if there is none."""
        for extension in ("", *_EXTENSIONS, *map(str.upper, _EXTENSIONS)):
            path = self._inside(name + extension)
            if path is not None and path.is_file():
                return path
        return None

    def _files_in(self, name: str) -> Iterator[Path]:
        """Yield the images and recordings in a folder and its subfolders, in the order of their names."""
        folder = self._inside(name)
        if folder is None:
            return
        for parent, subfolders, files in islice(os.walk(folder), _MOST_FOLDERS_SEARCHED):
            subfolders.sort()
            for file in sorted(files):
                path = self._inside(str(Path(parent, file)))
                is_media = file.lower().endswith(_EXTENSIONS) and not file.startswith(".")
                if is_media and path is not None and path.is_file():
                    yield path


def _embed(path: Path) -> Medium:
    """Return a file as an image or a recording without a caption, or as unreadable if it is neither."""
    try:
        with path.open("rb") as file:
            start = file.read(_MOST_AUDIO_BYTES)
        for media_type, signature in _AUDIO_SIGNATURES.items():
            if re.match(signature, start, re.DOTALL):
                # The other formats play when they are cut short, but MP4 may have its index at the end.
                if media_type == "audio/mp4" and path.stat().st_size > len(start):
                    return Medium("", "no_room")
                return Medium("", "audio", data_url(start, media_type))
        with warnings.catch_warnings(action="ignore"):
            return Medium("", "image", _image_url(path))
    except (OSError, ValueError, SyntaxError, TypeError, EOFError, Image.DecompressionBombError):
        # Pillow raises any of these for a damaged file.
        return Medium("", "unreadable")


def _image_url(path: Path) -> str:
    """Return a `data:` URL of an image, or of its thumbnail if it is large or in a format that browsers do not show."""
    Image.init()
    with Image.open(path, formats=[name for name in _IMAGE_FORMATS if name in Image.OPEN]) as opened:
        opened.draft(None, (_THUMBNAIL_PIXELS, _THUMBNAIL_PIXELS))  # A JPEG is then decoded at a small size.
        opened.load()
        if opened.format in ("PNG", "JPEG") and path.stat().st_size <= _MOST_BYTES_UNCHANGED:
            return data_url(path.read_bytes(), f"image/{opened.format.lower()}")
        image = ImageOps.exif_transpose(opened) or opened.copy()
    if image.mode.startswith(("I", "F")):
        # Converting more than 8 bits of grey directly would make most of it white.
        grey = np.nan_to_num(np.asarray(image, np.float64), posinf=0, neginf=0).clip(min=0)
        image = Image.fromarray((255 * grey / (grey.max() or 1)).astype(np.uint8))
    image = image.convert("RGB")
    image.thumbnail((_THUMBNAIL_PIXELS, _THUMBNAIL_PIXELS))
    content = io.BytesIO()
    image.save(content, "JPEG", quality=85)
    return data_url(content.getvalue(), "image/jpeg")
