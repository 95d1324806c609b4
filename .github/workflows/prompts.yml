name: prompts

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: prompts-${{ github.ref }}
  cancel-in-progress: true

jobs:
  review:
    runs-on: ubuntu-latest
    env:
      FOLDERS: examples runner/kotto/toolbox
      # To score a prompt against the target branch's, set these three and the model's key below.
      EVAL_AGENT: "" # As FILE[:NAME].
      EVAL_CASES: ""
      EVAL_MODEL: ""
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2 # The merge commit, and the target branch as its first parent.
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      # In your own repository: pip install . "kotto[tokens] @ git+URL@COMMIT"
      - id: install
        run: pip install ".[tokens]"

      - name: Check
        run: |
          read -ra folders <<< "$FOLDERS"
          kottoc check "${folders[@]}" --strict --output-format github

      - name: Diff
        id: diff
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        env:
          ACCEPTED: ${{ contains(github.event.pull_request.labels.*.name, 'breaking-prompt') }}
        run: |
          read -ra folders <<< "$FOLDERS"
          status=0
          kottoc diff "${folders[@]}" --base "$(git rev-parse --short HEAD^1)" \
            --output-format markdown > "$RUNNER_TEMP/diff.md" || status=$?
          cat "$RUNNER_TEMP/diff.md" >> "$GITHUB_STEP_SUMMARY"
          if [ -s "$RUNNER_TEMP/diff.md" ]; then echo "written=true" >> "$GITHUB_OUTPUT"; fi
          if [ "$status" = 1 ] && [ "$ACCEPTED" = true ]; then status=0; fi
          exit "$status"

      # A fork or Dependabot gets no secret, so it has no key to ask a model with.
      - name: Restore the eval's replies
        id: replies
        if: >-
          ${{ !cancelled() && steps.install.outcome == 'success' && env.EVAL_CASES
          && github.actor != 'dependabot[bot]'
          && github.event.pull_request.head.repo.full_name == github.repository }}
        uses: actions/cache/restore@v5
        with:
          path: ~/.cache/kotto/evals
          key: kotto-evals-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: kotto-evals-

      - name: Eval
        id: eval
        if: ${{ !cancelled() && steps.replies.outcome == 'success' }}
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: |
          status=0
          report=$(kotto eval "$EVAL_AGENT" "$EVAL_CASES" --model "$EVAL_MODEL" \
            --base "$(git rev-parse --short HEAD^1)" --output-format markdown) || status=$?
          if [ -n "$report" ]; then
            printf '<!-- kotto eval -->\n%s\n' "$report" > "$RUNNER_TEMP/eval.md"
            cat "$RUNNER_TEMP/eval.md" >> "$GITHUB_STEP_SUMMARY"
            echo "written=true" >> "$GITHUB_OUTPUT"
          fi
          exit "$status"

      - name: Save the eval's replies
        if: ${{ always() && steps.replies.outcome == 'success' }}
        uses: actions/cache/save@v5
        with:
          path: ~/.cache/kotto/evals
          key: ${{ steps.replies.outputs.cache-primary-key }}

      # The token of a fork or of Dependabot cannot comment. Theirs is in the job's summary.
      - name: Comment
        if: >-
          ${{ !cancelled() && (steps.diff.outputs.written || steps.eval.outputs.written)
          && github.actor != 'dependabot[bot]'
          && github.event.pull_request.head.repo.full_name == github.repository }}
        env:
          GH_TOKEN: ${{ github.token }}
          ISSUES: repos/${{ github.repository }}/issues
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          for report in "kottoc diff" "kotto eval"; do
            body="$RUNNER_TEMP/${report#* }.md"
            if [ ! -s "$body" ]; then continue; fi
            ours=".user.login == \"github-actions[bot]\" and (.body | startswith(\"<!-- $report -->\"))"
            id=$(gh api --paginate "$ISSUES/$NUMBER/comments" --jq ".[] | select($ours) | .id" | tail -1)
            if [ -n "$id" ]; then
              gh api --silent -X PATCH "$ISSUES/comments/$id" -F body=@"$body"
            elif ! grep -q '^No prompt changes against [^ ]*\.$' "$body"; then
              gh api --silent "$ISSUES/$NUMBER/comments" -F body=@"$body"
            fi
          done
