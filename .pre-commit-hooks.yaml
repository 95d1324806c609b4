# A change to any file can alter a prompt in another, so the hooks check folders, not changed files.
- &check
  id: kottoc-check
  name: kottoc check
  description: Find mistakes in prompts and tools, for kotto or another framework, without running any code.
  entry: kottoc check
  args: [.]
  language: python
  pass_filenames: false
  always_run: true
  # pre-commit hands these words to `pip install .`. With --no-deps, the runner's dependencies are
  # left out, so all that the compiler imports is listed, at the versions of constraints.txt.
  additional_dependencies:
    - --no-deps
    - annotated-types==0.8.0
    - griffelib==2.5.0
    - libcst==1.10.0
    - platformdirs==4.16.0
    - pydantic==2.14.4
    - pydantic_core==2.50.5
    - PyYAML==6.0.5
    - typing-inspection==0.4.5
    - typing_extensions==4.16.0

- <<: *check
  id: kottoc-check-tokens
  description: The same, with the tokenizer that a token budget needs.
  additional_dependencies:
    - --no-deps
    - annotated-types==0.8.0
    - bpe-openai==0.1.4
    - griffelib==2.5.0
    - libcst==1.10.0
    - platformdirs==4.16.0
    - pydantic==2.14.4
    - pydantic_core==2.50.5
    - PyYAML==6.0.5
    - typing-inspection==0.4.5
    - typing_extensions==4.16.0
