# @package _global_
# The reference bi-encoder for Quora Question Pairs: triplets, then four pair phases. Add data.dir=FOLDER.
defaults:
  - override /task: pairs
  - override /data: quora
  - override /model: bert

task:
  split: stratified
  calibrate: false
  prior: 0.178    # what the last epoch's weight makes of Kaggle's 36.92%, so no shift is added there

model:
  max_length: 150
  pooling: pooler
  metric:
    loss: triplet
    epochs: 2
    batch_size: 32    # with 3 negatives, the reference's 32 × 3 triplets a step
    max_pairs: null
    negatives: 3
    margin: 1.0
  head:
    attention: true
    similarities: false
    alignment: 0
    widths: [512, 256]
    dropout: 0.3
  head_lr: 1.0e-4
  n_pair_weight: 0
  encoder_dropout: true
  frozen_epochs: 1
  late_epochs: 1
  weighted_epochs: 1
  late_share: 0.5
  positive_weight: 0.37
  keep_best: false

optim:
  lr: 2.0e-5
  weight_decay: 0.01
  schedule: linear
  warmup: 0.05
  batch_size: 48

trainer:
  max_epochs: 3
  accumulate_grad_batches: 4
