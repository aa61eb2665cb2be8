"""What the target looks like."""

from typing import Annotated, Literal, Self

import cv2
from pydantic import BaseModel, ConfigDict, Field, model_validator

_Number = Annotated[float, Field(strict=True)]


class TargetSettings(BaseModel):
    """The table `[target]`. A diameter is that of the circle with the target's area in the image."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    kind: Literal["disc", "blob", "aruco"] = "disc"
    min_diameter_px: _Number = Field(8.0, ge=6)
    max_diameter_px: _Number = Field(120.0, le=1000)
    min_contrast_grey: _Number = Field(30.0, ge=5, le=200)
    # Disc: its shade against the surround, and its outline's RMS distance from an ellipse over the radius.
    polarity: Literal["dark", "bright"] = "dark"
    max_roughness: _Number = Field(0.012, gt=0)
    # Blob: red is 0, green 120 and blue 240.
    hue_deg: _Number = Field(0.0, ge=0, le=360)
    hue_tolerance_deg: _Number = Field(20.0, gt=0, le=60)
    # ArUco
    dictionary: str = "4X4_50"
    marker_id: int = Field(0, ge=0, strict=True)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min_diameter_px >= self.max_diameter_px:
            raise ValueError("min_diameter_px must be below max_diameter_px")
        if self.marker_id >= (count := len(self.markers().bytesList)):
            raise ValueError(f"marker_id must be below {count} in the dictionary {self.dictionary}")
        return self

    def markers(self) -> cv2.aruco.Dictionary:
        """OpenCV's dictionary of that name."""
        name = self.dictionary.upper().removeprefix("DICT_")
        known = sorted(key[5:] for key in dir(cv2.aruco) if key.startswith("DICT_") and key.isupper())
        if name not in known:
            raise ValueError(f"unknown dictionary {self.dictionary!r}; known: {', '.join(known)}")
        return cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, f"DICT_{name}"))
