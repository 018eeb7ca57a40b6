"""An export that has been changed in any way is refused, or imports as a sound store."""

import io
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from intentd.server.subjects import fold
from intentd.store import export_format, transfer, verify
from intentd.store.contents import Contents
from intentd.store.errors import StoreError
from tests.proof import effort
from tests.proof.parsers.mangling import json_values, mangled
from tests.support.hosted import HostedBroker


def quietly(*_):
    pass


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    broker = HostedBroker(tmp_path_factory.mktemp("exported")).start()
    bob = broker.join("bob")
    bob.accept_task(broker.owner.request_task("Work", to="bob").task_id)
    broker.stop()
    file = io.BytesIO()
    transfer.export(broker.home.store, file, quietly)
    return file.getvalue()


def items_of(export):
    return list(export_format.read(io.BytesIO(export)).items)


@effort.examples(60, 5000)
@given(data=st.data())
def test_changed_bytes_are_refused_or_make_no_difference(exported, data):
    noise = st.binary(max_size=3) | st.sampled_from([b"\n", b"\r\n", b" ", b'"', b"}"])
    changed = data.draw(mangled(st.just(exported), noise))
    with suppress(StoreError):
        assert items_of(changed) == items_of(exported)


@pytest.mark.parametrize("line", [0, 1])
def test_a_line_that_nests_without_end_is_refused(exported, line):
    with pytest.raises(StoreError):
        items_of(b"".join(exported.splitlines(True)[:line]) + b'{"x":' + b"[" * 4000)


@effort.examples(20, 1500)
@given(data=st.data())
def test_changed_rows_under_a_new_digest_are_refused_or_verify(exported, tmp_path_factory, data):
    found, file = export_format.read(io.BytesIO(exported)), io.BytesIO()
    items = list(found.items)
    place = data.draw(st.integers(0, len(items) - 1))
    item = items[place]
    column = data.draw(st.sampled_from([*item.row, "other"]))
    changed = item._replace(row=item.row | {column: data.draw(json_values)})
    shorter = item._replace(row={name: item.row[name] for name in item.row if name != column})
    choices = [[changed], [changed], [shorter], [], [item, item], [item._replace(table="tasks")]]
    items[place : place + 1] = data.draw(st.sampled_from(choices))
    export_format.write(file, Contents(found.format, found.events, iter(items)))
    store = tmp_path_factory.mktemp("import") / "intentd.db"
    try:
        transfer.fill(store, export_format.read(io.BytesIO(file.getvalue())), fold, quietly)
    except StoreError:
        return
    assert verify.verify(store, fold, quietly).ok
