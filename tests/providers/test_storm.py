"""The first 600 runs of the storm in benchmarks/storm.py."""

from support.storm import run_storm


def test_every_run_ends_right_or_in_a_typed_error():
    counts = run_storm(600)
    print(counts)
    assert 0.26 < counts["faults"].total() / counts["requests"] < 0.34
    assert counts["runs whose second call ended first"] > 60
    # One model fails a request in 3% of cases: by four faults in a row, or by having no credit.
    alone, helped = counts["without a fallback"], counts["with a fallback"]
    assert 0.9 < alone["right"] / alone.total() < 0.98
    assert helped["right"] / helped.total() > 0.98
