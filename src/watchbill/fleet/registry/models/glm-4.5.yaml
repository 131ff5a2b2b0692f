schema: 1
id: glm-4.5
name: GLM-4.5
family: glm
kind: text
summary: Mixtures of experts for agents and code.
license: {id: mit, spdx: MIT, open_source: true}
variants:
  - id: glm-4.5-air
    name: GLM-4.5-Air, 4-bit
    repo: unsloth/GLM-4.5-Air-GGUF
    params: 106B-A12B
    precision: q4_k_m
    backends: [cpu, cuda, metal]
    context: 131072
    download: {value: 72975748384, source: declared, note: second-hand; the download is untried}
    kv_per_token: {value: 188416, source: estimated, note: from a second-hand configuration}
    working_set: {value: 83400000000, source: estimated, note: "weights, the cache of 16384 tokens and overhead"}
  - id: glm-4.5
    name: GLM-4.5, 4-bit
    repo: unsloth/GLM-4.5-GGUF
    params: 355B-A32B
    precision: q4_k_m
    backends: [cpu, cuda, metal]
    context: 131072
    download: {value: 216455572672, source: declared, note: second-hand; the download is untried}
    kv_per_token: {value: 376832, source: estimated, note: from a second-hand configuration}
    working_set: {value: 244300000000, source: estimated, note: "weights, the cache of 16384 tokens and overhead"}
