schema: 1
id: vllm
name: vLLM
summary: Serves many requests at once on GPUs. Start it yourself, then attach it.
license: Apache-2.0
serves: [text, embedding]
backends: [cuda, rocm, cpu]
install: {method: pip, package: vllm}
verify: {import: vllm}
owned_by: [vllm]
ignores_eos: true
