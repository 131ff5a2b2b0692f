schema: 1
id: deepseek-v3
name: DeepSeek-V3
family: deepseek
kind: text
summary: A mixture of experts with latent attention.
license: {id: mit, spdx: MIT, open_source: true}
variants:
  - id: deepseek-v3.1
    name: DeepSeek-V3.1, 4-bit
    repo: unsloth/DeepSeek-V3.1-GGUF
    params: 671B-A37B
    precision: q4_k_m
    backends: [cpu, cuda, metal]
    context: 131072
    download: {value: 410990000000, source: estimated, note: 671B weights at 4.9 bits; the download is untried}
    kv_per_token: {value: 70272, source: estimated, note: from a second-hand configuration}
    working_set: {value: 453300000000, source: estimated, note: "weights, the cache of 16384 tokens and overhead"}
