import json
import os
from pathlib import Path

from watchbill.cli.output import print_json


def test_a_name_that_is_not_utf8_still_prints_as_json(capsys):
    name = os.fsdecode(b"caf\xe9.py")
    print_json({"changed": (name,), "folder": Path(name)})
    assert json.loads(capsys.readouterr().out) == {"changed": ["caf\ufffd.py"], "folder": "caf\ufffd.py"}
