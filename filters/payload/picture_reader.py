"""Decode a picture (Pillow), its QR codes (zxing-cpp) and its text (RapidOCR), on one core.

A network cannot be interrupted, so its input is bounded and the time is checked between lines.
"""

import io
import math
import time
import warnings
from importlib.resources import files

import numpy as np
import zxingcpp
from PIL import Image
from rapidocr import RapidOCR

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP")  # What mail clients show; no other parser runs.
_SHORTEST_SIDE = 20
_WORKING_PIXELS = 4_000_000
_DETECTION_PIXELS = 400_000  # Lines are found on a small copy, and read from the large one.
_STRIDE = 32  # The detector's sides are multiples of this.
_WIDEST_LINE = 80  # In heights.
_LEAST_CONFIDENCE = 0.7
_MOST_CODES = 5


class PictureReader:
    def __init__(self, max_pixels: int) -> None:
        self._max_pixels = max_pixels
        models = files("rapidocr") / "models"
        self._ocr = RapidOCR(
            params={
                # Named outright, or RapidOCR would download a model that it found wanting.
                "Det.model_path": str(models / "PP-OCRv6_det_small.onnx"),
                "Rec.model_path": str(models / "PP-OCRv6_rec_small.onnx"),
                "Det.limit_type": "max",
                "Det.limit_side_len": 4096,
                "Global.use_cls": False,
                "Global.use_preprocess_img": False,
                "Global.use_vertical_padding": False,
                "Global.log_level": "critical",
                "EngineConfig.onnxruntime.intra_op_num_threads": 1,
                "EngineConfig.onnxruntime.inter_op_num_threads": 1,
            }
        )
        blank = Image.new("RGB", (2 * _STRIDE, 2 * _STRIDE), "white")
        self._lines(blank)  # The models load on first use.
        self._read_line(blank)

    def open(self, data: bytes) -> Image.Image | None:
        """None for what is damaged, too large, or too small to say anything."""
        try:
            with warnings.catch_warnings(action="ignore"):
                file = Image.open(io.BytesIO(data), formats=_FORMATS)
            if min(file.size) < _SHORTEST_SIDE or file.width * file.height > self._max_pixels:
                return None
            picture = file.convert("RGBA" if file.has_transparency_data else "RGB")
        except Exception:  # Pillow has no one error for a damaged file.
            return None
        if (scale := _scale(picture, _WORKING_PIXELS)) < 1:
            picture = picture.reduce(math.ceil(1 / scale))
        if picture.mode == "RGBA":  # A reader sees it on a white page.
            picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
        return picture.convert("RGB")

    def codes(self, picture: Image.Image) -> list[str]:
        grey = np.asarray(picture.convert("L"))
        found = zxingcpp.read_barcodes(grey, zxingcpp.BarcodeFormats(zxingcpp.BarcodeFormat.QRCode))
        return [code.text for code in found[:_MOST_CODES]]

    def text(self, picture: Image.Image, deadline: float) -> str:
        lines = []
        for box in self._lines(picture):
            if time.monotonic() >= deadline:
                break
            lines.append(self._read_line(picture.crop(box)))
        return "\n".join(filter(None, lines))

    def _lines(self, picture: Image.Image) -> list[tuple[int, int, int, int]]:
        """Each line's left, top, right and bottom, in reading order."""
        scale = min(1, _scale(picture, _DETECTION_PIXELS))
        width, height = (
            _STRIDE * min(max(1, round(side * scale / _STRIDE)), 128) for side in picture.size
        )
        small = picture.resize((width, height), Image.Resampling.BILINEAR)
        quadrangles = getattr(self._ocr(small, use_det=True, use_rec=False), "boxes", None)
        boxes = []
        for corners in () if quadrangles is None else quadrangles:
            placed = corners * (picture.width / width, picture.height / height)
            left, top, right, bottom = map(int, [*placed.min(0), *placed.max(0)])
            if right > left and bottom > top:
                boxes.append((left, top, min(right, left + _WIDEST_LINE * (bottom - top)), bottom))
        return boxes

    def _read_line(self, line: Image.Image) -> str:
        if line.height > 2 * line.width:  # Chinese may run downwards.
            line = line.crop((0, 0, line.width, min(line.height, _WIDEST_LINE * line.width)))
            line = line.transpose(Image.Transpose.ROTATE_90)
        result = self._ocr(line, use_det=False, use_rec=True)
        texts, scores = getattr(result, "txts", None), getattr(result, "scores", None)
        return str(texts[0]) if texts and scores and scores[0] >= _LEAST_CONFIDENCE else ""


def _scale(picture: Image.Image, pixels: int) -> float:
    return math.sqrt(pixels / (picture.width * picture.height))
