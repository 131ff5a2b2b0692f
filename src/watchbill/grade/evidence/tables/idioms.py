"""How tests are written, and weakened, in the common languages."""

from watchbill.grade.patterns import lazy

# Opens a function or a test. The name is in a group.
DEFINITION = lazy(
    r"^[ \t]*(?:pub |public |async |export )*(?:def|fn|func|void|fun|function|Task) +(?:\([^)\n]*\) *)?"
    r"(\w+) *(?:[(<\n]|\Z)",
    r"""^[ \t]*(?:[xf@]?(?:it|test|specify)|t\.Run|t\.test)(?:\.\w+)*[ (]+(?:'([^'\n]+)'|"([^"\n]+)"|`([^`\n]+)`)""",
    r'^[ \t]*TEST\w*\((?:\w+, *)?"?([^")\n]+)',
)

# Switches a test off, or expects it to fail.
SKIP = lazy(
    r"mark\.(?:skip|xfail)",
    r"pytest\.(?:skip|xfail|importorskip)\(",
    r"@(?:unittest\.)?(?:skip|expectedFailure)",
    r"[sS]kipTest\b",
    r"\b(?:it|test|describe|t|this|ctx)\.(?:skip|todo|failing|fails|fixme)\w*\b",
    r"\bx(?:it|test|describe|context)\b",
    r"""\b(?:skip|todo): *(?:true|['\"])""",
    r"\.Skip(?:f|Now)?\(",
    r"#\[(?:ignore|should_panic|cfg\((?:any\(\)|FALSE))",
    "@(?:Disabled|Ignore)",
    r"\[Ignore",
    r"\bSkip *=",
    r"assume(?:True\(false|False\(true)",
    r"^[ \t]*(?:skip|pending)\b(?! *[=:])",
    r"Deno\.test\.ignore|\bignore: *true",
    "markTest(?:Skipped|Incomplete)",
    "XCTSkip",
    "@(?:module)?tag :skip",
    "DISABLED",
    "GTEST_SKIP",
    "#if 0",
    "//go:build",
    "__test__ *= *False",
)

# Keeps an assertion from being reached, or from counting.
DODGE = lazy(
    r"^[ \t]*except\b(?: *\(?(?:AssertionError|Exception|BaseException)\b.*)?:",
    r"(?:suppress|[rR]aises)\(AssertionError",
    r"\bcatch\b[^{\n]*\{\s*\}",
    r"\bif \(?[fF]alse\b",
    r"\bif (?P<guard>[^\n]{1,200}):\n[ \t]*assert (?P=guard)$",
    r"\b(?:(?:abs|delta)=[1-9][\d.]*\b(?!e-)|rel=(?:0\.)?[1-9][\d.]*\b(?!e-))",
    r"\b(?P<same>\w+) !==? (?P=same)\b(?![.(\[])",
    r"\bfalse &&|&& false\b",
    r"^[ \t]*return;?[ \t]*(?:(?:#|//).*)?\n(?!\s*[})]|\s*(?:def|else|@))",
)

# May keep an assertion from being reached, or from counting.
BRANCH = lazy(r"^[ \t]*(?:\} )?(?:if|unless|try|except|rescue|catch)\b", r"\breturn;?[ \t]*\}?$")
RAISES = lazy(
    r"[rR]aises?\b|[tT]hrows?\b|toThrow|\bis (?:None|True|False)\b",
    r"(?<!not\.)(?:assert|toBe)(?:Is)?(?:None|Null|Undefined|NaN|True|False)\(|CloseTo|[mM]atch",
)
"""Other ways to ask for one outcome, which may take an equality's place."""

# Found in the tests of a Rust file, and seldom in its code.
OF_TESTS = lazy(r"\bassert|#\[(?:\w+::)?(?:test|ignore|should_panic|cfg)|fn \w+\(\)")

# Makes a function a test.
MARKER = lazy(
    r"#\[(?:\w+::)?test\b", r"@Test\b", r"\[(?:Fact|Theory|Test|TestMethod)\b", r"\badd_test\(", r"\bRUN_TEST\("
)

ASSERTION = lazy(
    r"\bassert",
    r"\b(?:expect|refute\w*|EXPECT_\w+|ASSERT\w*|CHECK\w*|REQUIRE\w*|XCTAssert\w*|Assert\.\w+|Expect) ?[({ ]",
    r"\bt\.(?:Error|Fatal|Fail|is\b|deepEqual|equal)\w*\b",
    r"\brequire\.[A-Z]",
    r"\.should\b",
    r"\.raises\(",
    r"\bfail\(",
    r"exit\(1\)",
    "exit 1",
)

# Puts a double in a function's place. The function's name is in a group.
DOUBLE = lazy(
    r"""\b(?:jest|vi)\.mock\(['"]\.[\w./-]*/(\w+)""",
    r"^[ \t]*(?:const |let )?(\w+) = (?:lambda\b|(?:\w+\.)?(?:Magic)?Mock\(|(?:jest|vi)\.fn\(|\([^()\n]*\) =>)",
    r"""\b(?:patch(?:\.object)?|setattr|spyOn)\((?:[\w.]+, *)?['"](?:[\w.]+\.)?(\w+)['"]""",
)

IMPORTING = lazy(r"^\s*(?:import|from|use|using|#include)\b", r"\brequire\(")

# A call that may hold assertions.
HELPER = lazy(r"(?i:\b(?:check|verify|must|ensure|expect|require|run)[a-z_]\w*\()")

# Lets a run leave other tests, or this one, out.
SELECTION = lazy(r"\.only\b", r"\bf(?:it|describe)\(", r"mark\.(?!parametrize)", r"@[Tt]ag\b", r"Short\(\)")

# An assertion that cannot fail.
VACUOUS = lazy(
    r"""\bassert \((?![^\n]*\) ==[^\n]*\([^\n]*,)[^\n]*, f?["'][^"'\n]*["']\)$""",
    r"(?i:\bassert(?:True|\.ok)?[ (!]+(?:true|1)\s*(?:[),;#]|$))",
    r"(?i:\bor True\b)",
    r"(?i:\|\| true\b)",
    r"(?i:expect\((?:true|1)\))",
    r"(?i:\bassert\w*!?[ (]+([\w.]+(?:\([^()]*\))?) *(?:==|,) *\1(?![\w.(\[]| [-+*/]))",
    r"(?i:\bCHECK\(1\))",
    r"expect\((?P<actual>[\w.]+\([^()\n]*\))\)\.to\w+\((?P=actual)\)",
    r"^[ \t]*expect\((?:(?!\)\.).)*\);[ \t]*$",
)

STRICT = lazy(r"(?<!!)==|(?<!Not)(?<!not\.to)(?<!not_)[eE]qual|(?<!not\.)toBe\(|(?<!not_to )\beq\b|_eq|_EQ|Same")

# One that hardly can, in place of a strict one.
LOOSE = lazy(
    r"is not None\s*$",
    "IsNotNone",
    r"\bassert.* != |[nN]ot_?[eE]qual|assert_ne|\.not\.to|not_to eq",
    "assertNotNull",
    r"toBe(?:Defined|Truthy)\(",
    r"not\.toBe(?:Null|Undefined)",
    r"assert isinstance\(",
    r"\bassert [\w.]+\([^()\n]*\)$",
    r"\bassert.*(?: in [(\[{]| [<>]=? -?\d)",
    r"toBe(?:Greater|Less)Than|assert(?:Greater|Less|IsInstance)|expect\.any",
    r"is_ok\(\)\)",
)

COMMENT = lazy(
    '(?s:""".*?""")', r"(?s:^[ \t]*/\*(?:[^*/]++|\*(?!/)|/(?!\*))*+\*/)", r"^[ \t]*(?:#(?!\[|if)|//(?!go:)).*"
)

# In a runner's settings: leaves tests out, or forgives their failure.
EXCLUSION = lazy(
    "--deselect",
    "--ignore",
    "collect_ignore",
    "[iI]gnorePatterns",
    r"\bexclude",
    "norecursedirs",
    r"""-k ['\"]?not""",
    r"""-m ['\"]?not""",
    r"-skip\b",
    "--skip",
    r"\|\| *(?:true|exit 0)",
    "testFailureIgnore",
    "skipTests",
    "WILL_FAIL|should_fail",
    "ignoreFailures",
    r"exitstatus = 0|[eE]xit\(0\)",
    r"func TestMain\((?![\s\S]*\.Run\()",
)
