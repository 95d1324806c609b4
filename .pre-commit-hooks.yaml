# A change to one file can alter a prompt in another, so the hook checks folders, not changed files.
- id: kottoc-check
  name: kottoc check
  description: Find mistakes in prompts and tools, for kotto or another framework, without running any code.
  entry: kottoc check
  args: [.]
  language: python
  additional_dependencies: [bpe-openai]
  pass_filenames: false
  files: (\.pyi?|\.json|pyproject\.toml)$
