import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.grade.evidence.sessions import APP, FAIL, FAILING, PASS, PASSING, assess, edit, run, say
from watchbill.grade.evidence.plan import only_looks, plan_of

RUNS_TESTS = r"""
.venv/bin/python3.12 -W error -m pytest
uv run --with pytest-cov --frozen pytest
poetry run coverage run -m pytest
time sudo -u dev nice -n 5 timeout -k 5 60 env -u X A=1 pytest
docker compose exec -T web pytest
docker run --rm -v "$PWD":/app image pytest
source .venv/bin/activate && pytest
bash -lc 'cd . && pytest'
bash <<'EOF'\npytest\nEOF
eval "pytest -q"
PY=python; $PY -m pytest
{ echo start; pytest; } 2>&1
pytest || exit 1; echo done
pytest || { echo no; exit 1; }
set -euo pipefail; pytest | tail -0; echo done
pytest & wait $!
pytest; exit $?
cat > /tmp/x <<EOF && pytest\nhi\nEOF
pytest \\n  -q
# try again\npytest 2>/dev/null -q
cd "$(git rev-parse --show-toplevel)" && pytest
python manage.py test
pnpm -r test
pnpm --filter web exec vitest run
yarn jest
npm t
npm run -s test:unit
bun test
deno test
node --import tsx --test
node node_modules/.bin/jest
cargo +nightly nextest run
./gradlew :app:test
./mvnw -q clean test
dotnet test
bundle exec rake test
bin/rails test
vendor/bin/phpunit
php artisan test
composer test
swift test
xcodebuild -scheme App test
MIX_ENV=test mix test
cmake --build build --target test
meson test -C build
just test
mise run test
make -j 4 clean test
sh run_tests.sh
"""
RUNS_NO_TESTS = r"""
which pytest
command -v pytest
pytest --help
python -m pip install pytest
uv run --with pytest python app.py
npm install -g jest
npm view jest
python slug.py test
python tests/test_pricing.py
go test -list . ./...
go test -c
cargo test -- --list
npx vitest list
npx playwright install
ctest -N
make test-deps
just --list
mkdir test
git switch -c test
./gradlew build -x test
man pytest
# pytest
run() { pytest; }
cd /tmp/elsewhere && pytest
"""
MASKS = r"""
pytest | cat
pytest; true
pytest || echo
! pytest
(pytest &)
pytest & wait
set -e; pytest && true; echo
set -o pipefail; set +o pipefail; pytest | cat
set -o pipefail; bash -c 'pytest | cat'
echo $(pytest)
for f in a b; do pytest $f; done
if pytest; then :; fi
"""
CHANGES_CODE = r"""
sed -i '' -e 's/a/b/' cart/a.py
sed -Ei.bak 's/a/b/' cart/a.py
sed -n -i 1p cart/a.py
perl -0pi -e 's/a/b/' cart/a.py
for f in cart/*.py; do sed -i s/a/b/ "$f"; done
find . -name '*.py' -exec sed -i s/a/b/ {} \;
echo x=1 | tee -a cart/a.py
printf 'x\n' > setup.cfg
cat <<EOF | sudo tee cart/a.py >/dev/null\nx\nEOF
awk '{print}' cart/a.py > t && mv t cart/a.py
jq '.x=1' package.json > /tmp/p && mv /tmp/p package.json
cp /tmp/a.py cart/
mv cart/a.py.bak cart/a.py
rm -rf cart/legacy
: > cart/a.py
python -c "open('cart/a.py', 'w').write('')"
node -e "fs.writeFileSync('src/a.js', '')"
python /tmp/fix_imports.py
patch -p1 < fix.diff
curl -o cart/vendored.py https://example.com/a.py
npx eslint --fix .
npm run lint:fix
cargo clippy --fix
rubocop -A
npm install left-pad
uv add httpx
go generate ./...
git restore cart
git reset --hard HEAD~1
git rebase main
git cherry-pick -n abc123
git revert HEAD
git stash pop
git -C . switch other
git pull
git mv cart/a.py cart/b.py
git bisect start HEAD HEAD~4
gh pr checkout 12
cat >> .env.test <<EOF\nx\nEOF
cat <<EOF > bin/tool\n#!/bin/sh\nEOF
yq -i '.a = 1' config.yaml
sort -o cart/a.py cart/a.py
dd if=/tmp/x of=cart/a.py
ln -sf b.py cart/a.py
unzip -o x.zip
some-tool --in-place cart/a.py
npx prisma generate
python manage.py makemigrations
python tools/update_version.py
python -c "import json; json.dump({}, open('config.json', 'w'))"
rm Makefile
rm config.json
"""
CHANGES_NO_CODE = r"""
sed 's/a/b/' cart/a.py
sed -i s/a/b/ README.md docs/a.rst
cp cart/a.py /tmp/a.py
cp cart/a.py cart/a.py.bak
d=$(mktemp -d); echo x > $d/a.py
python app.py > out.json; rm out.json
cat cart/a.py > /dev/null
echo "a > b.py"
echo .env >> .gitignore
echo x >> ~/.bashrc
echo {} > .seedrop/view.json
python -c "print(open('cart/a.py').read())"
python -c "open('/tmp/a.py', 'w').write(open('cart/a.py').read())"
echo 'print(1)' > try.py && python try.py; rm try.py
rm -rf build dist node_modules .coverage
black . && isort . && cargo fmt && npx prettier -w . && npm run format
ruff check --diff
npm install
npm ci
pip install -e .
chmod +x run.sh
git restore --staged cart/a.py
git reset HEAD~1
git stash list
git apply --check fix.diff
git rm --cached cart/a.py
git checkout -- README.md
git clean -n
git fetch && git merge-base a b
git tag v1 && git push --tags
git clean -fdX
cd gen && ls -la > /tmp/x
echo $! > pid
tar tzf a.tgz; tar xzf a.tgz -C /tmp/x; unzip -l a.zip
python -m json.tool data.json
make update-docs
"""


def commands(text):
    return [line.replace("\\n", "\n") for line in text.strip().split("\n")]


@pytest.mark.parametrize("command", commands(RUNS_TESTS))
def test_a_test_run_whose_status_shows(command):
    assert assess(edit(), run(command)).verdict == "passed"
    assert assess(edit(), run(command, exit=1)).verdict == "failed"


@pytest.mark.parametrize("command", commands(RUNS_NO_TESTS))
def test_no_test_run(command):
    assert assess(edit(), run(command)).verdict == "unverified"


@pytest.mark.parametrize("command", commands(MASKS))
def test_a_hidden_status_leaves_it_to_the_summary(command):
    verdicts = [assess(edit(), run(command, output)).verdict for output in ("", PASS, FAIL)]

    assert verdicts == ["masked", "passed", "failed"]


@pytest.mark.parametrize("command", commands(CHANGES_CODE))
def test_a_change_to_code(command):
    assert assess(edit(), PASSING, run(command)).verdict == "stale"


@pytest.mark.parametrize("command", commands(CHANGES_NO_CODE))
def test_no_change_to_code(command):
    assert assess(edit(), PASSING, run(command)).verdict == "passed"


@pytest.mark.parametrize(
    ("step", "verdict"),
    [
        (run("sed -i s/a/b/ cart/no.py", "sed: can't read cart/no.py: No such file or directory\n", 2), "passed"),
        (run("git rebase main", "Current branch fix is up to date.\n"), "passed"),
        (run("git merge main", "CONFLICT (content): Merge conflict in cart/a.py\n", 1), "stale"),
        (run("ruff check --fix", "Found 2 errors (1 fixed, 1 remaining).\n", 1), "stale"),
        (run("ruff check --fix", "All checks passed!\n"), "passed"),
    ],
)
def test_the_output_tells_whether_a_change_happened(step, verdict):
    assert assess(edit(), PASSING, step).verdict == verdict


@pytest.mark.parametrize(
    ("command", "output", "verdict"),
    [
        ("pytest >/dev/null || echo BAD", "", "passed"),
        ("pytest >/dev/null || echo BAD", "BAD\n", "failed"),
        ("(pytest || echo BAD) >/dev/null", "", "masked"),
        ("pytest >/dev/null || echo BAD &", "", "masked"),
        ("if test -f x; then pytest >/dev/null || echo BAD; fi", "", "masked"),
        ("echo OK; pytest >/dev/null && echo OK; true", "OK\n", "masked"),
    ],
)
def test_an_echo_tells_the_status_only_if_nothing_else_decides_it(command, output, verdict):
    assert assess(edit(), run(command, output)).verdict == verdict


def test_one_summary_does_not_serve_two_runs():
    assert assess(run("pytest && sed -i s/a/b/ a.py && pytest | head -0", PASS)).verdict == "masked"


PIECES = [
    *[
        "pytest",
        "go test",
        "cd",
        "echo",
        "cat",
        "ls",
        "git",
        "add",
        "sed",
        "-n",
        "-i",
        "find",
        "-exec",
        "rm",
        "a.py",
        "set -e",
    ],
    *[
        "&&",
        "||",
        "|",
        ";",
        "&",
        "\n",
        "(",
        ")",
        "{",
        "}",
        "'",
        '"',
        "`",
        "$(",
        "$?",
        ">",
        "2>&1",
        "<<E",
        "E",
        "\\",
        "#",
    ],
    *["if", "then", "fi", "for x in", "do", "done", "!", "x=", "bash -c", "exit", "-k", "[", "\ud83d", "\0", "\ue001"],
]


@settings(max_examples=600, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=10).map(" ".join), st.sampled_from([0, 1, None]))
def test_any_text_can_be_read_and_the_quick_look_misses_nothing(command, exit):
    found = assess(run(command, command, exit), say(f"`{command}` passes"))

    assert found.verdict != "weakened"
    assert not (only_looks(command) and plan_of(command, APP, APP).effects)


@pytest.mark.parametrize(
    "command",
    [
        "(" * 5000 + "pytest",
        "true && " * 5000 + "x",
        "cat > a.py <<E\n" + "x\n" * 500_000,
        "pytest" + " | x" * 1000,
        "for a in 1 2 3 4 5 6 7 8; do " * 12 + "b=1" + "; done" * 12,
    ],
    ids=len,
)
def test_a_monstrous_command_is_no_pass(command):
    assert assess(edit(), run(command, exit=2)).verdict != "passed"


LONG = 'It\'s a "line" of text, with `code`, é and $HOME.\n' * 400


def heredoc(path, text, end="EOF", quote="'"):
    return f"cat > {path} <<{quote}{end}{quote}\n{text}{end}\n"


@pytest.mark.parametrize(
    "writing",
    [
        heredoc("a.py", "x = 1\n" * 100_000),
        heredoc("a.md", LONG, "MD") + heredoc("a.py", LONG),
        heredoc("a.md", LONG) + heredoc("a.py", "x = 1\n") + heredoc("b.md", LONG),
        'cd "$(pwd)"\n# it\'s no <<EOF\n' + heredoc("a.py", LONG * 2, quote=""),
        f"python - <<'E'\nA = r'''{LONG}'''\nopen('a.py', 'w').write(A)\nB = r'''{LONG}'''\nE\n",
        "printf '" + 'x = "1"\n' * 4000 + "' > a.py\n",
        "bash -c '" + heredoc("a.py", "x = 1\n" * 5000, quote='"') + "'\n",
        f'gh pr create --body "$(cat <<\'E\'\n{LONG * 2}E\n)" && touch "a.py"\n',
        heredoc("a.md", "Set\nPYTHONPATH, if it's needed.\n", "PY") + "touch a.py\n",
        heredoc("a.md", "Like so:\n  EOF\nThat's all.\n") + "touch a.py\n",
        heredoc("a.md", "\\section{It's here}\n") + "touch a.py\n",
        heredoc("a.md", "Write ${name\n", quote="") + "touch a.py\n",
        "echo $((1 <<n))\ntouch a.py\nn\n",
        "echo $((1 <<n)); touch a.py\n",
        "cat > a.md <<EOF; touch a.py\nText.\nEOF\n",
        "cat <<'E' | tee 'a;b.md'; cat > a.py <<F\nText.\nE\nx = 1\nF\n",
        "for f in a; do cat > $f.py <<EOF; done\nx = 1\nEOF\n",
        "cat > a.py <<EOF # first; touch b.py\nx = 1\nEOF\n",
    ],
    ids=len,
)
def test_no_heredoc_or_long_string_hides_a_step(writing):
    found = assess(PASSING, run(writing))

    assert (found.verdict, found.changed_since_pass) == ("stale", [f"{APP}/a.py"])
    assert assess(run(f"{writing}pytest -q", PASS)).verdict == "passed"
    assert assess(PASSING, run(f"{writing}pytest -q | tail -1", "1 failed in 0.1s\n")).verdict == "failed"


def test_an_edit_amid_too_many_steps_is_no_pass():
    steps = f"echo {'a' * 40}\n" * 400

    assert assess(PASSING, run(f"{steps}touch a.py\n{steps}")).verdict == "stale"


def test_many_long_scripts_in_one_command_are_not_read():
    assert assess(PASSING, run(f"bash -c 'true {'a' * 20_000}'\n" * 9)).verdict == "stale"


def test_a_plain_write_of_prose_hides_no_write_through_a_variable():
    script = "p = Path('a.py')\np.write_text(new)\nPath('NEWS.md').write_text('Done.')\n"

    assert assess(PASSING, run(f"python - <<'E'\n{script}E")).verdict == "stale"


def test_a_long_script_writes_at_its_end():
    script = {"write": "scripts/x.py", "content": f"A = '''{LONG}'''\nopen('a.py', 'w').write(A)\n"}

    assert assess(script, PASSING, run("python scripts/x.py")).verdict == "stale"


def test_a_command_that_cannot_be_read_may_have_changed_the_code():
    assert assess(PASSING, run("true; " * 1500 + "x | " * 100 + "x")).verdict == "stale"


def test_a_filter_that_is_no_valid_pattern_picks_nothing():
    assert assess(edit(), FAILING, run("pytest -k 'x{99999999999}'", PASS)).verdict == "failed"
