import shutil


def test_a_broker_whose_store_is_deleted_stops_and_says_why(spawned):
    process = spawned.serve()
    shutil.rmtree(spawned.home.path)
    assert process.wait(30) == 1
    assert "was deleted or replaced" in process.stderr.read()
