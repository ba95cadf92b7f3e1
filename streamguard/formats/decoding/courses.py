"""What a decoder needs to know of earlier input."""

from collections.abc import Container, Iterator, Mapping
from types import MappingProxyType

# For each series that has begun: its last time and its usual step, in nanoseconds. They tell which pass of a repeated
# hour its next local time is in. An empty cell of such a series is a missing reading.
Courses = Mapping[str, tuple[int, int]]
NO_COURSE = (0, 0)
NO_COURSES: Courses = MappingProxyType({})


class Overlaid(Courses):
    """The series that have `begun`, of which only a few have a course. Neither is copied."""

    def __init__(self, begun: Container[str], courses: Courses = NO_COURSES) -> None:
        self._begun, self._courses = begun, courses

    def __getitem__(self, name: str) -> tuple[int, int]:
        return self._courses.get(name, NO_COURSE) if name in self._begun else self._courses[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._courses)

    def __len__(self) -> int:
        return len(self._courses)
