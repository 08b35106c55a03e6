# @package _global_
model:
  auto:                     # for the two keys below, while they are unset
    pairs: 50000            # as many epochs as show this many pairs, at least one
    most_epochs: 3
    lr_times_width: 0.0576  # 1.5e-4 for MiniLM, 7.5e-5 for BERT-base

optim:
  lr: null
  batch_size: 64

trainer:
  max_epochs: null
