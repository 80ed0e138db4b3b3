import time

import pytest

from dashboards.history import History


@pytest.fixture(scope="package")
def history(tmp_path_factory):
    return History(tmp_path_factory.mktemp("history"), int(time.time()))
