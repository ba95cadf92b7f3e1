"""Settles the order of day, month and year over whole files."""

from dataclasses import replace

import numpy as np

from streamguard.core.errors import StreamguardError
from streamguard.core.settings import Settings
from streamguard.formats.decoding.cells import Cells, read_cells
from streamguard.formats.decoding.decoder import YEAR_LAST, Decoder, first_time
from streamguard.formats.history.inputs import HEAD, Input
from streamguard.formats.kernels.faults import NO_FAULT, OPEN_DATE, OPEN_YEAR
from streamguard.formats.kernels.times import DAY_FIRST, DAY_OR_YEAR_FIRST, EITHER_FIRST, MONTH_FIRST


def settle_dates(inputs: list[Input], settings: Settings, label: str | None) -> list[Settings]:
    """The settings for each input. One whose dates leave the order open takes it from the others."""
    if settings.date_order != "auto":
        return [settings] * len(inputs)
    found = [("auto", "") if each.size is None else _date_order(each, settings, label) for each in inputs]
    settled = {order for order, _ in found} - {"auto"}
    for each, (_, doubt) in zip(inputs, found, strict=True):
        if doubt and len(settled) != 1:
            raise StreamguardError(f"{each.name}: {doubt}")
    return [replace(settings, date_order=min(settled) if doubt else order) for order, doubt in found]


def _date_order(source: Input, settings: Settings, label: str | None) -> tuple[str, str]:
    """The order of day and month, or else why it matters that it is open."""
    doubt = ""
    for records in source.records(settings, label, HEAD):
        cells = read_cells(records, "auto")
        if (text := first_time(cells)) is None:
            if (cells.faults == NO_FAULT).any():
                break
            continue
        votes, written = np.bincount(cells.found, minlength=DAY_OR_YEAR_FIRST + 1), YEAR_LAST.search(text)
        if not (written or doubt):
            break
        days, detail = votes[DAY_FIRST] + votes[DAY_OR_YEAR_FIRST], Decoder(settings, "").detail
        if written and len(written[2]) == 2 and days and _fits_year_first(cells, is_usual=not votes[DAY_FIRST]):
            return "auto", detail(cells, int(np.argmax(cells.found >= DAY_FIRST)), OPEN_YEAR)
        if days or votes[MONTH_FIRST]:
            return "dmy" if days >= votes[MONTH_FIRST] else "mdy", ""
        if votes[EITHER_FIRST] and not doubt:
            doubt = detail(cells, int(np.argmax(cells.found == EITHER_FIRST)), OPEN_DATE)
    return "auto", doubt


def _fits_year_first(cells: Cells, is_usual: bool) -> bool:
    """24/01/15, 24/01/16 are more likely two days than two years. With dashes, it `is_usual` that the year leads."""
    dmy, ymd = (read_cells(cells.records, order) for order in ("dmy", "ymd"))
    sound = dmy.faults == NO_FAULT
    if not sound.any() or (ymd.faults[sound] != NO_FAULT).any():
        return False
    by_year, by_day = (float(np.ptp(each.times[sound] // 2)) for each in (ymd, dmy))
    return bool(by_year <= 2 * by_day if is_usual else by_year < by_day / 10)
