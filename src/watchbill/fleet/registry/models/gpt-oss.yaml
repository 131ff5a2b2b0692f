schema: 1
id: gpt-oss
name: gpt-oss
family: gpt-oss
kind: text
summary: Mixtures of experts that reason. Half the layers have a sliding window, so they need less cache than is stated.
license: {id: apache-2.0, spdx: Apache-2.0, open_source: true}
variants:
  - id: gpt-oss-20b
    name: gpt-oss 20B
    repo: ggml-org/gpt-oss-20b-GGUF
    params: 21B-A3.6B
    precision: mxfp4
    backends: [cpu, cuda, metal]
    context: 131072
    download: {value: 12109566624, source: declared, note: second-hand; the download is untried}
    kv_per_token: {value: 49152, source: estimated, note: from a second-hand configuration}
    working_set: {value: 14200000000, source: estimated, note: "weights, the cache of 16384 tokens and overhead"}
  - id: gpt-oss-120b
    name: gpt-oss 120B
    repo: ggml-org/gpt-oss-120b-GGUF
    params: 117B-A5.1B
    precision: mxfp4
    backends: [cpu, cuda, metal]
    context: 131072
    download: {value: 63387346208, source: declared, note: second-hand; the download is untried}
    kv_per_token: {value: 73728, source: estimated, note: from a second-hand configuration}
    working_set: {value: 71000000000, source: estimated, note: "weights, the cache of 16384 tokens and overhead"}
