import pytest

from tests.subjects.standing_rules.prompting import Desk
from tests.support.git import new_repository


@pytest.fixture
def desk(story, tmp_path):
    return Desk(story, new_repository(tmp_path / "shop"))
