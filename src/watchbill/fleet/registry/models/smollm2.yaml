schema: 1
id: smollm2
name: SmolLM2
family: smollm
kind: text
summary: Very small chat models, converted from the publisher's safetensors when they are pulled.
license: {id: apache-2.0, spdx: Apache-2.0, open_source: true}
variants:
  - id: smollm2-1.7b
    name: SmolLM2 1.7B Instruct, 8-bit
    starter: 3
    repo: HuggingFaceTB/SmolLM2-1.7B-Instruct
    revision: 31b70e2e869a7173562077fd711b654946d38674
    params: 1.7B
    precision: q8_0
    backends: [cpu, cuda, metal]
    context: 8192
    weights: {value: 1820414272, source: measured, checked: "2027-01-02"}
    kv_per_token: {value: 196608, source: estimated, note: from the publisher's configuration}
    download: {value: 3424887180, source: huggingface-api, checked: "2027-01-02"}
    working_set: {value: 3710000000, source: measured, checked: "2027-01-02", note: resident on a CPU at 8192 tokens}
    notes: Makes simple tool calls, and seldom finishes a task of several steps.
  - id: smollm2-135m
    name: SmolLM2 135M Instruct, 8-bit
    repo: HuggingFaceTB/SmolLM2-135M-Instruct
    revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac
    params: 135M
    precision: q8_0
    backends: [cpu, cuda, metal]
    context: 8192
    weights: {value: 144810688, source: measured, checked: "2027-01-02"}
    kv_per_token: {value: 23040, source: estimated, note: from the publisher's configuration}
    download: {value: 271169733, source: huggingface-api, checked: "2027-01-02"}
    working_set: {value: 393000000, source: measured, checked: "2027-01-02", note: resident on a CPU at 8192 tokens}
    notes: For trying the plumbing. It is too small for real work.
