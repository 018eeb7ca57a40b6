"""Times in SQL columns are whole microseconds since 1970, which every engine orders alike."""

from datetime import datetime, timedelta

from intentd.store.entries import EPOCH

_MICROSECOND = timedelta(microseconds=1)


def to_us(moment: datetime) -> int:
    return (moment - EPOCH) // _MICROSECOND


def from_us(microseconds: int) -> datetime:
    return EPOCH + microseconds * _MICROSECOND
