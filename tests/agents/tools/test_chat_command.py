import json
import os
import pty
import subprocess

from watchbill.testing import call


def test_the_person_at_the_terminal_confirms_each_command(up, database, model, grant, watchbill, tmp_path):
    grant("manage_bot", "client_action", client_tools=["shell_exec"])
    up()
    model.script += [
        call("shell_exec", command="touch declined # \x1b]hidden\x07"),
        call("shell_exec", command="echo out; exit 3"),
        call("manage_bot", action="create", bot_id="pilot"),
        call("client_action", action="list_bots"),
        "Done.",
    ]
    keyboard, terminal = pty.openpty()
    pipes = {"stdin": terminal, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(["watchbill", "chat", "Go."], cwd=tmp_path, **pipes) as chat:
        shown = b""
        for asked, answer in enumerate([b"\n", b"y\n", b"Yes\n"]):
            while shown.count(b"[y/N]") <= asked:
                shown += (more := chat.stderr.read1())
                assert more, shown
            os.write(keyboard, answer)
        assert b"pilot" in chat.communicate(timeout=30)[0]
    os.close(keyboard)
    os.close(terminal)
    assert rb"touch declined # \x1b]hidden\x07" in shown
    declined, ran = (json.loads(asked.messages[-1].text) for asked in model.asked[1:3])
    assert ("declined" in declined["error"], ran) == (True, {"stdout": "out\n", "stderr": "", "exit_code": 3})

    model.script += [call("shell_exec", command="touch declined"), "Done."]
    watchbill("chat", "Again.", input="y\n")
    assert "no terminal" in model.asked[-1].messages[-1].text
    assert not (tmp_path / "declined").exists()
