"""The numbers in windows' names. A participant itself is a record of the kernel."""

from intentd.store.records import Record
from intentd.store.views import view


@view("window_numbers", key="stem TEXT", columns="taken_up_to INTEGER")
class WindowNumbers(Record, frozen=True):
    """The names from `STEM-1` to this number are all in use."""

    stem: str
    taken_up_to: int
