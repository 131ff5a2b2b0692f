import pytest
from hypothesis import given
from hypothesis import strategies as st

from watchbill.base.redaction import redact

RANDOM = "q7Zx2Lm9Vb4Kd8Rt1Yw6Hs3Nf5Gc0PjUaE2o"
SECRETS = [
    ("key {}", "sk-ant-api03-" + "a" * 30),
    ("{}", "ghp_" + "a" * 36),
    ("{}", "AKIA" + "A" * 16),
    ("{}", "xoxb-" + "1" * 12),
    ("{}", "eyJhbGciOiJIUzI1.eyJzdWIiOiIxMjM0.c2ln"),
    ("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----", "abc"),
    ("-----BEGIN OPENSSH PRIVATE KEY-----\n{}", "cut off here"),
    ("curl -H 'Authorization: Basic {}' x", "YTpi"),
    ("curl -u ann:{} x", "hunter2"),
    ("mysql -u ann -p{} shop", "hunter2"),
    ("postgres://ann:{}@db/shop", "p@ss:word"),
    ("NPM_TOKEN={} npm test", "x9"),
    ("export STRIPE_KEY='{}'", "two words"),
    ('{{"password": "{}"}}', "hunter2"),
    ('{{\\"api_key\\":\\"{}\\"}}', "hunter2"),
    ("client_secret: {}", "0123456789abcdef"),
    ("https://x.test/?access_token={}&page=2", "hunter2"),
    ("login --password {}", "hunter2"),
    ("by {}", "ann.lee+x@mail.example.org"),
    ("/home/{}/app", "annlee"),
    ("C:\\Users\\{}\\app", "annlee"),
    ("projects/-Users-{}-app/", "annlee"),
    ("ssh {}", "192.168.1.20"),
    ("value {}", RANDOM),
]


@pytest.mark.parametrize(("template", "secret"), SECRETS)
def test_secrets_go(template, secret):
    clean = redact(template.format(secret))
    assert not any(word in clean for word in secret.split())
    assert redact(clean) == clean


@pytest.mark.parametrize(
    "text",
    [
        "3 passed, 1 failed in 10.52s",
        "FAILED tests/test_token.py::test_expired_token - assert 1 == 2",
        "--- FAIL: TestParseConfigV2WithMissingBase64Fields (0.00s)",
        "ok  github.com/acme/shop/internal/checkout/v2 0.3s",
        "commit 3f2d1cb9a07e5d4c8b6a1f0e9d8c7b6a5f4e3d2c",
        "git@github.com:acme/shop.git react@18.2.0",
        "max_tokens=100 token = read_token() password: str",
        "API_KEY=$API_KEY src/home/page.tsx task-runner-configuration-defaults",
    ],
)
def test_ordinary_output_stays(text):
    assert redact(text) == text


@given(st.text(), st.sampled_from(SECRETS[:5]))
def test_a_key_goes_whatever_is_around_it(around, case):
    assert case[1] not in redact(f"{around} {case[1]} {around}")
