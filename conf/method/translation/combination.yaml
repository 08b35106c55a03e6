# @package _global_
# python -m nlplab task=translation model=combination 'model.runs=[A,B]'
defaults:
  - translation/transformer
  - _self_

model:
  kind: combination
  _target_: nlplab.tasks.translation.combination.predictor.Combination
  systems: {}             # to train: NAME: [techniques], applied after model.techniques
  runs: []                # finished runs to combine with them; with neither, one system is trained
  trust_runs: false       # true: accept runs whose training data is not known to be clear of this dev and test set
  n_best: 8               # hypotheses from each system, up to decode.beam
  selection: mira         # by tuned weights; or mbr: by expected chrF
  features: [system, all_systems, lm, r2l, backward, sentvec, r2l_similarity, round_trip, consensus, length]
  lm_order: 5
  sentvec_pairs: 500000   # the most pairs that SentVec learns from; its sizes are under filter.sentvec
  mira:
    epochs: 60
    cap: 0.01             # C, the largest step
    decay: 0.999          # of the background BLEU statistics

when_toy:
  model:
    mira:
      epochs: 3
