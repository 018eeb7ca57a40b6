from hashlib import sha256

from intentd.store.schema import migrations
from intentd.store.views import VIEWS

# A released format's line never changes. To change the views, add a migration and a line.
VIEW_TABLES_OF_FORMAT = {1: "45862bacb0f6b1dd", 2: "df3a95e035376b48"}


def test_the_view_tables_change_only_with_the_format():
    declared = sorted((view.table, view.definition, *view.indexes) for view in VIEWS.values())
    fingerprint = sha256(repr(declared).encode()).hexdigest()[:16]
    assert VIEW_TABLES_OF_FORMAT[len(migrations())] == fingerprint
