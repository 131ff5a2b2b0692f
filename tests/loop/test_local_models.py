from watchbill.testing import Answer, ScriptedModel


def test_the_fleet_is_a_fallback_for_a_provider_that_is_down(database, model, config, watchbill, up):
    (config / "bots" / "default.yaml").write_text("model: m\nfallback_models: [{model: scripted, provider_id: fleet}]")
    model.otherwise = Answer("Down", status=503)
    with ScriptedModel(["From the fleet."]) as local:
        watchbill("fleet", "attach", "mine", f"{local.url}/v1")
        assert up().chat("Hello")["response"] == "From the fleet."
    assert len(model.asked) == 4
