"""The ground truth: which mechanism each claim must find in each scripted model. Each task has a file of cases."""

from tests.claim_cases import copy, dnc, ngrams, recall, repeat_copy, sort

NOISE = 0.05
CASES = [case for task in (copy, repeat_copy, recall, ngrams, sort, dnc) for case in task.CASES]
FLIPS = [flip for task in (copy, repeat_copy, recall, ngrams, sort, dnc) for flip in task.FLIPS]
