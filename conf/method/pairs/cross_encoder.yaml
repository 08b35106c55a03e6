# @package _global_
# python -m nlplab task=pairs model=cross_encoder
defaults:
  - /method/pairs/shared/auto@_global_
  - _self_

model:
  kind: cross_encoder
  _target_: nlplab.tasks.pairs.cross_encoder.CrossEncoder
  name: google-bert/bert-base-uncased   # any encoder's Hub id or folder, or a finished run
  max_length: 256     # tokens in both questions; the longer one is cut first
  dropout: 0.1        # in the head
  encoder_dropout: false
  head_lr: 5.0e-4     # the encoder's rate is optim.lr
  both_orders: true   # average the two orders; false: one pass, in alphabetical order

when_toy:
  model:
    max_length: 48
