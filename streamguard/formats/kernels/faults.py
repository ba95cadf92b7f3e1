"""Why input is refused, and the limits past which it is."""

import numpy as np

MAX_LINE = 16 << 20  # bytes in a line, a message or a JSON record, after decompression
MAX_DEPTH = 32
MAX_COLUMNS = 20_000
MAX_NAME = 2048  # bytes in a series' name with its tags
MAX_KEPT = 64 << 10  # bytes kept of a line that is too large

TOO_MANY_COLUMNS = f"The table has too many columns; the limit is {MAX_COLUMNS:,}."

# What is wrong with a record. SKIPPED marks one that holds no data and needs no report, such as a comment.
FAULT = np.dtype("u1")
(
    NO_FAULT,
    SKIPPED,
    MALFORMED,
    BAD_ENCODING,
    NOT_A_NUMBER,
    BAD_TIME,
    NO_SUCH_TIME,
    OPEN_DATE,
    OPEN_YEAR,
    OPEN_NUMBER,
    NO_SERIES,
    NO_READING,
    BY_COLUMN,
    WRONG_COLUMNS,
    TOO_LONG,
    TOO_DEEP,
    TOO_WIDE,
    LONG_NAME,
    TOMBSTONE,
    BINARY,
) = range(20)

# The reason, and a sentence in which {text} is the cell at fault and {field} its column.
REJECTS = {
    MALFORMED: ("malformed", "This is cut off, or is not {syntax}."),
    BAD_ENCODING: ("bad_encoding", "This is not {encoding} text; --encoding names another encoding."),
    NOT_A_NUMBER: ("not_a_number", "{text} in {field} is not a number."),
    BAD_TIME: ("bad_time", "{text} in {field} is not a time between the years 1678 and 2261."),
    NO_SUCH_TIME: ("bad_time", "{text} does not exist in {zone}, where the clocks skipped it."),
    OPEN_DATE: ("ambiguous", "{text} may have the day or the month first; set --date-order dmy or mdy."),
    OPEN_YEAR: ("ambiguous", "{text} may have the year or the day first; set --date-order ymd or dmy."),
    OPEN_NUMBER: ("ambiguous", "{text} in {field} may have decimals or thousands; set --decimal point or comma."),
    NO_SERIES: ("no_series", "The name of the series is empty."),
    NO_READING: ("no_reading", "No field here holds a reading; --value-field names one."),
    BY_COLUMN: ("no_reading", "This has times as its keys; write one record for each time."),
    WRONG_COLUMNS: ("wrong_columns", "The table has {wanted} columns, and this row has {found}."),
    TOO_LONG: ("too_large", f"This is longer than the limit of {MAX_LINE >> 20} MiB."),
    TOO_DEEP: ("too_large", f"This is nested deeper than the limit of {MAX_DEPTH} levels."),
    TOO_WIDE: ("too_large", f"This has more than {MAX_COLUMNS:,} fields, or too many records for one message."),
    LONG_NAME: ("too_large", f"The name of the series is longer than the limit of {MAX_NAME:,} bytes."),
    TOMBSTONE: ("tombstone", "The message has no payload."),
    BINARY: ("bad_encoding", "This is binary, and not text."),
}
