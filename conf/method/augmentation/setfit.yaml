# @package _global_
# python -m nlplab task=augmentation model=setfit
model:
  kind: setfit
  _target_: nlplab.tasks.augmentation.classifiers.setfit.SetFit
  name: sentence-transformers/all-mpnet-base-v2   # any encoder's Hub id or folder
  max_length: 128       # tokens
  dropped_layers: 0     # top layers left out
  c: 30                 # the inverse strength of the head's L2 penalty
  partners: 10          # each row is paired with this many of its class, and as many of others
  max_pairs: 1600       # with more rows than that allows, each gets fewer partners

optim:
  lr: 5.0e-5
  warmup: 0.1
  batch_size: 16        # pairs

trainer:
  max_epochs: 1

when_toy:
  model:
    max_length: 32
    partners: 1
