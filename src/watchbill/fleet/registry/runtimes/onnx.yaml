schema: 1
id: onnx
name: ONNX Runtime
summary: Runs the built-in embedding model.
license: MIT
serves: [embedding]
backends: [cpu]
install: {method: pip, package: onnxruntime}
verify: {import: onnxruntime}
built_in: true
