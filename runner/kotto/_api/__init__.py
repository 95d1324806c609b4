"""The fronts on the loop that `kotto` exports."""
