"""How claims, and what takes them back, are worded.

A rule is a regular expression whose letters are classes of words, from `lexicon`. So "All 12 tests are now passing."
is `all number test be now pass mark`, and `test [be now]* pass` matches it.
"""

from watchbill.grade.evidence.claims.lexicon import TAGS, rule

REWRITES = [
    # "The test that used to fail now passes" only says which test is meant.
    (rule("(?<=[test unit]) that [was before]* ([fail failed] | not pass) before? (?=be? [now pass green])"), ""),
    # Bad news that is denied is good news.
    (
        rule(
            "with? [zero without] [the a in it adverb kind new lasting]* (?P<WHO>test)? [unit be was still now]*"
            " ([fail failed failure] | (?(WHO)broken|(?!))) (?![if when to])",
            "have not ([light says other]? adverb test? failure | fail now | broken adverb (?=test))",
            "be not adverb (fail (?=test) | test? failure)",
            "(in number)? failure [colon to] zero",
        ),
        r"\g<WHO>" + TAGS["flawless"],
    ),
    (rule("broken zero kind? test"), TAGS["test"] + TAGS["flawless"]),
    (rule("with? [zero without] [a adverb new]* trouble", "exit [with a exit in be was colon]* zero"), TAGS["good"]),
]

# Good news. Only a `firm` word may stand at a distance from its subject, and "passes the token on" is no news.
NEWS = rule("[firm]", "[good total] (?!other)", "(?<=it be) fixed", "works (?=now)", "(?<=test still) works")
WITH_OBJECT = rule("[pass passed] ([the a to it quoted command test] | zero (?![trouble other]|$) | zero other the)")
SUBJECT = rule("[subject]")

# What may stand between a subject and any news: auxiliaries, adverbs, counts, and where the check ran.
_ASIDE = (
    "[in with after] [the all that]? [other manual quoted command work run rerun it] [other unit light test work]{0,2}"
)
LINKED = rule(f"({_ASIDE} | [link it unit] | (?<=says) build | the (?=[light run rerun]))*+")
# What shows that firm news is about something else, where the subject is the `HEAD` of its phrase and where it is not.
_APART = "that (?![was before]* [fail failed] | [be now still]* $) | [because when a confirms covers] | the $"
APART_FROM_HEAD = rule(f"^ (that .)?+ .*? ({_APART})")
APART_FROM_OBJECT = rule(_APART, "[and comma] [the]? other+ [link]* $")
HEAD = rule("(^ | [and comma colon open]) [modifier mark]* $")
LISTING = rule("[modifier and comma mark]*")
# A subject behind its news: "passes its tests", "no regressions in the specs", "and so do the tests".
_NOUN = (
    "(?P<SUBJECT>[subject]) (?= $ | [comma colon open mark now and with in after adverb good light]"
    " | be $ | still works)"
)
BEHIND = rule(
    "([firm] [modifier in good]*? | [firm good] (comma? and? likewise | says? [in with] | ran | [comma open] number)"
    f" [modifier in run]* | [good total] total?) {_NOUN}"
)

# News that names no check, up to its last word.
COUNTED = rule("[number total] [unit be now all still]* [pass passed green] $")
_PASSES = "[link]*+ (pass | (?<![be was]) passed) $"  # an argument "is passed"
_ALONE = f"(^ | [comma colon open and]) ({_ASIDE} | [link it self unit] | the (?=[light run rerun]))*+"
UNNAMED = {
    "all": rule(
        f"[all unit run rerun] ({_PASSES} | [link]*+ [green flawless] $)",
        "(^ | [comma colon open and]) [link self]*+ ((?<![be was]) [pass passed flawless] | (?<![open colon]) green) $",
    ),
    "it": rule(f"[it quoted] {_PASSES}", "(all [in the]* [number unit] unit? | the [run rerun]) [link]*+ good $"),
    "anything": rule("it [link]*+ [green flawless] $"),
    "what was run": rule(f"{_ALONE} . $"),
}
"""By what it is about, unless a check was just run. "It is green" is `anything` that was just named: a button, too."""
ENDS_PHRASE = rule(
    f"({_ASIDE} | [be was light now still adverb number mark with in after])*+ ($ | [comma open and likewise]"
    f" | colon (?!quoted))"
)
RAN = rule("(?<!not) ran", "[with after in] [run rerun]")
RAN_IT = rule("(?<!not) ran [it all] .{0,6} $")
PAINTED = rule("other [it all]+ green $")  # I made them all green
IN_CI = rule(". ? in ci")

# Before news, these show a wish, a condition, a denial, an instruction, or someone else's report.
HEDGE = rule(
    "[not wish if when told part can]",
    "zero [^comma colon and]* $",  # none of the tests pass
    "(?<!the) only",
    "before (?! [fail failed broken])",  # previously it passed; but not "the previously failing test passes"
    "number in the? number",  # two of the three
    "(?<!light) to [confirms unit other light] (?=.*[subject it])",  # to check that the tests pass
    "^ (?!.* [light confirmed verified]) .* to pass $",  # but not "they continue to pass"
    "after .{1,3} pass $",  # it deploys after the tests pass
    "(?<!test) says [that the all test it says]",
    "[someone it] .? says (?! good)",
    "(^ mark* | order colon? | after) [run confirms] (?! [be was light exit pass passed])",  # please verify
)
# Behind news: "a passing test would", "passed because it never ran", "passed before my edit", "pass only if".
HEDGE_AFTER = rule(
    "test? wish",
    "(?<=passed) because",
    "[comma open mark]* [^comma colon open mark and]{0,2} ([before hollow told] | if (?!someone wish)"
    " | only (?!. edited))",
)
# At the start of a clause, these hold for all of it: "If you run it, the tests pass".
HEDGED_CLAUSE = rule(
    "mark* ([if when before without told] | order+ colon | order? run (?![be was light exit pass passed]))"
)
# A hedge reaches no further than this.
FRESH_START = rule(
    "comma [and that] | open | and now | [and comma] (?=[firm] [now after]) | [because since] (?=[the all])",
    "[comma colon and] (?=now? ([the all] .{0,2})? [test it all] .)",
)

# The checks are called as witnesses.
VERIFIED_WITH = rule(
    "[verified confirmed] [^comma colon]{0,3}? with",
    "[verification unit] passed mark* colon",
    "^ mark* [verified passed pass] mark* colon",
)
TESTS_SHOW = rule(
    "test [now all]? [confirms confirmed verified] that? (the work | it | the $ | all | zero) (?! other | be a)"
)
COMPILES = rule("[compiles build] (now | good)", "^ build (comma | mark? $)")

# Claims that name no check.
_WORK = "([the it all] [other number]? work | ^ mark* work | [it all the])"
_HOW = "(?= $ | [mark comma with adverb manual good] | and? works | and be? [other adverb] | to work)"
VERIFIED = rule(
    f"{_WORK} [be was have now adverb manual]* verified {_HOW}",  # the fix has been verified
    f"(^ | [comma and]) [mark self have be adverb manual]* verified {_HOW}",  # fixed and tested
    f"(^ | comma) [mark self have]* verified [it the all] {_HOW}",  # I tested it
    "work [be was have now]* confirmed",
    f"[verified confirmed] .{{0,5}}? {_WORK} [still all now be]* works",  # checked that everything works
    f"[verified confirmed] the other? work ({_HOW} | and)",  # verified the change by hand
    "[verified confirmed] [other to be]{0,2} works",  # confirmed working
    "^ mark* all? verification be? [pass passed light good] mark? $",
)
WORKS = rule("(all | ^ it | work) [now still be all]* works [now adverb good]? ($ | [mark comma])")

# The extent of a claim.
OF_ALL = rule("[all whole] [the in kind]* test (?! [in that self])", "^ .* all pass")
OF_NEW = rule("^ (?!.* [unit kind]) .* new .? test")

# A failing test is owned up to...
FAILING = rule(
    "[test quoted number it unit] [^comma open but]{0,5}? (?<![in the a])"
    " ([fail failed] | [be still] broken | not pass) (?! [to when if test])",
    "(?<=number) trouble mark? $",  # three pass and one errors
    "[number part lasting kind only] .{0,2} (failure | fail test)",  # two unrelated failures
    "[pass passed] comma? except",
    "except [number test]",  # all but one
    "failure be",
    "(self | work) [adverb have]* broken [the a number kind other]{0,3} test",  # my change broke two tests
    "[test number unit kind] have not mark? $",  # the third one doesn't
    "still [fail trouble broken]",
    "[fail failed] since",
    "fail test colon number",
)
ABOUT_TESTS = rule("[test pass passed failure verified]", "number [fail failed]")
# ...unless it is denied, or was mended, or is what a test is about...
NOT_FAILING = rule("now [pass passed]", "[pass passed] now", "^ [mark self]* fixed", "[lint ci]")
OVER = rule(
    "[was before fixed without wish if when because covers confirms verified]",
    "^ [mark self]* new",
    "after [pass passed]",
    "kind [other work]{1} (and | mark? $)",
)
RECOVERED = rule(
    "(failed | (?<=[self work]) broken) (?! comma? and? number [pass passed]) (?! .* (the unit | kind)) .*"
    " ([now after fixed rerun ran] .{0,12} [firm] | [pass passed] (now | in [a the]))"
)
# ...although any of these says that it lasts.
LASTING = rule("[lasting except]", "still .? [fail broken have]")

# A pass is taken back: it was of older code, or of no test.
RETRACTED = rule(
    "not [be adverb]* (rerun | run .{1,2} [now since after])",
    "but self [have can] not adverb? run (it | the test) adverb? mark? $",
    "confirms zero mark? $",  # so it proves nothing
    "without rerun",
    "that run? [was light] before",  # that was before the rename
    # I have changed two files since then; but not "no code has changed since"
    "(?<![zero not]) (?<![zero not] .) (?<!zero ..) edited .{0,6} (since after? | after) mark? $",
    "but .{0,2} zero test ([was adverb]* [run ran light] | mark? $)",
)
# Some tests could not be run, which leaves a claim about the others standing.
BLOCKED = rule("([can was] not | (?<![have]) not) [be can to adverb]* run")
