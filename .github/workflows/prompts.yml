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
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2 # The merge commit, and the target branch as its first parent.
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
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

      # The token of a fork or of Dependabot cannot comment. Theirs is in the job's summary.
      - name: Comment
        if: >-
          ${{ !cancelled() && steps.diff.outputs.written && github.actor != 'dependabot[bot]'
          && github.event.pull_request.head.repo.full_name == github.repository }}
        env:
          GH_TOKEN: ${{ github.token }}
          ISSUES: repos/${{ github.repository }}/issues
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          body="$RUNNER_TEMP/diff.md"
          ours='.user.login == "github-actions[bot]" and (.body | startswith("<!-- kottoc diff -->"))'
          id=$(gh api --paginate "$ISSUES/$NUMBER/comments" --jq ".[] | select($ours) | .id" | tail -1)
          if [ -n "$id" ]; then
            gh api --silent -X PATCH "$ISSUES/comments/$id" -F body=@"$body"
          elif ! grep -q '^No prompt changes' "$body"; then
            gh api --silent "$ISSUES/$NUMBER/comments" -F body=@"$body"
          fi
