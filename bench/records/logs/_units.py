"""The units that motion logs use, and how a column's heading states one."""

import math
import re
import unicodedata

_TURN = 2 * math.pi
_SECONDS = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "msec": 1e-3, "us": 1e-6, "ns": 1e-9}
_SECONDS |= {"min": 60.0, "h": 3600.0, "d": 86400.0, "days": 86400.0}
_TRAVEL = {
    "m": {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "um": 1e-6, "nm": 1e-9, "in": 0.0254, "inch": 0.0254},
    "rad": {"rad": 1.0, "mrad": 1e-3, "urad": 1e-6, "rev": _TURN, "turn": _TURN, "turns": _TURN}
    | dict.fromkeys(("deg", "degree", "degrees", "°"), _TURN / 360),
}
_RATES = {"": ("", 1.0), "/s": ("/s", 1.0), "/min": ("/s", 1 / 60), "/s2": ("/s^2", 1.0)}
_OTHERS = {
    "s": _SECONDS,
    "rad/s": {"rpm": _TURN / 60},
    "N": {"N": 1.0, "mN": 1e-3, "kN": 1e3, "lbf": 4.4482216152605},
    "N m": {"Nm": 1.0, "mNm": 1e-3, "Ncm": 1e-2},
    "A": {"A": 1.0, "mA": 1e-3},
    "V": {"V": 1.0, "mV": 1e-3},
    "W": {"W": 1.0},
    "Hz": {"Hz": 1.0},
    "kg": {"kg": 1.0},
    "px": {"px": 1.0},
    "1": {"1": 1.0, "-": 1.0, "%": 0.01},
}
_TO_SI = {name: (si, factor) for si, names in _OTHERS.items() for name, factor in names.items()} | {
    name + rate: (si + si_rate, factor * per)
    for si, names in _TRAVEL.items()
    for name, factor in names.items()
    for rate, (si_rate, per) in _RATES.items()
}
_BRACKETED = re.compile(r"(.*?)\s*(?:\(([^()]*)\)|\[([^\[\]]*)\])")
# Endings that are a unit only after a fitting name: "phase_a" is not in amperes.
_CUES = {"a": r"curr|^i[qd]?$", "v": r"volt|^[uv]", "w": "power"} | dict.fromkeys(
    ("d", "days", "h", "min"), "time"
)
_CUES |= dict.fromkeys(("1", "-", "in"), "^$")
_SUFFIX = re.compile(r"(?i)\s+in\s+|\s*[/,]\s*|[_\s]+")


def to_si(units: str) -> tuple[str, float] | None:
    """The SI unit and the factor that converts to it, or None for a unit that is not known."""
    plain = re.sub(r"[\s^*·]", "", unicodedata.normalize("NFKC", units)).replace(
        "\N{GREEK SMALL LETTER MU}", "u"
    )
    if plain in _TO_SI:
        return _TO_SI[plain]
    in_any_case = [found for name, found in _TO_SI.items() if name.lower() == plain.lower()]
    return in_any_case[0] if len(in_any_case) == 1 else None


def split_heading(heading: str) -> tuple[str, str]:
    """The name and unit in "Force [N]", "force_n" or "Force / N". The unit is "" where none is stated."""
    text = unicodedata.normalize("NFKC", heading).strip()
    if bracketed := _BRACKETED.fullmatch(text):
        units = (bracketed[2] or bracketed[3] or "").strip()
        return (text, "") if units.isdigit() else (bracketed[1], units)
    for gap in _SUFFIX.finditer(text):
        name, units = text[: gap.start()], re.sub("_per_|_", "/", text[gap.end() :])
        if units == "nm" and re.search("(?i)torque|moment", name):
            units = "Nm"
        if name and to_si(units) and re.search(_CUES.get(units.lower(), ""), name.lower()):
            return name, units
    return text, ""
