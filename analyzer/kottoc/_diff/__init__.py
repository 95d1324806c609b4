"""`kottoc diff`: how what a model is sent differs from a commit, and whether that breaks."""
